package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/journal"
)

func (u *user) events(app string) client.Events {
	u.t.Helper()
	return decode[client.Events](u.t, u.ok("events", app, "--json"))
}

// saved returns what a command writes with -o.
func (u *user) saved(command, app, name string) string {
	u.t.Helper()
	u.ok(command, app, "-o", name)
	contains(u.t, u.prepare(`stat -c %a "$1"`, name), "600") // as private as the history
	return u.read(name)
}

func (u *user) samples(app string) client.Usage {
	u.t.Helper()
	return decode[client.Usage](u.t, u.saved("usage", app, "usage.json"))
}

// lives spells out each instance's events, and under "" the application's.
func lives(events client.Events) map[string]string {
	kinds := map[string]string{}
	for _, e := range events {
		kinds[e.Instance] = strings.TrimSpace(strings.Join([]string{kinds[e.Instance], e.Kind, e.Cause}, " "))
	}
	return kinds
}

// ui starts yarnctl ui, and returns the page's address.
func (u *user) ui(app ...string) string {
	u.t.Helper()
	p := u.start(append([]string{"ui"}, app...)...)
	u.t.Cleanup(func() {
		_ = p.cmd.Process.Signal(os.Interrupt)
		if r := p.wait(); r.code != 130 {
			u.t.Errorf("yarnctl ui: %v", r)
		}
	})
	eventually(u.t, "ui prints its address", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	return strings.TrimSpace(p.stdout.String())
}

// hungry holds 64 MB for a moment, which no periodic sample need see, and works a little.
const hungry = `head -c 64000000 /dev/zero | tail -c 64000000 >/dev/null; for ((n = 0; n < 50000; n++)); do :; done`

func TestLocalHistoryAndPage(t *testing.T) {
	u := localUser(t)
	app := u.running(u.spec(`
name: "=HYPERLINK(1)"
services:
  job:
    max_restarts: 1
    resources: {memory: 4 GiB, vcores: 1}
    env: {PASSWORD: hunter2}
    script: |
      test $YARNCTL_RESTARTS = 1 || { %s; exit 3; }
      yarnctl link current "My board" %s/board/
      echo linked
      until test -e %s/end; do sleep 0.1; done
`, hungry, dashboard(t), u.dir))
	u.awaitLog(app, "linked")
	u.awaitRunning(app, 1)
	if got := lives(u.events(app)); got["job_0"] != "requested granted localized started ended exit" || got["job_1"] != "started" {
		t.Errorf("while it runs: %q", got)
	}

	address := u.ui(app)
	eventually(t, "the running instance has metrics", func() bool { return strings.Contains(browse(t, address+"metrics"), `id="job_1"`) })
	state := browse(t, address+"state.json")
	contains(t, state, `"href":"pages/my-board/"`, `"status":"RUNNING"`)
	lacks(t, state, "hunter2")
	contains(t, browse(t, address+"pages/my-board/x"), "the dashboard at /board/x")
	eventually(t, "the page has the logs, or says why not", func() bool {
		return strings.Contains(browse(t, address+"logs?target=job_1"), `{"instance":"job_1","text":"linked",`) &&
			strings.Contains(browse(t, address+"logs?target=nobody"), "no service or instance")
	})
	host, token, _ := strings.Cut(strings.TrimPrefix(address, "http://"), "/")
	contains(t, browse(t, "http://"+host+"/state.json"), "403 Forbidden")
	conn, err := net.Dial("tcp", host)
	must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET /%spages/my-board/ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", token)
	reader := bufio.NewReader(conn)
	if line, err := reader.ReadString('\n'); !strings.Contains(line, " 101 ") {
		t.Fatalf("asking for a WebSocket: %q, %v", line, err)
	}
	for line := ""; line != "hello\n"; {
		line, err = reader.ReadString('\n')
		if err != nil {
			t.Fatal(err)
		}
	}

	contains(t, u.exits(2, "link", app, "x", "file:///etc/passwd").stderr, "must begin with http://")
	u.ok("link", app, "My board", "--remove")
	contains(t, u.exits(2, "link", app, "My board", "--remove").stderr, "there is no link")
	contains(t, browse(t, address+"pages/my-board/"), "404 Not Found")

	u.write("end", "")
	u.ok("wait", app)
	if got := lives(u.events(app)); got["job_1"] != "started ended" || got[""] != "submitted master_started finished" {
		t.Errorf("afterwards: %q", got)
	}
	if first := u.samples(app).ByInstance()[0]; first.Instance != "job_0" || first.PeakMemoryBytes < 64e6 || first.PeakMemoryBytes > 200e6 || first.CPUSeconds < 0.02 {
		t.Errorf("the hungry instance: %+v", first)
	}
	contains(t, u.ok("usage", app), "job_1", "job: asked 4 GiB, peak ", "would do")
	contains(t, u.ok("events", app), "FAILED: exit code 3")
	contains(t, u.saved("events", app, "events.csv"), ",'=HYPERLINK(1)\n")
	contains(t, u.saved("usage", app, "usage.arrow")[:6], "ARROW1")
	contains(t, u.exits(2, "events", app, "-o", "events.parquet").stderr, "must end in .arrow, .csv or .json")
	eventually(t, "the open page sees the end", func() bool {
		return strings.Contains(browse(t, address+"state.json"), `"status":"SUCCEEDED","ended":true`)
	})
	contains(t, browse(t, u.ui(app)+"logs/download"), "[job_1] linked\n")
}

func TestKilledApplicationKeepsForgottenInstances(t *testing.T) {
	u := localUser(t)
	app := u.submit(u.spec(`
services:
  never: {instances: 0, resources: {memory: 128, vcores: 1}, script: "true"}
  held: {instances: 0, depends: [never], resources: {memory: 128, vcores: 1}, script: "true"}
  idle: {resources: {memory: 128, vcores: 1}, script: sleep 1000}
`))
	const rounds, each = 5, 500
	for range rounds {
		u.ok("scale", app, "held", fmt.Sprint(each))
		u.ok("scale", app, "held", "0")
	}
	check := func() {
		t.Helper()
		got := lives(u.events(app))
		for n := range rounds * each {
			if life := got[fmt.Sprint("held_", n)]; life != "ended stopped" {
				t.Fatalf("held_%d has the events %q", n, life)
			}
		}
	}
	check()
	if len(u.ps(app)) >= rounds*each {
		t.Fatal("no instance has been forgotten")
	}
	dir := appdir.Dir{FS: appdir.Disk(), Root: filepath.Join(u.dir, ".local/state/yarnctl/local"), ID: app}
	eventually(t, "a sample is in the journal", func() bool {
		state, _ := journal.Load(t.Context(), dir.FS, dir.Journal())
		return len(state.GetUsage()) > 0
	})
	u.ok("kill", app)
	check()
	if !slices.ContainsFunc(u.samples(app), func(s client.Sample) bool { return s.Instance == "idle_0" && s.MemoryBytes > 0 }) {
		t.Errorf("samples %+v", u.samples(app))
	}
}
