package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/client"
)

var taskScenarios = scenarios{
	"each fails once and a stage gathers": testSweepRetriesAndGathers,
	"three of forty fail for good":        testThreeOfFortyFail,
	"broken code fails fast":              testBrokenTasksFailFast,
	"the example":                         testSweepExample,
	"the command form":                    testTasksOfACommand,
	"a timeout and max_failed":            testTaskTimeoutAndMaxFailed,
	"scale and giving back":               testScalingTasks,
	"stages":                              testStages,
}

func TestLocalTasks(t *testing.T) { taskScenarios.run(t, localUser) }

func (u *user) tasks(app string, flags ...string) client.Tasks {
	u.t.Helper()
	return decode[client.Tasks](u.t, u.ok(append([]string{"tasks", app, "--json"}, flags...)...))
}

// runToEnd runs a command that submits and follows, and returns the id with the result.
func (u *user) runToEnd(code int, args ...string) (app string, r result) {
	u.t.Helper()
	r = u.exits(code, append([]string{args[0], "--json"}, args[1:]...)...)
	return u.own(decode[client.Status](u.t, r.stdout).ID), r
}

// linesIn counts how often each line is in a file.
func linesIn(t *testing.T, path string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	text, _ := os.ReadFile(path) // there may be none yet
	for line := range strings.Lines(string(text)) {
		counts[strings.TrimSpace(line)]++
	}
	return counts
}

func testSweepRetriesAndGathers(t *testing.T, u *user) {
	u.write("params.csv", "\ufeffMy sweep of today\r\n\r\n Learning rate ;name\r\n007;\"a;b\"\r\n;\r\n0,1;$(id)\r\n3;it's\r\n")
	app, r := u.runToEnd(0, "run", "-o", "home", u.spec(`
services:
  fit:
    instances: 2
    tasks: {from: params.csv, retries: 1}
    resources: {memory: 256, vcores: 1}
    outputs: ["*.txt"]
    script: |
      test ! -e result.txt -a ! -e partial.txt || exit 9
      if mkdir %s/$YARNCTL_TASK 2>/dev/null; then echo half > partial.txt; echo "first try of $YARNCTL_TASK"; exit 1; fi
      echo "$YARNCTL_TASK/$YARNCTL_TASKS $YARNCTL_PARAM_LEARNING_RATE $YARNCTL_PARAM_NAME" | tee result.txt
  report:
    after: [fit]
    resources: {memory: 256, vcores: 1}
    outputs: [all]
    script: yarnctl outputs current fit -o in && cat in/fit/*/* > all
`, u.sharedFolder()))
	equal(t, "what the stage gathered", u.read("home/report/0/all"), "0/3 007 a;b\n1/3 0,1 $(id)\n2/3 3 it's\n")
	contains(t, r.stderr, "fit: 3 of 3 done, 0 failed", "first try of 1")
	for _, task := range u.tasks(app) {
		if task.State != "SUCCEEDED" || task.Tries != 2 || *task.ExitCode != 0 || task.Node == "" || task.EndedAt.Before(task.StartedAt) {
			t.Errorf("%+v", task)
		}
	}
	log := u.ok("logs", app, "--task", "1")
	contains(t, log, "first try of 1", "1/3 0,1 $(id)")
	lacks(t, log, "first try of 0", "first try of 2", "0/3", "2/3")
	u.ok("tasks", app, "-o", "tasks.csv")
	contains(t, u.read("tasks.csv"), "param_Learning rate", `"0,1"`)
	contains(t, u.ok("status", app), "Outputs:", app+"/fit")

	u.write("home/fit/0/result.txt", "my edit")
	contains(t, u.exits(2, "outputs", app, "-o", "home").stderr, "home/fit/0/result.txt", "--force")
	equal(t, "a local edit", u.read("home/fit/0/result.txt"), "my edit")
	u.ok("outputs", app, "fit", "-o", "home", "--force")
	equal(t, "a replaced file", u.read("home/fit/0/result.txt"), "0/3 007 a;b\n")
	contains(t, u.exits(2, "outputs", app, "fti").stderr, "fit, report")
}

func testThreeOfFortyFail(t *testing.T, u *user) {
	path := u.spec(`
services:
  fit:
    instances: 3
    tasks: {count: 40, retries: 1}
    resources: {memory: 256, vcores: 1}
    outputs: [out]
    script: |
      echo "chatter of $YARNCTL_TASK" | tee out
      case $YARNCTL_TASK in 7|19|33) echo "ValueError: bad row" >&2; exit 1;; esac
  report:
    after: {fit: ended}
    resources: {memory: 256, vcores: 1}
    script: yarnctl outputs current fit -o in && echo "gathered $(ls in/fit | wc -l)"
  publish:
    after: [fit]
    resources: {memory: 256, vcores: 1}
    script: echo published
`)
	app, r := u.runToEnd(1, "run", path)
	contains(t, r.stderr, "gathered 37", "3 of 40 failed: 7, 19 and 33, with ValueError: bad row", "rerun "+app+" --failed")
	lacks(t, r.stderr, "chatter of 5", "published")
	equal(t, "failed tasks", len(u.tasks(app, "--failed")), 3)
	if publish := u.status(app).Services["publish"]; publish.Stage != "SKIPPED" || !strings.Contains(publish.Reason, "fit") {
		t.Errorf("%+v", publish)
	}
	equal(t, "outputs with the failures'", len(decode[[]client.Output](t, u.ok("outputs", app, "--failed", "--json"))), 40)
}

func testBrokenTasksFailFast(t *testing.T, u *user) {
	u = u.inFolder("project")
	app, r := u.runToEnd(1, "run", "--tasks", "5000", "--retries", "2", "-n", "4", "--memory", "256", "--", "no-such-program", "{task}")
	contains(t, r.stderr, "no-such-program", "not found")
	tries := 0
	for _, task := range u.tasks(app) {
		tries += task.Tries
	}
	if tries < 10 || tries >= 100 {
		t.Errorf("it took %d tries", tries)
	}
}

func testSweepExample(t *testing.T, u *user) {
	u = u.inExample("sweep")
	contains(t, u.ok("run", "spec.yaml", "-o", "results"), "best of 6: lr 0.5, y = 3.00x + 1.00")
	models, _ := filepath.Glob(u.dir + "/results/fit/*/model.json")
	equal(t, "models", len(models), 6)
	contains(t, u.read("results/report/0/best.json"), `"lr": 0.5`)
}

func testTasksOfACommand(t *testing.T, u *user) {
	u = u.inFolder("project")
	u.write("rows.tsv", "lr\tnote\n0.1\ta  b; $(id) *\n")
	u.write("data", "as sent")
	r := u.exits(0, "run", "--memory", "256", "--tasks", "rows.tsv", "--", "printf", "<%s>", "--lr={lr}", "{note}", "{task}", "{rate}", "{}")
	contains(t, r.stdout, "<--lr=0.1><a  b; $(id) *><0><{rate}><{}>")
	contains(t, r.stderr, "warning: {rate} arrives as it is")

	const spoil = `echo "$(cat data), $(ls | xargs)"; echo spoilt > data; touch left; rm rows.tsv`
	out := u.ok("run", "--memory", "256", "--tasks", "3", "-n", "1", "--", "bash", "-c", spoil)
	equal(t, "tasks that began in a clean folder", strings.Count(out, "as sent, data rows.tsv\n"), 3)

	u.write("twice.csv", "a b,A-B\n1,2\n")
	contains(t, u.exits(2, "run", "--tasks", "twice.csv", "--", "true").stderr, "line 1", "YARNCTL_PARAM_A_B")
	contains(t, u.exits(2, "run", "--tasks", "1000001", "--", "true").stderr, "1000000")
	contains(t, u.exits(2, "run", "--retries", "1", "--", "true").stderr, "--max-restarts")
	contains(t, u.exits(2, "run", "-o", "home", "--", "true").stderr, "--output PATH")
}

func testTaskTimeoutAndMaxFailed(t *testing.T, u *user) {
	app := u.submit(u.oneWorker("instances: 1, stop: {grace: 1s}, tasks: {count: 30, timeout: 2s, max_failed: 1}", `case $YARNCTL_TASK in 1) sleep 999;; 3) exit 7;; esac`))
	contains(t, u.failure(app).Verdict.Message, "max_failed")
	var states []string
	tasks := u.tasks(app)
	for _, task := range append(tasks[:4:4], tasks[29]) {
		states = append(states, task.State)
	}
	equal(t, "states", strings.Join(states, " "), "SUCCEEDED FAILED SUCCEEDED FAILED SKIPPED")
	contains(t, tasks[1].Message, "timeout")
}

func testScalingTasks(t *testing.T, u *user) {
	shared := u.sharedFolder()
	app := u.submit(u.oneWorker("instances: 1, tasks: 6", fmt.Sprintf(
		`echo $YARNCTL_TASK >> %s/began; gate=%[1]s/open; [ $YARNCTL_TASK = 0 ] && gate=%[1]s/last; until test -e $gate; do sleep 0.1; done`, shared)))
	awaitBegun := func(count int) {
		eventually(t, fmt.Sprint(count, " tasks have begun"), func() bool { return len(linesIn(t, shared+"/began")) == count })
	}
	awaitBegun(1)
	u.ok("scale", app, "w", "3")
	awaitBegun(3)
	u.write("shared/open", "")
	awaitBegun(6)
	if left := u.awaitRunning(app, 1)[0]; left.Task == nil || *left.Task != 0 {
		t.Errorf("what is left is %+v", left)
	}
	contains(t, u.ok("status", app), "w: 5 of 6 done, 0 failed, 1 running")
	u.write("shared/last", "")
	u.ok("wait", app)
	for task, count := range linesIn(t, shared+"/began") {
		equal(t, "runs of task "+task, count, 1)
	}
}

func testStages(t *testing.T, u *user) {
	shared := u.sharedFolder()
	app := u.submit(u.spec(`
services:
  first:
    gang: true
    instances: 2
    resources: {memory: 128, vcores: 1}
    script: echo begun; until test -e %s/open; do sleep 0.1; done; touch %[1]s/done$YARNCTL_RANK
  second:
    after: [first]
    resources: {memory: 128, vcores: 1}
    script: test -e %[1]s/done0 -a -e %[1]s/done1
`, shared))
	u.awaitLog(app, "begun")
	equal(t, "the stage", u.status(app).Services["second"].Stage, "WAITING")
	for _, instance := range u.ps(app) {
		if instance.Service == "second" && instance.ContainerID != "" {
			t.Errorf("it holds a container while it waits: %+v", instance)
		}
	}
	u.write("shared/open", "")
	u.ok("wait", app)
	equal(t, "instances that succeeded", len(u.inState(app, client.InstanceSucceeded)), 3)
}

func TestValidateWarnsOfWhatIsSeldomMeant(t *testing.T) {
	u := newUser(t)
	r := u.exits(0, "validate", u.spec(`
services:
  fit: {tasks: 3, resources: {memory: 128, vcores: 1}, script: "true", env: {KEY: "${KEY}"}}
  report: {depends: [fit], resources: {memory: 128, vcores: 1}, script: "true"}
`))
	contains(t, r.stderr, "after: [fit]", "${KEY} arrives as it is", "secrets")
}

func TestLocalTaskProgressIsOneLineOnATerminal(t *testing.T) {
	u := localUser(t)
	p := u.onTerminal(24, "run", u.oneWorker("instances: 1, tasks: 30", `echo noise; [ $YARNCTL_TASK = 20 ] || exit 0; until test -e `+u.dir+`/open; do sleep 0.1; done`))
	eventually(t, "it shows the progress", func() bool {
		return strings.Contains(screenOf(p.stdout.String()), "w: 20 of 30 done, 0 failed, 1 running, about ")
	})
	u.write("open", "")
	equal(t, "the exit code", p.wait().code, 0)
	eventually(t, "it shows the end", func() bool { return strings.Contains(p.stdout.String(), "SUCCEEDED") })
	screen := screenOf(p.stdout.String())
	equal(t, "lines of progress", strings.Count(screen, " of 30 done"), 1)
	lacks(t, screen, "noise")
}
