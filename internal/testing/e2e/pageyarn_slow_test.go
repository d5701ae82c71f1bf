//go:build cluster && slow

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func TestPageInChromiumOnYARN(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Nodes: 2})
	for name, test := range pageTests {
		t.Run("behind the proxy/"+name, func(t *testing.T) {
			test(t, viewing{user: clusterUser(t, c), browser: newBrowser(t), proxied: true})
		})
	}
	for name, test := range logPaneTests {
		t.Run("through ui/"+name, func(t *testing.T) { test(t, viewing{user: clusterUser(t, c), browser: newBrowser(t)}) })
	}
	t.Run("through ui/tasks and stages", func(t *testing.T) {
		testTasksAndStagesOnThePage(t, viewing{user: clusterUser(t, c), browser: newBrowser(t)})
	})
	t.Run("from start to end", func(t *testing.T) { testPageFromStartToEnd(t, clusterUser(t, c)) })
	t.Run("across a replaced master", func(t *testing.T) { testPageAcrossAReplacedMaster(t, c) })
}

func testPageAcrossAReplacedMaster(t *testing.T, c *testcluster.Cluster) {
	own := viewing{user: clusterUser(t, c), browser: newBrowser(t)}
	proxied := viewing{user: own.user, browser: own.newTab(), proxied: true}
	app := own.launchServices(fmt.Sprintf("w: {%s}, fit: {%s, instances: 1, tasks: 5}",
		own.runs(`seq 100; printf '\rbar 1'; after more; printf '\rbar 2\n'; seq 101 200; sleep 1000`), own.runs(`((YARNCTL_TASK < 2)) || after more`)))
	for _, v := range []viewing{own, proxied} {
		v.show(app)
		v.awaitCells("running 1,waiting 2,succeeded 2")
		v.eval(`document.querySelector("footer a").focus(), getSelection().selectAllChildren(document.querySelector("#name"))`)
	}
	own.awaitText("#drafts", "bar 1")
	// The gap between two masters can be shorter than that between two refreshes, so the first hangs before it dies.
	master := findMaster(c, app)
	if master == 0 {
		t.Fatal("there is no master")
	}
	must(t, syscall.Kill(master, syscall.SIGSTOP))
	for _, v := range []viewing{own, proxied} {
		v.awaitText("#trouble", "This page is not up to date: it is from ")
	}
	killMaster(t, c, app)
	own.write("more", "")
	for _, v := range []viewing{own, proxied} {
		v.awaitText("#summary", "attempt 2")
		v.awaitText("#timeline", "new master")
		v.awaitCells("succeeded 5")
		v.await(`document.querySelector("#trouble").hidden`)
		v.want(`document.activeElement.textContent + ", " + getSelection()`, "Prometheus metrics, viewed")
	}
	own.awaitText("#lines", "[w_0] 200")
	var want []string
	for n := 1; n <= 200; n++ {
		want = append(want, fmt.Sprint("[w_0] ", n))
	}
	if got := own.text("#written > div, #drafts > div"); got != strings.Join(slices.Insert(want, 100, "[w_0] bar 2"), ",") {
		t.Errorf("the lines are %s", got)
	}
}

func testPageFromStartToEnd(t *testing.T, u *user) {
	b := newBrowser(t)
	app := u.running(u.spec(`
name: "name %s"
acls: {enable: true, ui_users: [dr.who]} # as which the ResourceManager takes a browser
services:
  worker:
    max_restarts: 1
    resources: {memory: 256, vcores: 1}
    script: |
      echo "$YARNCTL_INSTANCE says %[1]s"
      test $YARNCTL_RESTARTS = 1 || exit 3
      yarnctl link current "link %[1]s" %s
      yarnctl progress current 0.4
      until test -e %s/more; do sleep 0.1; done
      echo "later %[1]s"
      until test -e %[3]s/end; do sleep 0.1; done
      exit 4
`, markup, dashboard(t), u.dir))
	checkRunning := func(address string) {
		t.Helper()
		b.open(address)
		b.awaitText("#name", "name "+markup)
		b.awaitText("#links a", "link "+markup)
		b.awaitText("#progress", "40%")
		b.awaitText("#services", "1 of 1 allowed")
		b.awaitText("#timeline :has(> rect.failed)", "exit code 3")
		b.awaitText("#timeline :has(> rect.running)", "worker_1")
		b.awaitText("#usage h3", "asked 256 MiB, peak ")
		if drawn := b.eval(`[...document.querySelectorAll("path.peak")].filter(p => p.getBBox().width > 0).length`); drawn != "2" {
			t.Errorf("%s plots are drawn", drawn)
		}
		contains(t, browse(t, b.eval(`document.querySelector("#links a").href`)), "the dashboard at /")
	}

	proxied := strings.TrimSuffix(u.status(app).TrackingURL, "/")
	checkRunning(proxied)
	lacks(t, b.eval("document.body.innerText"), "says", "Logs")
	b.checkHarmless(proxied)

	address := u.ui(app)
	checkRunning(address)
	b.awaitText("#lines", "[worker_0] worker_0 says "+markup)
	b.eval(`document.querySelector("#instances a[href$=worker_1]").click()`)
	u.write("more", "")
	b.awaitText("#lines", "later "+markup)
	eventually(t, "only the chosen log shows", func() bool { return !strings.Contains(b.eval("lines.textContent"), "worker_0") })
	b.checkHarmless(address)

	b.open(proxied)
	b.awaitText("footer", "For logs and outputs, run")
	u.write("end", "")
	u.failure(app)
	b.awaitText("#trouble", "yarnctl ui "+app)

	address = u.ui(app)
	b.open(address)
	b.awaitText("h1", "FAILED")
	b.awaitText("#verdict", "says "+markup)
	b.awaitText("#usage h3", "asked 256 MiB, peak ")
	b.awaitText("#lines", "worker_0 says "+markup)
	b.click("#services a")
	b.awaitText("#lines", "later "+markup)
	b.checkHarmless(address)
}
