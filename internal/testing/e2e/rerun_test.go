package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/yarnctl/yarnctl/client"
)

var rerunScenarios = scenarios{
	"only what failed":          testRerunFailed,
	"what ran can be submitted": testSpecOfARun,
	"finding runs":              testFindingRuns,
	"a run id":                  testRunID,
	"secrets":                   func(t *testing.T, u *user) { testSecrets(t, u) },
	"a lost terminal":           testLostTerminal,
}

func TestLocalReruns(t *testing.T) { rerunScenarios.run(t, localUser) }

func testRerunFailed(t *testing.T, u *user) {
	shared := u.sharedFolder()
	first, _ := u.runToEnd(1, "run", u.spec(`
services:
  prepare: {resources: {memory: 128, vcores: 1}, outputs: [out], script: echo prepare | tee -a %s/ran > out}
  fit:
    after: [prepare]
    instances: 3
    tasks: 40
    resources: {memory: 128, vcores: 1}
    outputs: [out]
    script: echo $YARNCTL_TASK | tee -a %[1]s/ran > out; [ $YARNCTL_TASK != 17 -o -e %[1]s/mended ]
  report:
    after: [fit]
    resources: {memory: 128, vcores: 1}
    script: yarnctl outputs current -o in && echo "gathered $(cat in/*/*/out | sort -u | wc -l)"
`, shared))
	u.write("shared/mended", "")
	second, r := u.runToEnd(0, "rerun", first, "--failed", "-o", "home")
	contains(t, r.stderr, "gathered 41")
	ran := linesIn(t, shared+"/ran")
	equal(t, "runs of prepare", ran["prepare"], 1)
	for task := range 40 {
		want := map[bool]int{true: 2, false: 1}[task == 17]
		equal(t, fmt.Sprint("runs of task ", task), ran[fmt.Sprint(task)], want)
		equal(t, "its output", u.read(fmt.Sprintf("home/fit/%d/out", task)), fmt.Sprintln(task))
	}
	contains(t, u.exits(2, "rerun", second, "--failed").stderr, "nothing in "+second+" failed")
}

func testSpecOfARun(t *testing.T, u *user) {
	u = u.inFolder("project").with("PATH=" + os.Getenv("PATH"))
	u.write("rows.csv", "word\nno\n")
	u.write("spec.yaml", `
workdir: .
services:
  w:
    tasks: rows.csv
    resources: {memory: 128, vcores: 1}
    outputs: ["*.txt"]
    env: {A: "007", B: "no", C: "x: y", D: "", E: "1e3", F: "~", G: "2020-01-01"}
    script: |
      echo "<$A><$B><$C><$D><$E><$F><$G>"
        echo "$YARNCTL_PARAM_WORD" | tee out.txt
`)
	commit := u.prepare(`git init -q; git add .; git -c user.name=a -c user.email=a@localhost commit -qm one; git rev-parse HEAD`)
	app, _ := u.runToEnd(0, "run", "spec.yaml")
	text := u.ok("spec", app)
	contains(t, text, strings.TrimSpace(commit)+", with no changes", "- '*.txt'")
	contains(t, u.ok("spec", app, "--files"), u.dir)

	again, r := u.runToEnd(0, "run", u.write("again.yaml", text))
	contains(t, r.stderr, "<007><no><x: y><><1e3><~><2020-01-01>")
	contains(t, u.ok("spec", again), "with changes that were not committed")
	equal(t, "the spec of a spec", u.ok("spec", again, "--json"), u.ok("spec", app, "--json"))
}

func testFindingRuns(t *testing.T, u *user) {
	tag := strings.ToLower(rand.Text())
	runs := map[string]string{}
	for state, code := range map[string]int{"succeeded": 0, "failed": 1} {
		runs[state], _ = u.runToEnd(code, "run", u.oneWorker("", fmt.Sprint("exit ", code)), "--set", "tags=["+tag+"]")
	}
	listed := func(flags ...string) (found []string) {
		for _, r := range decode[[]client.Report](t, u.ok(append([]string{"ls", "--json", "--tag", tag}, flags...)...)) {
			found = append(found, r.ID)
		}
		return found
	}
	for state, app := range runs {
		if found := listed("--state", state, "--since", "1h"); !slices.Equal(found, []string{app}) {
			t.Errorf("%s: %q", state, found)
		}
	}
	equal(t, "runs with the tag", len(listed()), 2)
	equal(t, "runs from the future", len(listed("--since", "2999-01-01")), 0)
}

func testRunID(t *testing.T, u *user) {
	shared, id := u.sharedFolder(), "nightly/2026 "+rand.Text()
	path := u.oneWorker("", fmt.Sprintf(`echo ran >> %s/ran; until test -e %[1]s/open; do sleep 0.1; done; test -e %[1]s/mended`, shared))
	app := u.submit(path, "--run-id", id)
	equal(t, "a second submission", u.submit(path, "--run-id", id), app)
	contains(t, u.exits(2, "submit", path, "--run-id", id, "--set", "services.w.env.A=1").stderr, "different spec", app)
	contains(t, u.exits(2, "submit", path, "--run-id", "").stderr, "empty")

	onlooker := u.start("run", path, "--run-id", id)
	eventually(t, "it has attached", func() bool { return strings.Contains(onlooker.stderr.String(), "going already") })
	must(t, onlooker.cmd.Process.Signal(syscall.SIGINT))
	equal(t, "an interrupted onlooker's exit code", onlooker.wait().code, 130)

	u.write("shared/open", "")
	u.failure(app)
	u.write("shared/mended", "")
	second, _ := u.runToEnd(0, "run", path, "--run-id", id)
	third, _ := u.runToEnd(0, "run", path, "--run-id", id)
	if second == app || third != second || linesIn(t, shared+"/ran")["ran"] != 2 {
		t.Errorf("%s, %s and %s ran %v", app, second, third, linesIn(t, shared+"/ran"))
	}
}

// testSecrets returns a failed application that has printed the secret.
func testSecrets(t *testing.T, u *user) (app, secret string) {
	secret = "key-" + rand.Text()
	shared := u.sharedFolder()
	path := u.oneWorker("secrets: [API_KEY], max_restarts: 0", fmt.Sprintf(
		`printf %%s "$API_KEY" | cksum >> %s/seen; printf %%s "${API_KEY:0:9}"; sleep 0.2; echo "${API_KEY:9} in two pieces"; echo "Error: bad $API_KEY" >&2; exit 1`, shared))
	contains(t, u.exits(2, "run", path).stderr, "API_KEY")
	app, r := u.with("API_KEY="+secret).runToEnd(1, "run", path)
	contains(t, r.stderr, "*** in two pieces", "Error: bad ***")
	lacks(t, r.stdout+r.stderr, secret)
	for _, look := range [][]string{{"status"}, {"ps"}, {"events"}, {"spec"}, {"logs", "--all-files"}, {"logs", "--master"}} {
		r := u.exits(0, append(look, app)...)
		lacks(t, r.stdout+r.stderr, secret)
	}
	contains(t, u.exits(2, "rerun", app).stderr, "API_KEY")
	u.with("API_KEY=the-next-key").runToEnd(1, "rerun", app)
	equal(t, "what the scripts saw", u.read("shared/seen"), u.prepare(`printf %s "$1" | cksum; printf the-next-key | cksum`, secret))
	return app, secret
}

func testLostTerminal(t *testing.T, u *user) {
	p := u.start("run", u.oneWorker("", "echo before; until test -e "+u.sharedFolder()+"/open; do sleep 0.1; done; echo after; exit 3"))
	eventually(t, "it runs", func() bool { return strings.Contains(p.stdout.String(), "before") })
	must(t, p.cmd.Process.Signal(syscall.SIGHUP))
	app := u.submittedBy(p.wait().stderr)
	attached := u.start("wait", app, "--logs")
	eventually(t, "it has attached", func() bool { return strings.Contains(attached.stdout.String(), "before") })
	u.write("shared/open", "")
	r := attached.wait()
	equal(t, "the exit code", r.code, 1)
	contains(t, r.stdout, "after")
	contains(t, r.stderr, "exit code 3")
}

func TestRunsOfAnOldReleaseSayThatTheyKeptNoSpec(t *testing.T) {
	u, _ := userWithOldRuns(t)
	for _, command := range []string{"spec", "rerun"} {
		contains(t, u.exits(2, command, oldFinished).stderr, "kept no spec")
	}
	equal(t, "outputs", u.ok("outputs", oldFinished, "--json"), "[]\n")
}
