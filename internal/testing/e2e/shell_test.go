package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/yarnctl/yarnctl/client"
)

var shellScenarios = scenarios{
	"piped input":     testPipedShell,
	"a lost terminal": testShellEndsWithItsTerminal,
}

func TestLocalShell(t *testing.T) { shellScenarios.run(t, localUser) }

// submittedBy returns the application that a command has announced.
func (u *user) submittedBy(stderr string) string {
	u.t.Helper()
	_, said, found := strings.Cut(stderr, "submitted ")
	if !found {
		u.t.Fatalf("nothing was submitted:\n%s", stderr)
	}
	return u.own(strings.TrimRight(strings.Fields(said)[0], ","))
}

func testPipedShell(t *testing.T, u *user) {
	u = u.inFolder("project")
	u.write("greeting", "from the project\n")
	r := u.unstarted("shell", "--memory", "256", "--output", "made").startWith(strings.NewReader("cat greeting | tee made\nexit 7\n")).wait()
	if r.code != 7 || r.stdout != "from the project\n" {
		t.Error(r)
	}
	app := u.submittedBy(r.stderr)
	equal(t, "the outcome", u.status(app).FinalStatus, client.Failed)
	contains(t, u.ok("outputs", app), "made")

	r = u.exits(0, "shell", "--memory", "256", "--", "cat", "greeting")
	equal(t, "a command's output", r.stdout, "from the project\n")
	equal(t, "its outcome", u.status(u.submittedBy(r.stderr)).FinalStatus, client.Succeeded)
}

func testShellEndsWithItsTerminal(t *testing.T, u *user) {
	u = u.inFolder("project")
	p := u.onTerminal(24, "shell", "--memory", "256", "--", "bash", "-c", "test -t 0 && stty size; sleep 999")
	eventually(t, "it has a terminal", func() bool { return strings.Contains(p.stdout.String(), "24 200") })
	app := u.submittedBy(p.stdout.String())
	must(t, p.cmd.Process.Signal(syscall.SIGHUP))
	p.wait()
	equal(t, "the outcome", u.status(app).FinalStatus, client.Killed)
}

func TestLocalNotebookNeedsJupyter(t *testing.T) {
	u := localUser(t).inFolder("project")
	contains(t, u.exits(2, "notebook").stderr, "none is active")
	u.prepare("python3 -m venv --without-pip .venv")
	r := u.exits(2, "notebook")
	contains(t, r.stderr, "lacks JupyterLab", "pip install jupyterlab")
	lacks(t, r.stderr, "submitted")
}

func TestLocalShellFailsIfItsOutputsAreLost(t *testing.T) {
	u := localUser(t)
	u.write(".local/state/yarnctl/local/outputs", "a file in the way")
	contains(t, u.inFolder("project").exits(1, "shell", "--env", "YARNCTL_OUTPUT_RETRY_SECONDS=0", "--output", "made", "--", "touch", "made").stderr, "could not save its outputs")
}
