//go:build cluster

package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/bootstrap"
	"github.com/yarnctl/yarnctl/internal/testcluster"
)

// ownStaging is a staging root that one test has to itself.
type ownStaging struct {
	*user
	root string
}

func newStaging(u *user) ownStaging {
	s := ownStaging{u, scratchPath("staging")}
	u.t.Cleanup(func() { u.run("fs", "rm", "-rf", s.root) })
	return s
}

func (s ownStaging) flag() string { return "--set=staging_dir=hdfs://" + s.root }

// actions returns what plan would do with each source, by its last part.
func (s ownStaging) actions(path string) map[string]string {
	s.t.Helper()
	actions := map[string]string{}
	for _, file := range decode[client.Plan](s.t, s.ok("plan", path, s.flag(), "--json")).Files {
		actions[filepath.Base(file.Source)] = file.Action
	}
	return actions
}

func (s ownStaging) wantAction(path, want string, names ...string) {
	s.t.Helper()
	actions := s.actions(path)
	for _, name := range names {
		if actions[name] != want {
			s.t.Errorf("the plan for %s is %q, not %q", name, actions[name], want)
		}
	}
}

func (s ownStaging) entries() []client.CacheEntry {
	s.t.Helper()
	return decode[[]client.CacheEntry](s.t, s.ok("cache", "ls", "--staging-dir", s.root, "--json"))
}

func (s ownStaging) prune(flags ...string) client.Pruned {
	s.t.Helper()
	return decode[client.Pruned](s.t, s.ok(append([]string{"cache", "prune", "--staging-dir", s.root, "--json"}, flags...)...))
}

// randomFile makes the file "data", and returns a spec that prints its hash and the folder of its entry.
func (s ownStaging) randomFile(size int) (path, shelf string) {
	s.t.Helper()
	s.prepare(fmt.Sprintf("head -c %d /dev/urandom > data", size))
	return s.oneWorker("files: {data: data}", "sha256sum data"), s.root + "/cache/v1/" + s.prepare("b2sum -l 256 data")[:64]
}

func (s ownStaging) wantDataArrives(path string) {
	s.t.Helper()
	contains(s.t, s.ok("run", path, s.flag()), s.digest("data"))
}

func TestPackedVirtualenvRunsOnYARN(t *testing.T) {
	checkPackedVirtualenv(t, clusterUser(t, testcluster.Simple(t)))
}

func TestUnchangedFilesAreUploadedOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *testcluster.Cluster, u *user) {
		s := newStaging(u)
		u.write("code/main.py", "one")
		_, shelf := s.randomFile(10 << 20)
		path := u.oneWorker("files: {data: data, code: code}", "cat code/main.py; echo")
		s.wantAction(path, "upload", "data", "code")
		contains(t, u.exits(0, "run", path, s.flag()).stderr, "uploading data")
		stored, used := u.ok("fs", "ls", shelf+"/data", "--json"), s.entries()[0].LastUsed

		s.wantAction(path, "cached", "data", "code", "yarnctl")
		lacks(t, u.exits(0, "run", path, s.flag()).stderr, "uploading")
		if now := u.ok("fs", "ls", shelf+"/data", "--json"); now != stored {
			t.Errorf("the entry changed from %s to %s", stored, now)
		}
		if entries := s.entries(); len(entries) != 3 || !entries[2].LastUsed.After(used) {
			t.Errorf("not all of three entries were used after %s: %+v", used, entries)
		}

		// The same size, inode and time of modification.
		u.prepare("cp -p code/main.py old; printf two > code/main.py; touch -r old code/main.py")
		contains(t, u.ok("run", path, s.flag()), "two")
	})
}

func TestKilledUploadLeavesNothingUsable(t *testing.T) {
	c := testcluster.Simple(t)
	c.Setenv(t)
	s := newStaging(clusterUser(t, c))
	path, shelf := s.randomFile(200 << 20)
	watcher := client.New(client.Options{})
	defer watcher.Close()

	submit := s.start("submit", path, s.flag())
	eventually(t, "the first block has been written", func() bool {
		files, _ := watcher.FS().List(t.Context(), shelf)
		if len(files) == 0 {
			return false
		}
		draft, err := watcher.FS().Open(t.Context(), files[0].Path)
		if err != nil {
			return false
		}
		defer draft.Close()
		n, _ := draft.Read(make([]byte, 1))
		return n > 0
	})
	if err := submit.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	submit.wait()
	contains(t, s.ok("cache", "ls", "--staging-dir", s.root), "(unfinished)")
	s.wantAction(path, "upload", "data")
	s.wantDataArrives(path)
	if files := decode[[]client.FileInfo](t, s.ok("fs", "ls", shelf, "--json")); len(files) != 2 {
		t.Errorf("there is more than the entry and its record of use: %+v", files)
	}
}

func TestFullQuotaLeavesNothingUsable(t *testing.T) {
	c := testcluster.Simple(t)
	s := newStaging(clusterUser(t, c))
	s.ok("run", s.oneWorker("", "true"), s.flag())
	quota := func(args ...string) {
		if _, err := c.RunAsAdmin(t.Context(), "hdfs", slices.Concat([]string{"dfsadmin"}, args, []string{s.root})...); err != nil {
			t.Fatal(err)
		}
	}
	// Room for the binary and one block, each three times, but not for the second block.
	quota("-setSpaceQuota", "600m")
	path, shelf := s.randomFile(140 << 20)
	contains(t, s.exits(1, "submit", path, s.flag()).stderr, "quota", "cache prune")
	if left := s.ok("fs", "ls", shelf, "--json"); left != "[]\n" {
		t.Errorf("the failed upload left %s", left)
	}
	quota("-clrSpaceQuota")
	s.wantDataArrives(path)
}

func TestDamagedEntryHeals(t *testing.T) {
	c := testcluster.Simple(t)
	s := newStaging(clusterUser(t, c))
	path, shelf := s.randomFile(1 << 20)
	s.wantDataArrives(path)
	blocks, err := c.BlockFiles(t.Context(), shelf+"/data")
	if err == nil {
		err = os.Remove(blocks[0])
	}
	if err != nil {
		t.Fatal(err)
	}
	s.wantAction(path, "upload", "data")
	s.wantDataArrives(path)

	s.ok("fs", "put", "--force", s.write("other", "not it"), shelf+"/r2-data")
	s.wantDataArrives(path)
	s.wantAction(path, "cached", "data")
}

func TestPruneSparesWhatALiveApplicationNeeds(t *testing.T) {
	c := testcluster.Simple(t)
	s := newStaging(clusterUser(t, c))
	old, shelf := s.randomFile(1000)
	s.wantDataArrives(old)
	s.write("later", "fetched after the prune\n")
	gate := filepath.Join(s.dir, "gate")
	app := s.running(s.spec(`
services:
  first:
    resources: {memory: 128 MiB, vcores: 1}
    max_restarts: 1
    restart: {in_place: false}
    script: until [ -e %q ]; do sleep 0.1; done; [ "$YARNCTL_RESTARTS" = 1 ] && echo restarted && sleep 600
  second: {instances: 0, resources: {memory: 128 MiB, vcores: 1}, files: {later: later}, script: cat later}
`, gate), s.flag())
	s.awaitRunning(app, 1)

	if pruned := s.prune(); len(pruned.Entries)+len(pruned.Histories) != 0 {
		t.Errorf("what is new was pruned: %+v", pruned)
	}
	if planned := s.prune("--older-than=0", "--dry-run"); len(planned.Entries) != 1 || len(s.entries()) != 3 {
		t.Errorf("the dry run named %+v and left %+v", planned, s.entries())
	}
	if pruned := s.prune("--older-than=0"); len(pruned.Entries) != 1 || filepath.Base(shelf) != pruned.Entries[0].Hash || len(pruned.Histories) != 1 {
		t.Errorf("the prune should take one entry and one history: %+v", pruned)
	}
	s.write("gate", "")
	s.awaitLog(app, "restarted")
	s.ok("scale", app, "second", "1")
	s.awaitLog(app, "fetched after the prune")

	s.ok("kill", app)
	s.prune("--older-than=0")
	if left := s.entries(); len(left) != 0 {
		t.Errorf("no application is left, but %+v", left)
	}
}

func TestNextSubmissionSweepsDeadApplications(t *testing.T) {
	c := testcluster.Simple(t)
	s := newStaging(clusterUser(t, c))
	path := s.oneWorker("", "sleep 600")
	dead, alive := s.running(path, s.flag()), s.running(path, s.flag())
	hadoop(t, c, "yarn", "application", "-kill", dead)
	contains(t, s.ok("fs", "ls", s.root+"/apps"), dead)
	s.submit(path, s.flag())
	left := s.ok("fs", "ls", s.root+"/apps")
	lacks(t, left, dead)
	contains(t, left, alive)
	contains(t, s.ok("ps", dead), "w_0")
}

func TestStagingDirWhereTheDefaultIsNotHDFS(t *testing.T) {
	c := testcluster.Simple(t)
	s := newStaging(clusterUser(t, c))
	stored := decode[map[string]string](t, s.ok("fs", "put", s.write("note", "through a mount\n"), s.root+"/", "--json"))["path"]
	root := strings.TrimSuffix(stored, "/note")
	u := s.configured(c, map[string]string{"fs.defaultFS": "file:///", "fs.viewfs.mounttable.all.link./data": root})
	path := u.oneWorker(`files: {note: "viewfs://all/data/note"}`, "cat note")
	contains(t, u.exits(2, "submit", path).stderr, "set staging_dir")
	contains(t, u.ok("run", path, "--set", "staging_dir="+root), "through a mount")
}

func TestStagingIntoAnErasureCodedFolder(t *testing.T) {
	c := testcluster.Simple(t)
	s := newStaging(clusterUser(t, c))
	s.ok("fs", "put", s.write("empty", ""), s.root+"/")
	hadoop(t, c, "hdfs", "ec", "-setPolicy", "-path", s.root, "-policy", "RS-6-3-1024k")
	path, shelf := s.randomFile(50_000_000)
	s.wantDataArrives(path)
	contains(t, hadoop(t, c, "hdfs", "ec", "-getPolicy", "-path", shelf), "RS-6-3")
}

func TestArchivesThatYARNMishandlesAreConverted(t *testing.T) {
	s := newStaging(clusterUser(t, testcluster.Simple(t)))
	s.prepare(`mkdir in; echo inside > in/file; ln -s file in/link; tar -C in -cjf a.tar.bz2 .; tar -C in -cJf a.tar.xz .; tar -C in --zstd -cf a.tar.zst .`)
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for name, mode := range map[string]fs.FileMode{"file": 0o644, "link": fs.ModeSymlink | 0o777} {
		header := &zip.FileHeader{Name: name, Modified: time.Now()}
		header.SetMode(mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(entry, map[string]string{"file": "inside\n", "link": "file"}[name])
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	s.ok("fs", "put", s.write("a.zip", zipped.String()), s.root+"/remote.zip")

	path := s.oneWorker(fmt.Sprintf(`files: {bz2: {source: a.tar.bz2, type: archive}, xz: {source: a.tar.xz, type: archive},
  zst: {source: a.tar.zst, type: archive}, zip: a.zip, remote: "hdfs://%s/remote.zip", packed: a.tar.zst}`, s.root),
		`for d in bz2 xz zst zip remote; do echo "$d $(readlink $d/link) $(cat $d/link)"; done; [ -f packed ]`)
	s.wantAction(path, "convert", "a.tar.bz2", "a.tar.xz", "a.zip", "remote.zip")
	r := s.exits(0, "run", path, s.flag())
	contains(t, r.stdout, "bz2 file inside", "xz file inside", "zst file inside", "zip file inside", "remote file inside")
	contains(t, r.stderr, "will arrive packed, as the file packed")
	s.wantAction(path, "cached", "a.tar.bz2", "a.tar.xz", "a.zip", "remote.zip")

	s.write("bad.tar.xz", "not xz")
	s.write("a.7z", "")
	contains(t, s.exits(2, "plan", s.oneWorker(`files: {a: {source: bad.tar.xz, type: archive}, b: {source: a.7z, type: archive}, c: "ftp://127.0.0.1/c", d: {source: a.zip, size: 1}}`, "true")).stderr,
		"bad.tar.xz is damaged", "leave a.7z packed", "cannot come from ftp://", "s3a:// or https://", "bytes, not 1")
}

func TestWebSources(t *testing.T) {
	u, web, requests := loopbackWeb(clusterUser(t, testcluster.Simple(t)))
	s := newStaging(u)
	u.prepare(`echo from the web > page; tar -czf site.tar.gz page`)
	pinned := func(sum string) string {
		return u.oneWorker(fmt.Sprintf(`files: {site: {source: "%s/site.tar.gz?token=hunter2", checksum: "sha256:%s"}}`, web, sum), "cat site/page")
	}
	r := u.exits(2, "submit", pinned(strings.Repeat("0", 64)), s.flag())
	contains(t, r.stderr, "has the checksum sha256:"+u.digest("site.tar.gz"))
	lacks(t, r.stderr, "hunter2")

	path := pinned(u.digest("site.tar.gz"))
	s.wantAction(path, "stage", "site.tar.gz")
	contains(t, u.ok("run", path, s.flag()), "from the web")
	before := requests.Load()
	if s.wantAction(path, "cached", "site.tar.gz"); requests.Load() != before {
		t.Error("a cached file with a checksum was asked for again")
	}

	path = u.oneWorker(fmt.Sprintf(`files: {page: "%s/page"}`, web), "cat page")
	contains(t, u.ok("run", path, s.flag()), "from the web")
	u.write("page", "changed since\n")
	contains(t, u.ok("run", path, s.flag()), "changed since")
	contains(t, u.exits(2, "plan", u.oneWorker(fmt.Sprintf(`files: {page: "%s/absent"}`, web), "true")).stderr, "404")
}

func TestS3SourcesAndOutputs(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		aws, env := loopbackS3(t)
		u = u.with(aws...)
		s := newStaging(u)
		u.prepare(`echo from s3 > note; tar -czf notes.tar.gz note`)
		u.ok("fs", "put", "notes.tar.gz", "s3://bucket/in/")
		u.ok("fs", "put", "note", "s3://bucket/in/")
		path := u.oneWorker(env+`, instances: 2, files: {notes: "s3://bucket/in/notes.tar.gz", note: "s3a://bucket/in/note"}, outputs: {out: "s3://bucket/results"}`,
			`mkdir out; { cat notes/note note; yarnctl fs cat s3://bucket/in/note; echo $YARNCTL_INSTANCE; } > out/all`)
		s.wantAction(path, "stage", "notes.tar.gz", "note")
		app := u.submit(path, s.flag())
		u.ok("wait", app)
		for _, instance := range []string{"w_0", "w_1"} {
			if got := u.ok("fs", "cat", "s3://bucket/results/"+app+"/"+instance+"/out/all"); got != strings.Repeat("from s3\n", 3)+instance+"\n" {
				t.Errorf("%s saved %q", instance, got)
			}
		}
		s.wantAction(path, "cached", "notes.tar.gz", "note")
		u.ok("fs", "put", "-f", u.write("note", "changed\n"), "s3://bucket/in/")
		s.wantAction(path, "stage", "note")

		onEMR := ownStaging{u.configured(c, map[string]string{"fs.s3.impl": "com.amazon.ws.emr.hadoop.fs.EmrFileSystem"}), s.root}
		onEMR.wantAction(path, "direct", "notes.tar.gz", "note")
		contains(t, u.exits(2, "plan", u.oneWorker(`files: {a: "s3://bucket/absent", b: "s3://bucket/in"}`, "true")).stderr,
			"s3://bucket/absent does not exist", "s3://bucket/in is a folder")
	})
}

func TestOutputsOfFailedAndStoppedInstances(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *testcluster.Cluster, u *user) {
		results := newStaging(u).root
		app := u.submit(u.oneWorker(fmt.Sprintf(`max_restarts: 1, outputs: {runs/log: "hdfs://%s"}`, results), `
mkdir runs; echo "$YARNCTL_INSTANCE began" >> runs/log
[ "$YARNCTL_RESTARTS" = 1 ] || exit 3
trap 'echo stopped >> runs/log; exit' TERM; echo waiting; sleep 600 & wait`))
		u.awaitLog(app, "waiting")
		u.ok("stop", app)
		u.run("wait", app)
		if got := u.ok("fs", "cat", results+"/"+app+"/w_0/runs/log", results+"/"+app+"/w_1/runs/log"); got != "w_0 began\nw_1 began\nstopped\n" {
			t.Errorf("the outputs are %q", got)
		}
	})
}

func TestOutputsThatCannotBeSaved(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	results := newStaging(u).root
	u.ok("fs", "put", u.write("file", ""), results+"/")
	r := u.exits(2, "submit", u.oneWorker(fmt.Sprintf(`outputs: {a: "hdfs:///not-mine", b: here, c: "gs://bucket/c", d: "hdfs://%s/file"}`, results), "true"))
	contains(t, r.stderr, "outputs.a: testuser may not write", "outputs.b: the nodes cannot write", "outputs.c: yarnctl cannot use gs://", "file cannot be a folder")

	app := u.submit(u.oneWorker(fmt.Sprintf(`outputs: {out: "hdfs://%s"}`, results), "mkdir out; touch out/12:30; echo kept > out/other"))
	contains(t, u.failure(app).Diagnostics, "outputs were not saved", "12:30")
	contains(t, u.ok("fs", "cat", results+"/"+app+"/w_0/out/other"), "kept")
}

func TestOutputsFitIntoTheSmallestContainer(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		_, env := loopbackS3(t)
		// The second node has EMR's ratio of virtual memory. A restart in place shows the peak of the same agent.
		r := u.exits(0, "run", u.oneWorker(fmt.Sprintf(`%s, nodes: [%q], max_restarts: 1, outputs: {a: "hdfs://%s", b: "s3://bucket"}`, env, c.Nodes()[1].Host, newStaging(u).root), `
if [ "$YARNCTL_RESTARTS" = 1 ]; then awk '/VmHWM/ {print "peak", $2}' /proc/$PPID/status; exit; fi
mkdir a; head -c 70000000 /dev/zero | tee a/1 > a/2; ln -s a b; exit 1`), "--set", "services.w.resources.memory=32")
		lacks(t, r.stderr, "not saved", "memory")
		var peak int
		if _, err := fmt.Sscanf(r.stdout, "[w_1] peak %d", &peak); err != nil || peak > 32<<10 {
			t.Errorf("the agent's peak was %d KiB: %v", peak, r)
		}
		t.Logf("the agent's peak was %d KiB", peak)
	})
}

func TestFSOnHDFS(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		checkFS(t, u, "hdfs://"+scratchPath("fs"))
		checkFS(t, clusterUser(t, c), filepath.Base(scratchPath("in-home")))
		u.exits(3, "fs", "put", "tree", "/not-mine")
		u.exits(2, "fs", "list")

		root := newStaging(u).root
		u.ok("fs", "put", u.write("input", "from outside\n"), root+"/")
		u.ok("run", u.oneWorker("", fmt.Sprintf("set -eo pipefail; yarnctl fs cat %[1]s/input | tr a-z A-Z | yarnctl fs put - %[1]s/output", root)))
		contains(t, hadoop(t, c, "hdfs", "dfs", "-cat", root+"/output"), "FROM OUTSIDE")
	})
}

// The test cluster's executor has no runtimes, so it shows what YARN is asked for without acting on it.
func TestImageIsAskedOfYARN(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	r := u.exits(0, "run", u.oneWorker(`image: "python:3.12", env: {YARN_CONTAINER_RUNTIME_DOCKER_MOUNTS: "/a:/a:ro", OWN: hidden}`, "grep -e RUNTIME -e OWN= launch_container.sh"))
	contains(t, r.stdout, `YARN_CONTAINER_RUNTIME_TYPE="docker"`, `YARN_CONTAINER_RUNTIME_DOCKER_IMAGE="python:3.12"`, `DOCKER_MOUNTS="/a:/a:ro"`)
	lacks(t, r.stdout, "hidden")
	contains(t, r.stderr, "allowed-runtimes")
	contains(t, u.exits(2, "plan", u.oneWorker(`env: {YARN_CONTAINER_RUNTIME_DOCKER_MOUNTS: "$HOME:/a"}`, "true")).stderr, "would misread")
}

func TestNodePicksTheBinaryForItsCPU(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	// It stands in for a whole build, which would take minutes and which no node here could run either.
	u.write("other/go.mod", "module github.com/yarnctl/yarnctl\n")
	u.write("other/cmd/yarnctl/main.go", fmt.Sprintf("package main\nfunc main() { println(%q) }\n", bootstrap.Protocol))
	u.prepare(`cd other; CGO_ENABLED=0 GOOS=linux GOARCH=$1 go build -o yarnctl ./cmd/yarnctl`, map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH])
	other, path := filepath.Join(u.dir, "other", "yarnctl"), u.oneWorker("", "echo .yarnctl-*")
	contains(t, u.with("YARNCTL_RUNTIME="+other+":"+binary).ok("run", path), ".yarnctl-aarch64 .yarnctl-x86_64")
	contains(t, u.with("YARNCTL_RUNTIME="+other).exits(1, "run", path).stderr, "CPU")
}
