package e2e

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/yarnctl/yarnctl/client"
)

// prepare runs shell commands in the user's folder, with this machine's programs.
func (u *user) prepare(commands string, args ...string) string {
	u.t.Helper()
	shell := exec.Command("bash", append([]string{"-ec", commands, "bash"}, args...)...)
	shell.Dir = u.dir
	out, err := shell.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%v from:\n%s\n%s", err, commands, out)
	}
	return string(out)
}

// oneWorker saves a spec of one service, with more of its fields given as a line of YAML's flow style.
func (u *user) oneWorker(fields, script string) string {
	u.t.Helper()
	return u.spec("services: {w: {resources: {memory: 512 MiB, vcores: 1}, script: %q, %s}}", script, fields)
}

// loopbackS3 starts an S3 server with the bucket "bucket". It returns the variables that lead there and nowhere
// else, for a user and as a service's env.
func loopbackS3(t *testing.T) (env []string, field string) {
	t.Helper()
	backend := s3mem.New()
	if err := backend.CreateBucket("bucket"); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(gofakes3.New(backend).Server())
	t.Cleanup(server.Close)
	env = []string{"AWS_ENDPOINT_URL=" + server.URL, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test-secret", "AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true"}
	return env, "env: {" + strings.ReplaceAll(strings.Join(env, `", `), "=", `: "`) + `"}`
}

// loopbackWeb serves the user's folder over https, and returns the user who trusts it.
func loopbackWeb(u *user) (trusting *user, url string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(u.dir)).ServeHTTP(w, r)
	}))
	u.t.Cleanup(server.Close)
	authority := u.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return u.with("SSL_CERT_FILE=" + authority), server.URL, requests
}

func (u *user) digest(name string) string {
	u.t.Helper()
	content, err := os.ReadFile(filepath.Join(u.dir, name))
	if err != nil {
		u.t.Fatal(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

// checkPackedVirtualenv packs a virtualenv, removes it, and runs from the archive.
func checkPackedVirtualenv(t *testing.T, u *user, flags ...string) {
	u.prepare(`python3 -m venv "my env"; echo 'ANSWER = 42' > "$(echo my\ env/lib/python*/site-packages)/shipped.py"`)
	r := u.exits(0, "pack", "my env", "--json")
	contains(t, r.stderr, "every node must have Python 3.")
	first := decode[client.Packed](t, r.stdout)

	u.prepare(`"my env/bin/python" -c 'import shipped'; touch "my env/pyvenv.cfg"`)
	if again := decode[client.Packed](t, u.ok("pack", "my env", "--json")); again.SHA256 != first.SHA256 || again.SHA256 != u.digest("environment.tar.gz") {
		t.Errorf("packing a used but unchanged environment gave %s after %s", again.SHA256, first.SHA256)
	}
	u.prepare(`rm -r "my env"`)
	contains(t, u.ok(append([]string{"run", u.oneWorker("files: {environment: environment.tar.gz}", `set -e
environment/bin/pip --version | grep -q "^pip .*/environment.*/site-packages" && echo script runs
source environment/bin/activate
python -c 'import shipped; print("answer", shipped.ANSWER)'
python -v -c 'import pip' 2>&1 | grep -c 'bytecode is stale' | sed 's/$/ stale/'
`)}, flags...)...), "script runs", "answer 42", "] 0 stale")
}

func TestPackedVirtualenvRunsLocally(t *testing.T) { checkPackedVirtualenv(t, localUser(t)) }

func TestPackSaysWhatTheNodesWillLack(t *testing.T) {
	u := localUser(t)
	u.prepare(`python3 -m venv --without-pip env; cd env/lib/python*/site-packages
		mkdir mine-1.0.dist-info; echo '{"dir_info": {"editable": true}}' > mine-1.0.dist-info/direct_url.json; touch old.egg-link`)
	contains(t, u.exits(0, "pack", "env", "--python", "/absent/python3").stderr, "editable installs", "mine, old", "at /absent/python3")
	r := u.exits(1, "run", u.oneWorker("files: {environment: environment.tar.gz}", "source environment/bin/activate"))
	contains(t, r.stderr, "needs Python at /absent/python3")
}

func TestPackRefusals(t *testing.T) {
	u := newUser(t)
	u.write("windows/pyvenv.cfg", "")
	u.write("windows/Scripts/python.exe", "")
	u.write("mac/pyvenv.cfg", "")
	u.write("mac/lib/fast.so", "\xcf\xfa\xed\xfe")
	u.write("macconda/conda-meta/python.json", `{"name": "python", "subdir": "osx-arm64"}`)
	u.write("conda/conda-meta/python.json", `{"name": "python", "subdir": "linux-64"}`)
	u.write("plain/file", "")
	for args, want := range map[string]string{
		"windows": "not for Linux", "mac": "lib/fast.so is for macOS", "macconda": "is for osx-arm64", "conda": "pip install conda-pack",
		"plain": "neither a conda environment nor a virtualenv", "absent": "there is no folder", "mac -o env.zip": "must end in .tar.gz",
		"mac -o mac/env.tgz": "inside the environment", "mac --python python3": "absolute path",
	} {
		contains(t, u.exits(2, append([]string{"pack"}, strings.Fields(args)...)...).stderr, want)
	}
	lacks(t, u.prepare("find ."), "environment.tar.gz", ".yarnctl")
}

func TestHadoopEnvIsFoundOnTheNode(t *testing.T) {
	u := localUser(t)
	u.prepare(`mkdir -p jdk/lib/server hadoop/{bin,etc,share,lib/native}; touch jdk/lib/server/libjvm.so hadoop/share/{a.jar,b.jar,notes.txt}
		printf '#!/bin/sh\necho WARNING: old >&2\necho "%s/etc:%s/share/*:/absent/*"\n' "$PWD/hadoop" "$PWD/hadoop" > hadoop/bin/hadoop; chmod +x hadoop/bin/hadoop`)
	path := u.oneWorker(fmt.Sprintf("hadoop_env: true, env: {JAVA_HOME: %[1]s/jdk, HADOOP_HOME: %[1]s/hadoop, CLASSPATH: mine.jar, LD_LIBRARY_PATH: /own}", u.dir),
		`echo "<$CLASSPATH> <$LD_LIBRARY_PATH> <$ARROW_LIBHDFS_DIR>"`)
	r := u.exits(1, "run", path)
	contains(t, r.stderr, "lacks libhdfs.so", u.dir+"/hadoop/lib/native")
	lacks(t, r.stderr, "libjvm")

	u.write("hadoop/lib/native/libhdfs.so", "")
	contains(t, strings.ReplaceAll(u.ok("run", path), u.dir, ""),
		"<mine.jar:/hadoop/etc:/hadoop/share/a.jar:/hadoop/share/b.jar> </own:/jdk/lib/server:/hadoop/lib/native> </hadoop/lib/native>")
}

func TestLocalRunFetchesSourcesAndSavesOutputs(t *testing.T) {
	aws, _ := loopbackS3(t)
	u, web, _ := loopbackWeb(localUser(t).with(aws...))
	u.prepare(`echo packed > a; tar -cjf a.tar.bz2 a`)
	u.ok("fs", "put", u.write("b", "object\n"), "s3://bucket/b")
	app := u.submit(u.oneWorker(fmt.Sprintf(`files: {a: {source: "%s/a.tar.bz2", type: archive}, b: "s3://bucket/b"}, outputs: {out: results, never: results}`, web),
		"mkdir out; cat a/a b > out/both; ln -s both out/link; ln -s . out/circle; mkfifo out/pipe"))
	u.ok("wait", app)
	contains(t, u.ok("logs", app), "left no never", "left out out/circle", "left out out/pipe", "saved out to")
	if got := u.prepare(`cd "results/$1/w_0/out"; ls -A; cat link`, app); got != "both\nlink\npacked\nobject\n" {
		t.Errorf("the outputs are %q", got)
	}
	contains(t, u.exits(2, "run", u.oneWorker(`outputs: {out: "hdfs:///x"}`, "true")).stderr, "--set services.w.outputs.out=PATH")
}

// checkFS tries every fs command below a folder that does not exist yet.
func checkFS(t *testing.T, u *user, root string) {
	u.write("tree/a #%20*.txt", "first")
	u.write("tree/sub/empty", "")
	u.ok("fs", "put", "tree", root+"/")
	contains(t, u.exits(2, "fs", "put", "tree", root).stderr, "exists already")
	u.write("tree/a #%20*.txt", "second")
	u.ok("fs", "put", "--force", "tree", root)
	if got := u.ok("fs", "cat", root+"/tree/a #%20*.txt", root+"/tree/sub/empty"); got != "second" {
		t.Errorf("cat gave %q", got)
	}
	listed := decode[[]client.FileInfo](t, u.ok("fs", "ls", root+"/tree", "--json"))
	if len(listed) != 2 || listed[0].Size != 6 || time.Since(listed[0].Modified) > time.Hour || listed[1].Name != "sub" || !listed[1].Dir {
		t.Errorf("ls gave %+v", listed)
	}
	u.ok("fs", "get", root+"/tree", "copy")
	u.prepare("diff -r tree copy")

	contains(t, u.exits(2, "fs", "cat", root+"/tree").stderr, "is a folder")
	contains(t, u.exits(2, "fs", "rm", root).stderr, "--recursive")
	u.ok("fs", "rm", root+"/tree/sub/empty")
	u.ok("fs", "rm", "-r", root)
	contains(t, u.exits(2, "fs", "ls", root).stderr, "does not exist")
	u.ok("fs", "rm", "-f", root)
}

func TestFSOnS3(t *testing.T) {
	aws, _ := loopbackS3(t)
	u := newUser(t, aws...)
	u.flags = []string{"--local"}
	u.ok("fs", "put", u.write("x", "x"), "s3://bucket/rooted")
	checkFS(t, u, "s3://bucket/root")
	contains(t, u.ok("fs", "ls", "s3a://bucket"), "rooted")
	contains(t, u.exits(2, "fs", "rm", "-r", "s3://bucket").stderr, "is the root")
	contains(t, u.exits(2, "fs", "ls", "s3://absent/x").stderr, "no S3 bucket absent")
	contains(t, u.with("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=").exits(3, "fs", "ls", "s3://bucket").stderr, "no AWS credentials")
	for _, uri := range []string{"s3a://key:hunter2@bucket/x", "s3a://key:hunter2/more@bucket/x"} {
		lacks(t, u.exits(2, "fs", "ls", uri).stderr, "hunter2")
	}

	// Above the size of one part, from a file and from a pipe.
	u.prepare(`head -c 70000000 /dev/urandom > big; env "${@:2}" "$1" --local fs put - s3://bucket/piped < <(cat big)`, append([]string{binary, "HOME=" + u.dir}, aws...)...)
	u.ok("fs", "put", "big", "s3://bucket/whole")
	u.ok("fs", "get", "s3://bucket/piped")
	u.ok("fs", "get", "s3://bucket/whole")
	u.prepare("cmp big piped; cmp big whole")
}
