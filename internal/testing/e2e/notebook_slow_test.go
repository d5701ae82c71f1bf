//go:build cluster && slow

package e2e

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func (u *user) withJupyter() *user {
	u = u.inFolder("project")
	return u.with("VIRTUAL_ENV=" + u.example("notebook"))
}

// startNotebook returns the command once it has printed its address.
func (u *user) startNotebook(args ...string) (p *process, address string) {
	u.t.Helper()
	p = u.start(append([]string{"notebook"}, args...)...)
	eventually(u.t, "it prints its address", func() bool {
		return strings.HasSuffix(p.stdout.String(), "\n") || strings.Contains(p.stderr.String(), "FAILED")
	})
	if p.stdout.String() == "" {
		u.t.Fatal(p.wait())
	}
	return p, strings.TrimSpace(p.stdout.String())
}

func (b *browser) pressWithControl(key string, code int) {
	const control = 2
	for _, kind := range []string{"rawKeyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", map[string]any{"type": kind, "key": key, "windowsVirtualKeyCode": code, "modifiers": control})
	}
}

func statusOf(t *testing.T, url string) int {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	response.Body.Close()
	return response.StatusCode
}

func TestANotebooksWorkOutlivesItsNode(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 2})
	u := clusterUser(t, c).withJupyter()
	p, address := u.startNotebook("--memory", "1GiB")
	app := u.submittedBy(p.stderr.String())
	contains(t, p.stderr.String(), "not been used for 2h")
	instance := u.awaitRunning(app, 1)[0]
	onNode := "http://" + net.JoinHostPort(instance.Address, strconv.Itoa(instance.Ports["http"]))
	equal(t, "the answer to another user of the node", statusOf(t, onNode+"/api/contents"), http.StatusForbidden)
	_, token, _ := strings.Cut(address, "token=")
	lacks(t, u.ok("logs", app, "--all-files"), token)

	b := newBrowser(t)
	b.open(strings.Replace(address, "/lab?", "/lab/tree/analysis.ipynb?", 1))
	b.awaitText(".jp-StatusBar-Widget", "Idle")
	b.click(".jp-Notebook .cm-content")
	b.pressWithControl("Enter", 13)
	b.awaitText(".jp-OutputArea-output", "123.46")
	b.pressWithControl("s", 83)
	eventually(t, "it is saved in the container", func() bool {
		return u.run("exec", app, "notebook", "--", "grep", "-q", "123.46", "analysis.ipynb").code == 0
	})
	b.close()
	must(t, p.cmd.Process.Kill()) // as when the connection drops
	p.wait()
	eventually(t, "the minute's save has come", func() bool {
		u.run("outputs", app, "-o", "../saved", "--force")
		saved, _ := os.ReadFile(filepath.Join(u.dir, "../saved/notebook/0/analysis.ipynb"))
		return strings.Contains(string(saved), "123.46")
	})
	node := c.Nodes()[slices.IndexFunc(c.Nodes(), func(n testcluster.Node) bool { return n.Address == instance.Node })]
	must(t, c.Kill(node.Daemon))
	must(t, c.KillContainers(node.Daemon))
	u.ok("outputs", app, "-o", "../fetched")
	contains(t, u.read("../fetched/notebook/0/analysis.ipynb"), "123.46")
	u.ok("kill", app)
	u.exits(5, "notebook", app)
	contains(t, u.read("analysis.ipynb"), "123.46")
}

func TestLocalNotebookComesHomeWithoutReplacingAnEdit(t *testing.T) {
	u := localUser(t).withJupyter()
	for _, name := range []string{"there.py", "both.py", "here.py"} {
		u.write(name, "as sent\n")
	}
	first, address := u.startNotebook()
	app := u.submittedBy(first.stderr.String())
	must(t, first.cmd.Process.Signal(syscall.SIGHUP))
	first.wait()
	u.ok("exec", app, "notebook", "--", "bash", "-c", "mkdir sub; echo theirs | tee there.py both.py sub/new.py")
	u.write("both.py", "my edit\n")
	u.write("here.py", "my edit\n")

	second, again := u.startNotebook("project-notebook")
	_, token, _ := strings.Cut(address, "?")
	contains(t, again, token)
	equal(t, "the answer with the token", statusOf(t, strings.Replace(again, "/lab?", "/api/contents?", 1)), http.StatusOK)
	must(t, second.cmd.Process.Signal(syscall.SIGINT))
	if r := second.wait(); r.code != 0 {
		t.Fatal(r)
	}
	u.ok("notebook", app) // which has nothing more to bring
	equal(t, "the project", u.prepare(`grep -r . --include='*.py' --exclude=prices.py | LC_ALL=C sort`),
		"both.notebook-1.py:theirs\nboth.py:my edit\nhere.py:my edit\nsub/new.py:theirs\nthere.py:theirs\n")
	equal(t, "its files", u.prepare(`find . -type f | LC_ALL=C sort | xargs`),
		"./.gitignore ./analysis.ipynb ./both.notebook-1.py ./both.py ./here.py ./prices.py ./requirements.txt ./sub/new.py ./there.py\n")
}

func TestLocalNotebookEndsWhenItIsIdle(t *testing.T) {
	u := localUser(t).withJupyter()
	app := u.submittedBy(u.exits(0, "notebook", "--idle", "3s").stderr)
	equal(t, "the outcome", u.status(app).FinalStatus, client.Succeeded)
	contains(t, u.ok("logs", app), "3 seconds without use")
}
