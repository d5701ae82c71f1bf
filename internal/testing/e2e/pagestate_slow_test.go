//go:build cluster && slow

package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/yarnctl/yarnctl/client"
)

// markup would run, or show as an element, if the page took it for HTML.
const markup = `<img src=x onerror=window.ran=1><marquee>`

// pageTests hold both through yarnctl ui and behind YARN's proxy, where the page has no logs.
var pageTests = map[string]func(*testing.T, viewing){
	"ten tabs":           testTenTabsStayLive,
	"sixty ranks":        testPageOfSixtyRanks,
	"small things":       testSmallThingsOnThePage,
	"tasks and stages":   testTasksAndStagesOnThePage,
	"ten thousand tasks": testTenThousandTasksOnThePage,
	"an update":          testAnUpdateOnThePage,
	"secrets":            testSecretsStayOffThePage,
}

func TestPageInChromium(t *testing.T) {
	for _, tests := range []map[string]func(*testing.T, viewing){pageTests, logPaneTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(t, viewing{user: localUser(t), browser: newBrowser(t)}) })
		}
	}
}

// viewing is a user with a browser.
type viewing struct {
	*user
	*browser
	proxied bool
}

// launch submits a service w with more fields. Its script can wait, by "after NAME", for the user to write that file.
func (v viewing) launch(fields, script string) string {
	v.user.t.Helper()
	return v.launchServices(fmt.Sprintf("w: {%s, %s}", v.runs(script), fields))
}

// runs returns the fields of a small service with that script.
func (v viewing) runs(script string) string {
	script = fmt.Sprintf("after() { until [[ -e %s/$1 ]]; do sleep 0.1; done; }\n%s", v.dir, script)
	return fmt.Sprintf("resources: {memory: 128, vcores: 1}, script: %q", script)
}

func (v viewing) launchServices(services string) string {
	v.user.t.Helper()
	return v.running(v.viewedSpec(services))
}

func (v viewing) viewedSpec(services string) string {
	v.user.t.Helper()
	// The ResourceManager takes a browser for dr.who.
	return v.spec("{name: viewed, acls: {enable: true, ui_users: [dr.who]}, services: {%s}}", services)
}

// show opens an application's page, and returns its address.
func (v viewing) show(app string) (address string) {
	v.user.t.Helper()
	if v.proxied {
		address = v.status(app).TrackingURL
	} else {
		address = v.ui(app)
	}
	v.open(address)
	v.awaitText("#summary", app)
	return address
}

// awaitRefresh waits until the page has drawn a new state.
func (v viewing) awaitRefresh(app, percent string) {
	v.user.t.Helper()
	v.ok("progress", app, "0."+percent)
	v.awaitText("#progress", percent+"%")
}

func testTenTabsStayLive(t *testing.T, v viewing) {
	app := v.launch("", "echo first; after more; echo second; sleep 1000")
	address := v.show(app)
	tabs := []*browser{v.browser}
	for len(tabs) < 10 {
		tab := v.newTab()
		tab.open(address)
		tab.awaitText("h1", "RUNNING")
		tabs = append(tabs, tab)
	}
	v.ok("progress", app, "0.5")
	v.write("more", "")
	for _, tab := range tabs {
		tab.awaitText("#progress", "50%")
		if !v.proxied {
			tab.awaitText("#lines", "[w_0] first[w_0] second")
		}
		tab.await(`document.visibilityState === "visible" && trouble.hidden`)
	}
}

func TestPageInChromiumSaysWhenItIsOutOfDate(t *testing.T) {
	v := viewing{user: localUser(t), browser: newBrowser(t)}
	server := v.start("ui", v.launch("", "sleep 1000"))
	t.Cleanup(func() { _ = server.cmd.Process.Kill() })
	eventually(t, "ui prints its address", func() bool { return strings.HasSuffix(server.stdout.String(), "\n") })
	v.open(strings.TrimSpace(server.stdout.String()))
	v.awaitText("h1", "RUNNING")
	must(t, server.cmd.Process.Signal(syscall.SIGSTOP))
	v.awaitText("#trouble", "This page is not up to date: it is from ")
	must(t, server.cmd.Process.Signal(syscall.SIGCONT))
	v.await("trouble.hidden")
	must(t, server.cmd.Process.Signal(os.Interrupt))
	server.wait()
	v.awaitText("#trouble", "yarnctl ui does not answer; start it again.")
	v.awaitText("#log-status", "These logs are not up to date")
}

func testPageOfSixtyRanks(t *testing.T, v viewing) {
	app := v.launch("instances: 60, max_restarts: 1",
		`echo "I am $YARNCTL_INSTANCE"; if [[ $YARNCTL_INSTANCE == w_59 ]]; then after fail; echo broken; exit 3; fi; sleep 1000`)
	v.awaitRunning(app, 60)
	address := v.show(app)
	v.awaitText("#services", "60 of 60")

	var stops []string
	for v.eval("document.activeElement.id") != "filter" && len(stops) < 10 {
		v.press("Tab")
		stops = append(stops, v.eval(`document.activeElement.closest("[id]")?.id`))
	}
	if want := map[bool]string{false: "services timeline filter", true: "filter"}[v.proxied]; strings.Join(stops, " ") != want {
		t.Errorf("Tab stops at %q, want %s", stops, want)
	}

	// The focus and the selection stay through refreshes, even when the failed row passes theirs on its way up.
	v.eval(`window.row = document.querySelectorAll("#instances tbody tr")[7]; row.querySelector("a")?.focus()
		window.focused = document.activeElement; getSelection().selectAllChildren(row.cells[0])`)
	v.awaitRefresh(app, "25")
	v.write("fail", "")
	v.awaitText("#failures", "1 instance failedw_59 on ")
	v.awaitText("#failures", "exit code 3")
	v.want(`[row.isConnected, focused === document.activeElement, getSelection()].join()`, "true,true,w_7")
	v.want(`document.querySelector("#instances tbody td").textContent`, "w_59")
	if v.proxied {
		return
	}

	v.open(address)
	v.awaitText("#lines", "I am w_59broken")
	v.eval(`document.querySelector("#timeline svg").focus()`)
	v.press("ArrowDown")
	v.press("ArrowDown")
	v.awaitRefresh(app, "35")
	v.press("Enter")
	v.awaitText("#lines", "I am w_1")
	v.click("#failures a")
	v.awaitText("#lines", "I am w_59broken")
}

// leastContrast is that of the worst pill, for every state that there is.
const leastContrast = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d");
	const luminance = (...layers) => {
		for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(n => n / 255).map(n => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const pill = document.querySelector("h1 .pill");
	return Math.min(...["accepted", "waiting", "localizing", "running", "succeeded", "failed", "killed"].map(state => {
		pill.className = "pill " + state;
		const style = getComputedStyle(pill);
		const ratio = luminance(style.color) / luminance(getComputedStyle(document.body).backgroundColor, style.backgroundColor);
		return Math.max(ratio, 1 / ratio);
	}));
})()`

// fitsTheScreen says that nothing is cut off at the side.
const fitsTheScreen = `[document.documentElement, ...document.querySelectorAll(".scroll")].every(e => e.scrollWidth <= e.clientWidth)`

func testSmallThingsOnThePage(t *testing.T, v viewing) {
	app := v.launch("instances: 2, max_restarts: 4, restart: {window: 1h}", `[[ $YARNCTL_INSTANCE != w_0 ]] || exit 3; sleep 1000`)
	v.awaitRunning(app, 2)
	v.ok("kill", app, "w_1")
	v.ok("progress", app, "0.996")
	v.show(app)
	v.awaitText("#progress", "99%")
	contains(t, v.ok("status", app), " 99%")
	v.awaitText("#instances .pill", string(client.InstanceKilled))
	v.want(`document.querySelector(".key.killed").textContent`, "killed")

	for _, scheme := range []string{"dark", "light"} {
		v.call("Emulation.setEmulatedMedia", map[string]any{"features": []map[string]string{{"name": "prefers-color-scheme", "value": scheme}}})
		if least := decode[float64](t, v.eval(leastContrast)); least < 4.5 {
			t.Errorf("in the %s scheme a pill has a contrast of %.2f", scheme, least)
		}
	}

	v.resize(360, 740)
	v.awaitText("#services", "1 of 4 allowed in one window, 1 in all")
	v.await(fitsTheScreen)

	v.typeIn("#filter", "nobody")
	v.awaitText("#instances", "No instance matches the filter.")
}

func TestPageInChromiumListsRecentRuns(t *testing.T) {
	v := viewing{user: localUser(t), browser: newBrowser(t)}
	address := v.ui()
	v.open(address)
	v.awaitText("#runs", "You have no runs here yet")
	v.exits(1, "run", v.oneWorker("", "echo last words; exit 3"), "--set", "name=first "+markup)
	v.launch("", "sleep 1000")
	v.awaitText("#runs tbody tr:first-child", "viewedRUNNING")
	v.awaitText("#runs tbody tr:last-child", "first "+markup+"FAILED")
	v.resize(360, 740)
	v.await(fitsTheScreen)
	v.typeIn("#filter", "failed")
	v.click("#runs a")
	v.awaitText("#lines", "last words")
	v.click("#up")
	v.awaitText("#runs", "viewed")
	v.checkHarmless(address)
}
