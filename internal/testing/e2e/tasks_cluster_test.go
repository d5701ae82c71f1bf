//go:build cluster

package e2e

import (
	"fmt"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func TestTasks(t *testing.T) {
	taskScenarios.run(t, simpleUser)
	t.Run("under Kerberos", func(t *testing.T) { testSweepRetriesAndGathers(t, kerberosUser(t)) })
}

// countedTasks note each run in the file ran. Those from the hundredth on wait for the file open.
func countedTasks(u *user, count int) (path, ran string) {
	shared := u.sharedFolder()
	script := fmt.Sprintf(`echo $YARNCTL_TASK >> %s/ran; while [ $YARNCTL_TASK -ge 100 -a ! -e %[1]s/open ]; do sleep 0.1; done`, shared)
	return u.oneWorker(fmt.Sprintf("instances: 4, tasks: %d", count), script), shared + "/ran"
}

func wantEachRanOnce(t *testing.T, u *user, app, ran string, count int) {
	t.Helper()
	runs := linesIn(t, ran)
	tasks := u.tasks(app)
	equal(t, "tasks", len(tasks), count)
	for _, task := range tasks {
		if times := runs[fmt.Sprint(task.Index)]; times != 1 || task.Tries != 1 || task.State != "SUCCEEDED" {
			t.Errorf("%+v ran %d times", task, times)
		}
	}
}

func TestTasksRunOnceThroughALostMaster(t *testing.T) {
	c := testcluster.Simple(t)
	u := clusterUser(t, c)
	path, ran := countedTasks(u, 400)
	app := u.submit(path)
	awaitKnownToYARN(t, c, u.awaitRunning(app, 4))
	u.write("shared/open", "")
	eventually(t, "they are in full flow", func() bool { return len(linesIn(t, ran)) > 110 })
	killMaster(t, c, app)
	u.ok("wait", app)
	equal(t, "the attempt", u.status(app).Attempt, 2)
	wantEachRanOnce(t, u, app, ran, 400)
}

func TestOutputsOutliveAPrune(t *testing.T) {
	s := newStaging(simpleUser(t))
	app, _ := s.runToEnd(0, "run", s.oneWorker("tasks: 2, outputs: [out]", "echo kept > out"), s.flag())
	root := []string{"--staging-dir", s.root}
	eventually(t, "its history is pruned", func() bool {
		s.ok(append(root, "cache", "prune", "--older-than", "0")...)
		return s.run("spec", app).code != 0
	})
	s.ok("outputs", app, "-o", "home")
	equal(t, "an output", s.read("home/w/1/out"), "kept\n")
	contains(t, s.ok(append(root, "cache", "prune", "--outputs", app)...), "Removed the outputs of "+app)
	equal(t, "outputs", s.ok("outputs", app, "--json"), "[]\n")
}
