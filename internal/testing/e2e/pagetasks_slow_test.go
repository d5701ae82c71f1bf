//go:build cluster && slow

package e2e

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"
)

// cellCounts is how many squares the grid has in each state.
const cellCounts = `[...document.querySelectorAll("#tasks-grid path")].map(p => [p.classList[0], p.getAttribute("d").split("M").length - 1])
	.filter(([, n]) => n).map(pair => pair.join(" ")).join()`

func (b *browser) awaitCells(want string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%s === %q", cellCounts, want))
}

func testTasksAndStagesOnThePage(t *testing.T, v viewing) {
	v.write("params.csv", "lr,word\n0.1,a\n0.01,b\n0.001,"+markup+"\n1,d\n")
	app := v.launchServices(fmt.Sprintf(`fit: {%s, instances: 2, tasks: {from: params.csv, retries: 1}, outputs: ["*.html"]}, `+
		`report: {%s, after: {fit: ended}}, publish: {%[2]s, after: [fit, report]}`,
		v.runs(`echo "fitting $YARNCTL_PARAM_LR"
			case $YARNCTL_TASK in
			2) echo "ValueError: not for guests"; exit 3;;
			3) seq 1500; printf '\r10%%'; after half; printf '\r50%%'; after end; printf '\r100%%\n';;
			esac
			echo '<script>window.ran = 1</script>' $YARNCTL_PARAM_WORD > "my model.html"`),
		v.runs("after reported")))
	address := v.show(app)
	v.awaitCells("failed 1,running 1,succeeded 2")
	v.awaitText("#tasks-counts", "1 failed1 running2 succeeded0 waiting")
	v.awaitText(".failed-tasks", "1 of the 4 tasks of fit failedTask 2")
	v.awaitText("#stage-list > li", "fit RUNNING2 of 4 tasks succeeded,report WAITINGwaits for fit,publish WAITINGwaits for fit, report")
	v.want(`[...document.querySelectorAll("#tasks-rows td:first-child")].map(cell => cell.textContent).join()`, "2,3,0,1")
	v.resize(360, 740)
	v.await(fitsTheScreen)
	v.resize(1200, 900)

	if v.proxied {
		v.awaitText("#tasks-rows", "exit code 3")
		lacks(t, v.text("main")+browse(t, address+"tasks.json?service=fit"), "0.001", "not for guests")
		v.want("outputs.checkVisibility()", "false")
		contains(t, browse(t, address+"outputs/all?service=fit"), "404")
	} else {
		checkTaskLogsOnThePage(v)
	}
	v.write("half", "")
	v.write("end", "")
	v.awaitCells("failed 1,succeeded 3")
	v.awaitText("#stage-list > li", "fit FAILED3 of 4 tasks succeeded,report RUNNINGafter fit,publish SKIPPEDfit failed")
	if v.proxied {
		lacks(t, browse(t, address+"state.json"), "not for guests")
		return
	}
	v.awaitText("#lines", "1500100%")
	v.want(lineCount+` + " " + drafts.textContent`, "1502 ")

	v.write("reported", "")
	v.awaitText("#stage-list", "report SUCCEEDED")
	v.awaitText("h1", "FAILED")
	v.awaitText("#outputs-rows tr:last-child", "3my model.html 34 B")
	if got := v.download("#outputs-rows tr:last-child a", "my model.html"); got != "<script>window.ran = 1</script> d\n" {
		t.Errorf("the output has %q", got)
	}
	saved := v.download("#outputs-all", "fit.zip")
	archive := answered(zip.NewReader(strings.NewReader(saved), int64(len(saved))))(t)
	if got := answered(fs.ReadFile(archive, "fit/1/my model.html"))(t); len(archive.File) != 3 || !strings.HasSuffix(string(got), " b\n") {
		t.Errorf("the archive has %d files, one with %q", len(archive.File), got)
	}
	// Opening an output's address, as opposed to clicking its link, does not make a page of it either.
	v.call("Page.navigate", map[string]any{"url": v.eval(`document.querySelector("#outputs-rows a").href`)})
	v.awaitText("h1", "FAILED")
	v.checkHarmless(address)
	for _, query := range []string{"service=../../history&index=0&path=record", "service=fit&index=0&path=../1.1/my+model.html", "service=fit&index=9"} {
		contains(t, browse(t, address+"outputs/file?"+query), "404 Not Found")
	}

	v.open(address)
	v.awaitText("#lines", "fitting 0.001ValueError: not for guestsfitting 0.001ValueError: not for guests")
}

func checkTaskLogsOnThePage(v viewing) {
	v.awaitText(".failed-tasks", "Task 2 lr=0.001 word="+markup+": exit code 3: ValueError: not for guests")
	v.typeIn("#tasks-filter", "lr=0.01")
	v.await(`document.querySelectorAll("#tasks-rows tbody tr").length === 1`)
	v.click("#tasks-rows a")
	v.await(`lines.textContent === "fitting 0.01"`)
	v.typeIn("#tasks-filter", "nothing")
	v.awaitText("#tasks-rows", "No task matches the filter.")

	v.click("#tasks-grid path.running")
	v.awaitText("#tasks-rows", "3RUNNING1d")
	v.click("#tasks-rows a")
	v.awaitText("#drafts", "10%")
	v.awaitText("#log-status", "Earlier lines of fit task 3 are left out")
	v.click("#earlier")
	v.awaitText("#lines", "fitting 1123")
	v.write("half", "")
	v.await(`drafts.textContent === "50%"`)
	contains(v.user.t, v.download("#download", "fit-task-3.log"), "fitting 1\n1\n", "1500\n\r10%\r50%")
}

func testTenThousandTasksOnThePage(t *testing.T, v viewing) {
	app := v.launch("instances: 2, tasks: 10000", `case $YARNCTL_TASK in 7777) exit 3;; 9999) after end;; esac`)
	v.show(app)
	v.eval(`window.longest = 0
		new PerformanceObserver(list => { for (const task of list.getEntries()) longest = Math.max(longest, task.duration) }).observe({type: "longtask"})`)
	v.awaitCells("failed 1,running 1,succeeded 9998")
	v.awaitText("#tasks-rows tbody tr:first-child", "7777FAILED")
	v.awaitText("#tasks-pager", "1 to 50 of 10,000")
	v.click("#tasks-pager button:nth-child(2)")
	v.awaitText("#tasks-pager", "51 to 100 of 10,000")
	v.awaitRefresh(app, "25")
	v.want(`document.activeElement.textContent + " " + document.querySelector("#tasks-rows td").textContent`, "Next 48")
	began := time.Now()
	v.click("#tasks-grid path.failed")
	v.await(`document.querySelectorAll("#tasks-rows tbody tr").length === 1`)
	took := time.Since(began)
	v.awaitText("#tasks-rows", "7777FAILED")
	nodes, longest := decode[int](t, v.eval(`document.querySelectorAll("*").length`)), decode[float64](t, v.eval("longest"))
	t.Logf("%d elements; the longest pause was %.0f ms; a click was answered in %v", nodes, longest, took)
	if nodes > 2000 {
		t.Errorf("the page has %d elements", nodes)
	}
	v.resize(360, 740)
	v.await(fitsTheScreen)
}

func testAnUpdateOnThePage(_ *testing.T, v viewing) {
	// An instance is ready once the user has written the file of its version and rank.
	service := func(version, script string) string {
		return fmt.Sprintf(`w: {%s, instances: 2, env: {V: %s}, ready: {script: "test -e %s/$V$YARNCTL_RANK", interval: 100ms}}`, v.runs(script), version, v.dir)
	}
	update := func(version, script string) *process {
		return v.start("update", "viewed", v.viewedSpec(service(version, script)), "--settle", "0s")
	}
	v.write("a0", "")
	v.write("a1", "")
	app := v.launchServices(service("a", "sleep 1000"))
	v.show(app)

	good := update("b", "sleep 1000")
	v.awaitText("#update", "The update to version 2 has been under way for ")
	v.awaitText("#update", "w: 0 of 2 ready on the new version")
	v.write("b0", "")
	v.awaitText("#update", "w: 1 of 2 ready on the new version")
	v.awaitText(`#instances [data-label=Version]`, "2,2,1,1")
	v.write("b1", "")
	v.awaitText("#update", "The update to version 2 was done in ")
	v.awaitText("#summary", "version 2")
	good.wait()

	bad := update("c", "echo bad version; exit 3")
	v.awaitText("#update", "The update to version 3 was rolled back on ")
	v.awaitText("#update", "a new instance of w failed")
	v.awaitText("#summary", "version 2")
	bad.wait()
	if !v.proxied {
		v.click("#update a")
		v.await(`lines.textContent === "bad version"`)
	}
	v.awaitText("#services", "2 of 2")
}

func testSecretsStayOffThePage(t *testing.T, v viewing) {
	v.user = v.with("TOKEN=hunter2")
	app := v.launchServices(fmt.Sprintf("fit: {%s, instances: 1, tasks: 2, secrets: [TOKEN], env: {PLAIN: a-variable}}",
		v.runs(`((YARNCTL_TASK == 0)) || after end; echo "KeyError: $TOKEN"; exit 3 # a-script`)))
	address := v.show(app)
	v.awaitCells("failed 1,running 1")
	paths := []string{"state.json", "tasks.json?service=fit", "metrics"}
	if !v.proxied {
		v.awaitText("#tasks-rows", "exit code 3: KeyError: ")
		v.awaitText("#lines", "KeyError: ")
		paths = append(paths, "logs/download?target=fit&task=0")
	}
	for _, path := range paths {
		got := browse(t, address+path)
		contains(t, got, "200 OK")
		lacks(t, got+v.text("main"), "hunter2", "a-variable", "a-script")
	}
	// A filter must not tell a viewer what the table hides.
	if matched := strings.Contains(browse(t, address+"tasks.json?service=fit&filter=keyerror"), `"matched":1`); matched == v.proxied {
		t.Errorf("a filter for the error matched: %t", matched)
	}
}

func TestPageInChromiumOfARerun(t *testing.T) {
	v := viewing{user: localUser(t), browser: newBrowser(t)}
	script := fmt.Sprintf(`[[ $YARNCTL_TASK != 1 || -e %s/mended ]] || exit 3; echo $YARNCTL_TASK > out.txt`, v.dir)
	v.exits(1, "run", v.viewedSpec(fmt.Sprintf("fit: {%s, tasks: 3, outputs: [out.txt]}", v.runs(script))))
	v.write("mended", "")
	app := strings.TrimSpace(v.ok("rerun", "viewed", "--failed", "--detach"))
	v.show(app)
	v.awaitText("h1", "SUCCEEDED")
	v.awaitCells("succeeded 3")
	v.awaitText("#tasks-counts", "0 failed0 running3 succeeded0 skipped")
	v.awaitText("#outputs-rows", "0out.txt 2 B1out.txt 2 B2out.txt 2 B")
	if got := v.download("#outputs-rows tr:last-child a", "out.txt"); got != "2\n" {
		t.Errorf("the earlier run's output has %q", got)
	}
}

func TestPageInChromiumHasOneTabStopForTasksAndOneForOutputs(t *testing.T) {
	v := viewing{user: localUser(t), browser: newBrowser(t)}
	app := v.launch("instances: 1, tasks: 21, outputs: [out.txt]", `((YARNCTL_TASK < 20)) || after end; echo "I am $YARNCTL_TASK" | tee out.txt`)
	v.show(app)
	v.awaitCells("running 1,succeeded 20")
	v.awaitText("#outputs-rows", "19out.txt")
	var stops []string
	for v.eval("document.activeElement.id") != "filter" && len(stops) < 10 {
		v.press("Tab")
		stops = append(stops, v.eval(`document.activeElement.closest("[id]")?.id`))
	}
	if want := "services tasks-filter tasks-rows outputs-all outputs-rows timeline filter"; strings.Join(stops, " ") != want {
		t.Fatalf("Tab stops at %q, want %s", stops, want)
	}

	v.eval(`document.querySelector("#outputs-rows").focus()`)
	v.press("End")
	v.want(`document.activeElement.closest("tr").textContent`, "19out.txt 8 B")
	v.eval(`document.querySelector("#tasks-rows").focus()`)
	for range 3 { // past the running task and task 0
		v.press("ArrowDown")
	}
	v.press("Enter")
	v.await(`lines.textContent === "I am 1"`)
}
