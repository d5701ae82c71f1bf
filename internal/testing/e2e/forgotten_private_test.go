//go:build cluster && private

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

// testForgottenRuns needs a ResourceManager that keeps no state.
func testForgottenRuns(t *testing.T, c *testcluster.Cluster) {
	u := clusterUser(t, c)
	path := u.oneWorker("tasks: 2, outputs: [out]", `echo "result $YARNCTL_TASK" | tee out; exit $YARNCTL_TASK`)
	app, _ := u.runToEnd(1, "run", path, "--set", "name=nightly", "--set", "tags=[night]")
	awaitAggregation(t, c, app)
	must(t, c.Kill("rm1"))
	must(t, c.Restart(t.Context(), "rm1"))
	lacks(t, hadoop(t, c, "yarn", "application", "-list", "-appStates", "ALL"), app)

	listed := decode[[]client.Report](t, u.ok("ls", "--since", "1d", "--state", "failed", "--tag", "night", "--json"))
	if len(listed) != 1 || listed[0].ID != app || listed[0].Name != "nightly" {
		t.Errorf("ls gives %+v", listed)
	}
	contains(t, u.ok("status", "nightly"), app, "FAILED", "1 of 2 failed")
	contains(t, u.ok("logs", app), "result 0", "result 1")
	contains(t, u.ok("logs", app, "--task", "1"), "result 1")
	u.ok("outputs", app, "-o", "home")
	equal(t, "an output", u.read("home/w/0/out"), "result 0\n")
	u.runToEnd(0, "rerun", "nightly", "--failed", "--set", "services.w.script=touch out")
}

func testTasksThroughAnOutageOfHDFS(t *testing.T, c *testcluster.Cluster) {
	u := clusterUser(t, c)
	path, ran := countedTasks(u, 200)
	app := u.submit(path)
	eventually(t, "all wait", func() bool { return len(linesIn(t, ran)) == 104 })
	awaitKnownToYARN(t, c, u.awaitRunning(app, 4))
	must(t, c.Kill("dn"))
	u.write("shared/open", "")
	eventually(t, "they go on without HDFS", func() bool { return len(linesIn(t, ran)) > 110 })
	killMaster(t, c, app)
	must(t, c.Restart(t.Context(), "dn"))
	u.ok("wait", app)
	wantEachRanOnce(t, u, app, ran, 200)
}

func testTasksOnALostNode(t *testing.T, c *testcluster.Cluster) {
	u := clusterUser(t, c)
	path, ran := countedTasks(u, 110)
	app := u.submit(path)
	eventually(t, "all wait", func() bool { return len(linesIn(t, ran)) == 104 })
	node := otherNode(c, app)
	lost := slices.DeleteFunc(u.awaitRunning(app, 4), func(i client.Instance) bool { return i.Node != node.Address })
	if len(lost) == 0 {
		t.Fatalf("node hints did not spread the workers: %+v", u.ps(app))
	}
	must(t, c.Kill(node.Daemon))
	must(t, c.KillContainers(node.Daemon))
	u.write("shared/open", "")
	u.ok("wait", app) // with no retries to spend
	for task, times := range linesIn(t, ran) {
		wasCut := slices.ContainsFunc(lost, func(i client.Instance) bool { return fmt.Sprint(*i.Task) == task })
		equal(t, "runs of task "+task, times, map[bool]int{true: 2, false: 1}[wasCut])
	}
	must(t, c.Restart(t.Context(), node.Daemon))
}

func TestTasksAndHistoriesThroughOutages(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 2})
	t.Run("HDFS is down and the master dies", func(t *testing.T) { testTasksThroughAnOutageOfHDFS(t, c) })
	t.Run("the ResourceManager forgets everything", func(t *testing.T) { testForgottenRuns(t, c) })
	t.Run("a node dies", func(t *testing.T) { testTasksOnALostNode(t, c) })
}
