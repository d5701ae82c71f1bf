//go:build cluster && private

package e2e

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

const pair = `
services:
  worker:
    instances: 2
    max_restarts: 0
    resources: {memory: 128, vcores: 1}
    stop: {script: echo draining}
    script: echo "started on $NM_HOST"; sleep 1000
`

// otherNode returns the one of two that an application's first master is not on.
func otherNode(c *testcluster.Cluster, app string) testcluster.Node {
	masters, _ := filepath.Glob(filepath.Join(c.Nodes()[0].LogDir, app, "*", "yarnctl-master.log"))
	return c.Nodes()[len(masters)]
}

// spreadOut starts an application with a worker on each node, and returns the node that its master is not on.
func spreadOut(t *testing.T, c *testcluster.Cluster, u *user) (app string, other testcluster.Node) {
	t.Helper()
	app = u.running(u.spec(pair))
	other = otherNode(c, app)
	if !slices.ContainsFunc(u.awaitRunning(app, 2), func(i client.Instance) bool { return i.Node == other.Address }) {
		t.Fatalf("node hints did not spread the workers: %+v", u.ps(app))
	}
	awaitKnownToYARN(t, c, u.awaitRunning(app, 2)) // or it would decommission their node as an empty one
	return app, other
}

// awaitMove waits until both workers run elsewhere, and checks that it cost nothing.
func awaitMove(t *testing.T, u *user, app string, from testcluster.Node) {
	t.Helper()
	eventually(t, "both workers run elsewhere", func() bool {
		running := u.inState(app, client.InstanceRunning)
		return len(running) == 2 && running[0].Node != from.Address && running[1].Node != from.Address
	})
	if status := u.status(app); status.State != client.StateRunning || status.Services["worker"].Failures != 0 {
		t.Errorf("status %+v", status)
	}
}

func TestOutages(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, Recovery: true, Settings: map[string]string{"yarn.log-aggregation-enable": "false"}})

	t.Run("the ResourceManager restarts", func(t *testing.T) {
		u := clusterUser(t, c)
		app := u.running(u.spec(pair))
		before := u.awaitRunning(app, 2)
		// An ask that cannot be met is outstanding throughout.
		big := u.running(u.spec(sleeper), "--set", "services.sleeper.instances=3", "--set", "services.sleeper.resources.memory=5000")
		waiter := u.start("wait", big)
		eventually(t, "the waiter is under way", func() bool { return strings.Contains(waiter.stderr.String(), "waiting for") })
		must(t, c.Restart(t.Context(), "rm1"))

		u.ok("scale", app, "worker", "3")
		if after := u.awaitRunning(app, 3); !reflect.DeepEqual(after[:2], before) || u.status(app).Attempt != 1 {
			t.Errorf("before: %+v\nafter: %+v", before, after)
		}
		u.ok("kill", big, "sleeper_0")
		u.awaitLog(big, "[sleeper_2] awake")
		u.ok("stop", big)
		if r := waiter.wait(); r.code != 0 {
			t.Errorf("a waiter: %v", r)
		}
	})

	t.Run("logs outlive a kill without aggregation", func(t *testing.T) { testKill(t, clusterUser(t, c)) })

	t.Run("HDFS is down for a while", func(t *testing.T) {
		u := clusterUser(t, c)
		app := u.running(u.spec(pair), "--set", "services.worker.max_restarts=1",
			"--set", "services.worker.script=until test -e "+u.dir+"/fail -a $YARNCTL_INSTANCE = worker_0; do sleep 0.1; done; exit 1")
		u.awaitRunning(app, 2)
		must(t, c.Kill("dn"))
		u.write("fail", "")
		master := func() string {
			found, _ := filepath.Glob(filepath.Join(c.Dir(), "nm*", "logs", app, "*", "yarnctl-master.log"))
			content, _ := os.ReadFile(found[0])
			return string(content)
		}
		eventually(t, "the failed worker is replaced all the same", func() bool { return strings.Contains(master(), "worker_2 RUNNING") })
		contains(t, master(), "cannot save the journal")
		must(t, c.Restart(t.Context(), "dn"))
		eventually(t, "the journal is back", func() bool { return strings.Contains(master(), "being saved again") })
		u.ok("scale", app, "worker", "3")
		if status := u.status(app); len(status.Warnings) != 0 || status.Services["worker"].Failures != 1 {
			t.Errorf("status %+v", status)
		}
	})

	t.Run("the master dies with the DataNode that has its open journal", func(t *testing.T) {
		u := clusterUser(t, c)
		app := u.running(u.spec(pair))
		u.ok("kv", "put", app, "key", "kept")
		must(t, c.Kill("dn"))
		killMaster(t, c, app)
		must(t, c.Restart(t.Context(), "dn"))
		eventually(t, "a master answers", func() bool { return u.run("kv", "get", app, "key").stdout == "kept\n" })
		u.awaitRunning(app, 2)
		if status := u.status(app); status.Attempt != 2 || status.Services["worker"].Failures != 0 {
			t.Errorf("status %+v", status)
		}
	})

	t.Run("a node dies", func(t *testing.T) {
		u := clusterUser(t, c)
		app, node := spreadOut(t, c, u)
		must(t, c.Kill(node.Daemon))
		must(t, c.KillContainers(node.Daemon))
		lostAt := time.Now()
		awaitMove(t, u, app, node)
		t.Logf("the replacement ran %v after the loss", time.Since(lostAt))
		contains(t, u.ok("ps", app), "its node was lost (not charged)")
		contains(t, u.exits(1, "logs", app).stderr, "is incomplete", node.Address)
		must(t, c.Restart(t.Context(), node.Daemon))
	})

	t.Run("a node is decommissioned", func(t *testing.T) {
		u := clusterUser(t, c)
		app, node := spreadOut(t, c, u)
		must(t, os.WriteFile(c.ExcludeFile(), []byte(node.Host+"\n"), 0o600))
		_, err := c.RunAsAdmin(t.Context(), "yarn", "rmadmin", "-refreshNodes", "-g", "600", "-server")
		must(t, err)
		awaitMove(t, u, app, node)
		moved, standIn := u.inState(app, client.InstanceKilled), u.ps(app)[2]
		if len(moved) != 1 || standIn.Rank != moved[0].Rank || standIn.StartedAt.Before(moved[0].EndedAt) {
			t.Fatalf("want one handover: %+v", u.ps(app))
		}
		contains(t, u.ok("logs", app, moved[0].ID), "draining")
		log := u.ok("logs", app, "--master")
		if asked, stopped := strings.Index(log, standIn.ID+" LOCALIZING"), strings.Index(log, moved[0].ID+" KILLED"); asked < 0 || stopped < asked {
			t.Errorf("the replacement should have its container before the old instance stops:\n%s", log)
		}
	})
}

func TestPlacementAndPreemption(t *testing.T) {
	labels := "file://" + t.TempDir()
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, GPUs: 2, MemoryMB: 4096, Settings: map[string]string{
		"yarn.node-labels.enabled": "true", "yarn.node-labels.fs-store.root-dir": labels,
		"yarn.scheduler.capacity.root.accessible-node-labels.fast.capacity":         "100",
		"yarn.scheduler.capacity.root.default.accessible-node-labels.fast.capacity": "100",
		"yarn.scheduler.capacity.root.fruit.accessible-node-labels":                 " ",
		"yarn.scheduler.capacity.root.fruit.apples.user-limit-factor":               "1",

		"yarn.resourcemanager.scheduler.monitor.enable":                               "true",
		"yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval":        "500",
		"yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round": "1",
		"yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor": "1",
	}})
	nodes := c.Nodes()

	t.Run("GPUs are counted", func(t *testing.T) {
		u := clusterUser(t, c)
		app := u.running(u.spec(sleeper), "--set", "services.sleeper.instances=3", "--set", "services.sleeper.resources.gpus=2")
		eventually(t, "the third waits for GPUs", func() bool { return strings.Contains(u.status(app).WaitingReason, "2 GPUs free") })
		u.awaitRunning(app, 2)
		contains(t, u.exits(0, "plan", "spec.yaml", "--set", "services.sleeper.resources.gpus=3").stderr, "no node is large enough", "3 GPUs")
	})

	t.Run("the queue runs out of headroom", func(t *testing.T) {
		u := clusterUser(t, c)
		app := u.running(u.spec(sleeper), "--set", "queue=apples", "--set", "services.sleeper.instances=4", "--set", "services.sleeper.resources.memory=1000")
		contains(t, u.status(app).WaitingReason, "headroom")
	})

	t.Run("preemption is graceful and free", func(t *testing.T) {
		u := clusterUser(t, c)
		greedy := u.running(u.spec(pair), "--set", "services.worker.instances=7", "--set", "services.worker.resources.memory=1024")
		u.awaitRunning(greedy, 7)
		u.running(u.spec(sleeper), "--set", "queue=apples", "--set", "services.sleeper.resources.memory=1024")
		moved := u.inState(greedy, client.InstanceKilled)
		if status := u.status(greedy); len(moved) == 0 || status.Services["worker"].Failures != 0 || status.Services["worker"].Wanted != 7 {
			t.Fatalf("status %+v with instances %+v", status, u.ps(greedy))
		}
		contains(t, u.ok("logs", greedy, moved[0].ID), "draining")
	})

	t.Run("labels choose nodes", func(t *testing.T) {
		u := clusterUser(t, c)
		_, err := c.RunAsAdmin(t.Context(), "yarn", "rmadmin", "-addToClusterNodeLabels", "fast")
		must(t, err)
		app := u.submit(u.spec(pair), "--set", "services.worker.node_label=fast")
		eventually(t, "it waits for the label", func() bool {
			return strings.Contains(u.status(app).WaitingReason, "no running node with the label fast")
		})
		u.ok("kill", app)

		_, err = c.RunAsAdmin(t.Context(), "yarn", "rmadmin", "-replaceLabelsOnNode", nodes[1].Host+"=fast")
		must(t, err)
		for _, instance := range u.awaitRunning(u.submit("spec.yaml", "--set", "services.worker.node_label=fast"), 2) {
			if instance.Node != nodes[1].Address {
				t.Errorf("on the wrong node: %+v", instance)
			}
		}
		contains(t, u.exits(2, "plan", "spec.yaml", "--set", "node_label=slow").stderr, "use one of fast")
		contains(t, u.exits(2, "plan", "spec.yaml", "--set", "node_label=fast", "--set", "queue=apples").stderr, "may not use the label")
	})
}
