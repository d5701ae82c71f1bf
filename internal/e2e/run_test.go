//go:build cluster

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testcluster"
)

// packVirtualenv makes an archive of a Python environment that alone has the module "shipped".
func packVirtualenv(u *user) string {
	u.t.Helper()
	u.write("activate", `export PATH="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd):$PATH"`)
	pack := exec.Command("bash", "-ec", `python3 -m venv --without-pip env
		cp activate env/bin/activate
		echo 'ANSWER = 42' > "$(echo env/lib/python*/site-packages)/shipped.py"
		tar -czf env.tar.gz -C env . && rm -r env`)
	pack.Dir = u.dir
	if out, err := pack.CombinedOutput(); err != nil {
		u.t.Fatalf("making a virtualenv needs python3: %v\n%s", err, out)
	}
	return filepath.Join(u.dir, "env.tar.gz")
}

func TestInstancesRunFromAPackedEnvironment(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		remote := scratchPath("env.tar.gz")
		hadoop(t, c, "hdfs", "dfs", "-put", packVirtualenv(u), remote)
		for _, source := range []string{"hdfs://" + remote, "env.tar.gz"} {
			app := u.submit(u.spec(`
services:
  worker:
    instances: 3
    resources: {memory: 256 MiB, vcores: 1}
    files: {environment: %q}
    script: |
      source environment/bin/activate
      python -c 'import os, shipped; print(shipped.ANSWER, "from", os.environ["YARNCTL_RANK"], "of", os.environ["YARNCTL_SIZE"])'
`, source))
			u.ok("wait", app)
			want := "[worker_0] 42 from 0 of 3\n[worker_1] 42 from 1 of 3\n[worker_2] 42 from 2 of 3\n"
			if got := strings.Join(slices.Sorted(strings.Lines(u.ok("logs", app))), ""); got != want {
				t.Errorf("logs from %s:\n%s\nwant:\n%s", source, got, want)
			}
			contains(t, hadoop(t, c, "yarn", "application", "-status", app), "Final-State : SUCCEEDED")
		}
	})
}

func TestRestartsRunOut(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		launches := filepath.Join(u.dir, "launches")
		r := u.exits(1, "run", "--json", u.spec(`
services:
  bystander:
    resources: {memory: 128, vcores: 1}
    script: |
      setsid sleep 1000 &
      (sleep 1000 &)
      sleep 1000
  flaky:
    max_restarts: 3
    depends: [bystander]
    resources: {memory: 128, vcores: 1}
    env: {API_TOKEN: hunter2hunter2}
    script: |
      echo "$YARNCTL_INSTANCE $YARNCTL_RESTARTS" >> %s
      echo "logging in with $API_TOKEN"
      echo "the last words" >&2
      set -x
      exit 7
`, launches))
		status := decode[client.Status](t, r.stdout)
		app, v := u.own(status.ID), status.Verdict
		if got, _ := os.ReadFile(launches); string(got) != "flaky_0 0\nflaky_1 1\nflaky_2 2\nflaky_3 3\n" {
			t.Errorf("launches:\n%s", got)
		}
		instances := u.ps(app)
		if status.FinalStatus != client.Failed || v.Cause != "exit" || v.Service != "flaky" || v.Instance != "flaky_0" ||
			*v.ExitCode != 7 || v.Node != instances[1].Node || status.Services["flaky"].Failures != 4 {
			t.Errorf("status %+v with verdict %+v", status, v)
		}
		if instances[0].ID != "bystander_0" || instances[0].State != client.InstanceKilled {
			t.Errorf("the other service: %+v", instances[0])
		}
		contains(t, r.stderr, "[flaky_3] the last words", "used up its restarts (4 failures, max_restarts: 3)")

		report := hadoop(t, c, "yarn", "application", "-status", app)
		contains(t, report, "Final-State : FAILED", "flaky_0 on "+v.Node+", exit code 7", "logging in with ***", "the last words")
		lacks(t, report, "hunter2", "+ exit 7")
		eventually(t, "no process is left", func() bool { return len(c.Processes(app)) == 0 })
		listing := hadoop(t, c, "hdfs", "dfs", "-ls", ".yarnctl/apps", ".yarnctl/history")
		contains(t, listing, "history/"+app)
		lacks(t, listing, "apps/"+app)
	})
}

func TestTextArrivesByteForByte(t *testing.T) {
	values := []string{
		`say "two words" and 'more'`, `$(echo EXPANDED) ${HOME} pa$word`, "`echo TICKED`", `{{USER}} {"a": {"b": 1}}`,
		`<LOG_DIR> <CPS> \n back\slash\`, "first line\nsecond line\n", "naïve 数据 🙂",
	}
	env, script, want := map[string]string{}, "", ""
	for n, value := range values {
		env[fmt.Sprint("VALUE", n)] = value
		script += fmt.Sprintf("printf '%%s|' \"$VALUE%d\"; cat <<'END'\n%s\nEND\n", n, value)
		want += value + "|" + value + "\n"
	}
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		text, _ := json.Marshal(map[string]any{
			"master": map[string]any{"script": script + "sleep 1000", "env": env},
			"services": map[string]any{"echo": map[string]any{
				"resources": map[string]any{"memory": 128, "vcores": 1}, "script": script + "sleep 1000", "env": env,
			}},
		})
		app := u.running(u.write("spec.json", string(text)))
		for _, instance := range []string{"echo_0", "application.master_0"} {
			var got string
			eventually(t, instance+" has printed everything", func() bool {
				got = u.ok("logs", app, instance)
				return strings.Count(got, "🙂") == 2
			})
			if got != want {
				t.Errorf("%s printed:\n%s\nwant:\n%s", instance, got, want)
			}
		}

		var launchScripts []string
		for _, node := range c.Nodes() {
			found, _ := filepath.Glob(filepath.Join(node.LogDir, app, "*", "launch_container.sh"))
			launchScripts = append(launchScripts, found...)
		}
		if len(launchScripts) != 2 {
			t.Fatalf("want the launch scripts of the master and the service, found %q", launchScripts)
		}
		for _, path := range launchScripts {
			content, _ := os.ReadFile(path)
			contains(t, string(content), "exec ./.yarnctl-")
			lacks(t, string(content), "VALUE0", "two words", "EXPANDED", "TICKED", "second line", "数据", "PRIVATE KEY")
		}
	})
}

func TestServicesOfEqualMemoryAreToldTheirOwnCores(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *testcluster.Cluster, u *user) {
		r := u.exits(0, "run", u.spec(`
services:
  narrow:
    resources: {memory: 200, vcores: 1}
    script: &tell echo $YARNCTL_VCORES $YARNCTL_MEMORY_MB $SKEIN_RESOURCE_VCORES $SKEIN_CONTAINER_ID
  wide:
    resources: {memory: 200, vcores: 4}
    script: *tell
`))
		contains(t, r.stdout, "[narrow_0] 1 200 1 narrow_0\n", "[wide_0] 4 200 4 wide_0\n")
	})
}

// The first node checks virtual memory at ratio 2.1 and the second at 5; both check physical memory.
func TestSmallContainersSurviveTheMemoryChecks(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		strict, emr := c.Nodes()[0], c.Nodes()[1]
		// YARN samples every 3 s, and kills on the second sample over the limit.
		r := u.exits(0, "run", "--json", u.spec(`
services:
  strict:
    resources: {memory: 128 MiB, vcores: 1}
    nodes: [%q]
    script: &idle |
      sleep 10
      awk '/VmRSS/ {print "agent", $2}' /proc/$PPID/status
  emr:
    resources: {memory: 64 MiB, vcores: 1}
    nodes: [%[2]q]
    script: *idle
  tiny:
    resources: {memory: 32 MiB, vcores: 1}
    nodes: [%[2]q]
    script: *idle
`, strict.Host, emr.Host))
		status := decode[client.Status](t, r.stdout)
		if status.Attempt != 1 {
			t.Errorf("the master was replaced: attempt %d", status.Attempt)
		}
		for _, instance := range u.ps(status.ID) {
			want := map[bool]string{true: strict.Address, false: emr.Address}[instance.Service == "strict"]
			var residentKiB int
			_, err := fmt.Sscanf(u.ok("logs", status.ID, instance.ID), "agent %d", &residentKiB)
			t.Logf("%s: the idle agent has %d KiB resident", instance.ID, residentKiB)
			if err != nil || instance.Node != want || residentKiB > 20_000 {
				t.Errorf("%+v: its agent has %d KiB resident (%v)", instance, residentKiB, err)
			}
		}
	})
}

func TestMasterScriptDecidesTheOutcome(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *testcluster.Cluster, u *user) {
		u.write("note.txt", "from the client\n")
		app := u.submit(u.spec(`
master:
  files: {note.txt: note.txt}
  script: |
    cat note.txt
    echo "tokens for the scheduler: $(grep -ac YARN_AM_RM_TOKEN "$HADOOP_TOKEN_FILE_LOCATION")"
    yarnctl scale current worker 1 >/dev/null
    yarnctl wait current --for running 2>/dev/null
    exit 3
services:
  worker:
    instances: 0
    resources: {memory: 128, vcores: 1}
    script: sleep 1000
`))
		status := u.failure(app)
		if v := status.Verdict; v.Instance != "application.master_0" || *v.ExitCode != 3 || status.Attempt != 1 {
			t.Errorf("verdict %+v in attempt %d", v, status.Attempt)
		}
		if got := u.ok("logs", app, "application.master_0"); got != "from the client\ntokens for the scheduler: 0\n" {
			t.Errorf("the script printed:\n%s", got)
		}
		if worker := u.ps(app)[1]; worker.State != client.InstanceKilled || worker.StartedAt.IsZero() {
			t.Errorf("the worker should have run and been stopped: %+v", worker)
		}
	})
}

func TestHelloExample(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *testcluster.Cluster, u *user) {
		path, _ := filepath.Abs("../../examples/hello/spec.yaml")
		contains(t, u.ok("run", path), "Hello from greeter_0, rank 0 of 2", "Hello from greeter_1, rank 1 of 2")
	})
}

func TestRacksConfine(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	u.running(u.spec(sleeper), "--set", "services.sleeper.racks=[/default-rack]")
	u.running("spec.yaml", "--set", "services.sleeper.racks=[/far]", "--set", "services.sleeper.relax_locality=true")
	app := u.submit("spec.yaml", "--set", "services.sleeper.racks=[/far]")
	eventually(t, "it waits for its rack", func() bool { return strings.Contains(u.status(app).WaitingReason, "no running node among /far") })
}
