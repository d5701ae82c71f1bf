//go:build cluster && slow

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// logPaneTests need logs, which the page has only through yarnctl ui.
var logPaneTests = map[string]func(*testing.T, viewing){
	"a long log":       testLongLogOnThePage,
	"colours and bars": testColoursAndBarsOnThePage,
	"many logs":        testManyLogsOnThePage,
	"an empty log":     testEmptyLogOnThePage,
}

const (
	lineCount = `document.querySelectorAll("#written > div").length`
	// lineInView is the text at the middle of the pane.
	lineInView = `(() => { lines.scrollIntoView(); const r = lines.getBoundingClientRect()
		return document.elementFromPoint(r.x + 200, r.y + r.height / 2 + 5).closest("#written > div").textContent })()`
)

func testLongLogOnThePage(t *testing.T, v viewing) {
	app := v.launch("", `seq -f 'line %.0f' 3000 | sed '500s/$/ has the \x1b[1mNee\x1b[0mdle (1)/'; printf 'a\rb'; sleep 1000`)
	v.awaitLog(app, "line 3000")
	address := v.show(app) + "#logs=w_0"
	v.open(address)
	v.awaitText("#lines", "line 3000b")
	v.awaitText("#log-status", "Earlier lines of w_0 are left out (18 KiB).")
	v.want(lineCount, "1000")
	v.click("#earlier")
	v.await(lineCount + " === 2000")
	v.want(lineInView, "line 2001")

	v.typeIn("#find", "haystack")
	v.press("Enter")
	v.awaitText("#log-status", "No line has “haystack”.")
	v.typeIn("#find", "line")
	v.press("Enter")
	v.awaitText("#log-status", "These are the first 1,000 lines with “line”.")
	v.typeIn("#find", "needle (1")
	v.press("Enter")
	v.awaitText("#log-status", "1 line with “needle (1” in the whole log.")
	v.awaitText("#matches", "line 500 has the Needle (1)")
	v.click("#matches button")
	v.awaitText("#lines .found", "line 500 has")
	v.want(lineInView, "line 500 has the Needle (1)")
	v.want(`[...written.children].every((line, n) => line.textContent.split(" ")[1] == n + 1) && `+lineCount, "3000")
	v.want("earlier.hidden", "true")

	if got := v.download("#download", "w_0.log"); got != v.ok("logs", app, "w_0") || !strings.HasSuffix(got, "line 3000\na\rb") {
		t.Errorf("the download has %d bytes, and ends in %q", len(got), got[max(len(got)-20, 0):])
	}
}

func testColoursAndBarsOnThePage(t *testing.T, v viewing) {
	app := v.launch("", `printf '\033[31mERROR\033[0m plain \033[38;5;208m`+markup+`\nstill orange\033[0m\033]0;title\007\033[2K\n'
		printf '\r10%% of a long way'; after half; printf '\r\033[32m50%%\033[0m'; after end; printf '\r100%%\nnext\n'; sleep 1000`)
	address := v.show(app)
	v.awaitText("#drafts", "[w_0] 10% of a long way")
	v.want(`[...written.querySelectorAll("span")].map(e => e.textContent + " " + getComputedStyle(e).color).join()`,
		"ERROR rgb(244, 112, 103),"+markup+" rgb(255, 135, 0),still orange rgb(255, 135, 0)")
	before := "[w_0] ERROR plain " + markup + "[w_0] still orange"
	v.write("half", "")
	v.awaitText("#lines", "50%")
	v.want("lines.textContent", before+"[w_0] 50%")
	v.write("end", "")
	v.awaitText("#lines", "next")
	v.want("lines.textContent", before+"[w_0] 100%[w_0] next")
	contains(t, v.download("#download", "all.log"), markup, "[w_0] next\n")
	v.checkHarmless(strings.TrimSuffix(address, "/"))
}

func testManyLogsOnThePage(t *testing.T, v viewing) {
	app := v.launch("instances: 8", `seq 900; after more; seq 901 2900; after last; echo last; sleep 1000`)
	eventually(t, "all have printed", func() bool { return strings.Count(v.run("logs", app, "--tail", "1").stdout, "] 900\n") == 8 })
	v.show(app)
	awaitAll := func(text string) {
		t.Helper()
		for n := range 8 {
			v.await(fmt.Sprintf(`[...written.children].some(line => line.textContent.endsWith("[w_%d] %s"))`, n, text))
		}
	}
	awaitAll("900")
	contains(t, v.text("#log-status"), "Earlier lines of ", "w_0", "w_7", "are left out")
	v.click("#earlier")
	v.await("earlier.hidden && " + lineCount + " === 7200")

	// Someone reads and selects, while far more comes than the pane keeps.
	v.eval(`lines.scrollTop = 20000; getSelection().selectAllChildren(written.children[3])`)
	reading, selected := v.eval(lineInView), v.eval("getSelection().toString()")
	v.eval(`window.release = null; window.real = fetch
		window.fetch = async (url, options) => { if (url.includes("/logs?")) await new Promise(go => { release = go }); return real(url, options) }`)
	v.await("release !== null") // as a slow network would, so that the lines pile up
	v.write("more", "")
	eventually(t, "all have printed more", func() bool { return strings.Count(v.run("logs", app, "--tail", "1").stdout, "] 2900\n") == 8 })
	v.eval("window.fetch = real; release()")
	awaitAll("2900")
	v.want(lineInView, reading)
	v.want("getSelection().toString()", selected)
	v.awaitText("#written .gap", " left out here")
	gaps := v.eval(`written.querySelectorAll(".gap").length`)
	for v.eval(`written.querySelectorAll(".gap").length`) == gaps {
		had := v.eval(lineCount)
		v.click("#written .gap button")
		v.await(lineCount + " > " + had + ` && !document.querySelector("#log-status").textContent.includes("Loading")`)
	}

	// Back at the end, each log keeps its share, and the page says what went.
	v.click("#to-end")
	v.write("last", "")
	awaitAll("last")
	v.want(lineCount+" <= 5000 && lines.scrollHeight - lines.scrollTop - lines.clientHeight < 8", "true")
	contains(t, v.text("#log-status"), "Earlier lines of ", "w_0", "w_7")
}

func testEmptyLogOnThePage(_ *testing.T, v viewing) {
	const inView = "logs.getBoundingClientRect().bottom <= innerHeight + 1 && scrollY > 0"
	app := v.launch("", "after end")
	v.open(v.show(app) + "#logs=w_0")
	v.awaitText("#lines", "Nothing has been written yet.")
	v.want(inView, "true")
	v.eval("scrollTo(0, 0)")
	v.click("#instances a") // the same link again
	v.await(inView)
	v.write("end", "")
	v.awaitText("#lines", "Nothing was written.")
}
