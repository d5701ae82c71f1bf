//go:build cluster

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testcluster"
	"github.com/yarnctl/yarnctl/spec"
)

func TestFailFastExample(t *testing.T) {
	c := testcluster.Kerberos(t)
	u := clusterUser(t, c)
	remote := scratchPath("model.bin")
	hadoop(t, c, "hdfs", "dfs", "-put", u.write("model.bin", strings.Repeat("weights ", 100_000)), remote)
	example, _ := filepath.Abs("../../examples/fail-fast/spec.yaml")
	name := "name=" + filepath.Base(remote)
	flags := []string{"--set", `services.worker.files={model.bin: "hdfs://` + remote + `"}`, "--set", name}
	app := u.running(example, flags...)

	blocks, err := c.BlockFiles(t.Context(), remote)
	if err != nil || os.Remove(blocks[0]) != nil {
		t.Fatalf("removing the block %q: %v", blocks, err)
	}
	u.ok("scale", app, "worker", "4")
	status := u.failure(app)
	if v := status.Verdict; v.Cause != client.CauseLocalization || v.Service != "worker" {
		t.Errorf("verdict %+v", v)
	}
	contains(t, status.Diagnostics, remote, "is missing", "no restart can cure it", "Upload it again")
	lacks(t, status.Diagnostics, "\tat ")
	if charged := status.Services["worker"].Failures; charged < 1 || charged > len(c.Nodes()) {
		t.Errorf("%d failures were charged; want one for each node's download", charged)
	}
	firstReport := status.EndedAt
	for _, instance := range u.inState(app, client.InstanceFailed) {
		if instance.EndedAt.Before(firstReport) {
			firstReport = instance.EndedAt
		}
	}
	t.Logf("it ended %v after YARN's first report:\n%s", status.EndedAt.Sub(firstReport), status.Diagnostics)

	contains(t, u.exits(2, append([]string{"submit", example}, flags...)...).stderr, "services.worker.files.model.bin", remote, "is missing")
	if listed := decode[[]client.Report](t, u.ok("ls", "--json", "--name", filepath.Base(remote))); len(listed) != 1 {
		t.Errorf("the refused submission reached YARN: %+v", listed)
	}
}

func TestFilesThatGoBad(t *testing.T) {
	c := testcluster.Simple(t)
	for name, test := range map[string]struct {
		spoil []string
		says  string
	}{
		"removed": {[]string{"-rm"}, "does not exist"},
		"changed": {[]string{"-touch", "-m"}, "has changed since submission"},
		"damaged": {nil, "data.tar.gz cannot be unpacked"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, remote := clusterUser(t, c), scratchPath("data.tar.gz")
			hadoop(t, c, "hdfs", "dfs", "-put", u.write("data.tar.gz", "this is no archive"), remote)
			app := u.running(u.spec(sleeper+"    instances: 0\n    max_restarts: -1\n    files: {data: %q}\n", "hdfs://"+remote))
			if test.spoil != nil {
				hadoop(t, c, "hdfs", append(append([]string{"dfs"}, test.spoil...), remote)...)
			}
			u.ok("scale", app, "sleeper", "1")
			status := u.failure(app)
			if contains(t, status.Diagnostics, filepath.Base(remote), test.says); status.Verdict.Cause != client.CauseLocalization {
				t.Errorf("verdict %+v", status.Verdict)
			}
		})
	}
}

// masterPID finds the process of an application's master.
func masterPID(t *testing.T, c *testcluster.Cluster, app string) int {
	t.Helper()
	for _, pid := range c.Processes(app) {
		if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.HasSuffix(string(command), "\x00master\x00") {
			return pid
		}
	}
	t.Fatalf("%s has no master", app)
	return 0
}

func TestMasterIsReplacedWithoutATrace(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		signal := filepath.Join(u.dir, "go-on")
		app := u.running(u.spec(`
services:
  worker:
    max_restarts: 2
    resources: {memory: 128, vcores: 1}
    script: |
      if [[ $YARNCTL_INSTANCE == worker_0 ]]; then exit 1; fi
      echo before
      until [[ -e %s ]]; do sleep 0.1; done
      echo after
      sleep 1000
`, signal))
		u.ok("scale", app, "worker", "3")
		u.awaitRunning(app, 3)
		follower := u.start("logs", "-f", app, "worker")
		eventually(t, "all have been heard", func() bool { return strings.Count(follower.stdout.String(), "before") == 3 })
		instances, services := u.ps(app), u.status(app).Services
		// YARN keeps a container for the next master only once its node's heartbeat has told of it.
		eventually(t, "the ResourceManager knows that all run", func() bool {
			log, _ := os.ReadFile(filepath.Join(c.Dir(), "log", "rm1.log"))
			return !slices.ContainsFunc(instances, func(i client.Instance) bool {
				return !strings.Contains(string(log), i.ContainerID+" Container Transitioned from ACQUIRED to RUNNING")
			})
		})

		if err := syscall.Kill(masterPID(t, c, app), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		killedAt := time.Now()
		u.write("go-on", "")
		u.ok("scale", app, "worker", "3")
		t.Logf("scale worked again %v after the kill", time.Since(killedAt))

		// Only agents that have found the new master can be told to stop.
		eventually(t, "the follower has the rest", func() bool { return strings.Count(follower.stdout.String(), "after") == 3 })
		if status := u.status(app); status.Attempt != 2 || !reflect.DeepEqual(status.Services, services) || !reflect.DeepEqual(u.ps(app), instances) {
			t.Errorf("before: %+v %+v\nafter: %+v %+v", services, instances, status, u.ps(app))
		}
		u.ok("scale", app, "worker", "4")
		u.awaitLog(app, "[worker_4] after")
		u.ok("stop", app)
		for _, instance := range u.ps(app)[1:] {
			if instance.ExitCode == nil || *instance.ExitCode != 143 {
				t.Errorf("its agent did not report a graceful stop: %+v", instance)
			}
		}
		if r := follower.wait(); strings.Count(r.stdout, "before") != 4 || strings.Count(r.stdout, "after") != 4 {
			t.Errorf("the follower: %v", r)
		}
	})
}

func TestLastMasterDies(t *testing.T) {
	c := testcluster.Simple(t)
	u := clusterUser(t, c)
	app := u.running(u.spec(sleeper), "--set", "max_attempts=1")
	u.awaitLog(app, "awake")
	if err := syscall.Kill(masterPID(t, c, app), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	status := u.failure(app)
	if contains(t, status.Diagnostics, "the application master failed", "137"); status.Verdict.Cause != client.CauseMaster {
		t.Errorf("verdict %+v", status.Verdict)
	}
	contains(t, u.ok("logs", app), "[sleeper_0] awake")
	lacks(t, hadoop(t, c, "hdfs", "dfs", "-ls", ".yarnctl/apps"), app)
	eventually(t, "no process is left", func() bool { return len(c.Processes(app)) == 0 })
}

func TestMaxAttemptsRetriesFromScratch(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	app := u.submit(u.spec(`
max_attempts: 2
services:
  job:
    resources: {memory: 128, vcores: 1}
    script: echo trying; test -e %s || { touch %[1]s; exit 1; }
`, filepath.Join(u.dir, "tried")))
	if status := decode[client.Status](t, u.ok("wait", app, "--json")); status.Attempt != 2 || status.Services["job"].Failures != 0 {
		t.Errorf("status %+v", status)
	}
	contains(t, u.ok("logs", app), "[job_0] trying", "[job_1] trying")

	status := u.failure(u.submit("spec.yaml", "--set", "services.job.script=exit 4"))
	if status.Attempt != 2 || status.Verdict.Instance != "job_1" || status.State != client.StateFinished {
		t.Errorf("status %+v with verdict %+v", status, status.Verdict)
	}
}

// This one goes through the Go API, to see the verdict as a typed error.
func TestMemoryKillIsNoSuccess(t *testing.T) {
	c := testcluster.Kerberos(t)
	c.Setenv(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	api := client.New(client.Options{Runtimes: []string{binary}})
	defer api.Close()
	app, err := api.Submit(ctx, &spec.Spec{Services: map[string]spec.Service{"hog": {
		Resources: spec.Resources{Memory: 128, VCores: 1}, Nodes: []string{c.Nodes()[1].Host},
		Script: `trap 'echo trapped; exit 0' TERM; (head -c 200M /dev/zero; sleep 1000) | tail & wait`,
	}}})
	if err != nil {
		t.Fatal(err)
	}
	clusterUser(t, c).own(app.ID())
	_, err = app.Wait(ctx, client.WaitOptions{})
	failed, ok := errors.AsType[*client.FailedError](err)
	if !ok || failed.Verdict.Cause != client.CauseMemory || *failed.Verdict.ExitCode != -104 {
		t.Fatalf("want a memory verdict, got %v", err)
	}
	contains(t, err.Error(), "used 2", "limit 128 MB", "services.hog.resources.memory", "trapped")
}

func TestMemoryKillOfTheMastersContainer(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	status := u.failure(u.submit(u.spec("master: {script: (head -c 600M /dev/zero; sleep 1000) | tail}")))
	if contains(t, status.Diagnostics, "limit 512 MB", "master.resources.memory"); status.Verdict.Cause != client.CauseMemory {
		t.Errorf("verdict %+v", status.Verdict)
	}
}

func TestServiceMovesOffABadNode(t *testing.T) {
	c := testcluster.Simple(t)
	u := clusterUser(t, c)
	// The first node that it meets is the bad one.
	app := u.submit(u.spec(`
services:
  picky:
    max_restarts: 2
    resources: {memory: 128, vcores: 1}
    script: |
      test -e %s || echo $NM_HOST > %[1]s
      test $NM_HOST != $(cat %[1]s)
`, filepath.Join(u.dir, "bad-node")))
	u.ok("wait", app)
	all := u.ps(app)
	if len(all) != 3 || all[1].ContainerID != all[0].ContainerID || all[2].Node == all[0].Node || all[2].State != client.InstanceSucceeded {
		t.Errorf("want a restart in place and then a move: %+v", all)
	}
}

func TestWaitingHasAReason(t *testing.T) {
	c := testcluster.Simple(t)
	u := clusterUser(t, c)
	big := fmt.Sprintf(`
services:
  big:
    instances: 5
    nodes: [%q]
    resources: {memory: 5000, vcores: 1}
    script: sleep 1000
`, c.Nodes()[0].Host)
	plan := decode[client.Plan](t, u.ok("plan", "--json", u.spec(big)))
	if planned := plan.Services["big"]; planned.FitNow != 1 || planned.Memory != 5024 || len(plan.Warnings) != 1 {
		t.Errorf("plan %+v", plan)
	}
	app := u.running("spec.yaml")
	status := u.status(app)
	if counts := status.Services["big"]; counts.Running != 1 || counts.Pending != 4 {
		t.Errorf("counts %+v", counts)
	}
	contains(t, status.WaitingReason, "big: 4 waiting for ", "has 5000 MiB free")
	waiter := u.start("wait", app)
	eventually(t, "wait says why", func() bool { return strings.Contains(waiter.stderr.String(), "has 5000 MiB free") })

	late := u.failure(u.submit("spec.yaml", "--set", "start_timeout=8s", "--set", "services.big.nodes=[no-such-node]"))
	if contains(t, late.Diagnostics, "start_timeout of 8s", "no running node among no-such-node"); late.Verdict.Cause != client.CauseUnschedulable {
		t.Errorf("verdict %+v", late.Verdict)
	}
	u.ok("stop", app)
	if r := waiter.wait(); r.code != 0 {
		t.Errorf("the waiter: %v", r)
	}
}

func TestQueuedApplicationHasAReason(t *testing.T) {
	u := clusterUser(t, testcluster.Simple(t))
	// The queue lets one master in whatever its size, and then has no share left.
	flags := []string{"--set", "queue=oranges", "--set", "master.resources={memory: 900, vcores: 1}", "--set", "services.sleeper.instances=0"}
	u.running(u.spec(sleeper), flags...)
	queued := u.submit("spec.yaml", flags...)
	eventually(t, "the reason shows", func() bool { return strings.Contains(u.status(queued).WaitingReason, "share for application masters") })
	u.ok("stop", queued, "--status", "killed")

	late := decode[client.Status](t, u.exits(1, append([]string{"run", "--json", "spec.yaml", "--set", "start_timeout=2s"}, flags...)...).stdout)
	if contains(t, late.Diagnostics, "share for application masters"); late.Verdict.Cause != client.CauseUnschedulable {
		t.Errorf("verdict %+v", late.Verdict)
	}
}

func TestRefusedBeforeSubmission(t *testing.T) {
	onBoth(t, func(t *testing.T, c *testcluster.Cluster, u *user) {
		path := u.spec(`
name: never-submitted
queue: nightly
staging_dir: /user/bob/staging
services:
  huge:
    instances: 0
    node_label: gpu
    resources: {memory: 1 TiB, vcores: 99, gpus: 1}
    files: {a: gone.txt, b: "hdfs:///gone.txt", c: "ftp://localhost/c"}
    script: "true"
`)
		for _, command := range []string{"plan", "submit"} {
			contains(t, u.exits(2, command, path).stderr,
				`queue: there is no queue "nightly"`, "default, fruit.apples, fruit.bananas, fruit.oranges",
				"staging_dir: testuser may not write", "services.huge.node_label: ", "above this cluster's maximum of 8192 MiB",
				"services.huge.resources.vcores: ", "no resource yarn.io/gpu", "files.a: ", "files.b: ", "files.c: ")
		}
		contains(t, u.exits(2, "submit", u.spec(sleeper), "--set", "queue=fruit").stderr, "only holds other queues")
		contains(t, u.exits(2, "submit", "spec.yaml", "--set", "queue=root.kiwis").stderr, "YARN refused", "fruit.apples")
		if listed := u.ok("ls", "--json", "--name", "never-submitted"); listed != "[]\n" {
			t.Errorf("listed: %s", listed)
		}

		staging := scratchPath("planned")
		plan := decode[client.Plan](t, u.ok("plan", "--json", "spec.yaml", "--set", "staging_dir="+staging))
		if len(plan.Files) != 1 || plan.Files[0].Action != "upload" || plan.TokensEndAt.IsZero() == c.Secure() {
			t.Errorf("plan %+v", plan)
		}
		lacks(t, hadoop(t, c, "hdfs", "dfs", "-ls", "/tmp"), staging)
	})
}
