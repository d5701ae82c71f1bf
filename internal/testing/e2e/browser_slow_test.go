//go:build cluster && slow

package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// devTools is headless Chromium, driven by the DevTools protocol over a pair of pipes.
type devTools struct {
	to, from *os.File
	replies  *bufio.Reader
	calls    int
	// requested is every URL that the tabs asked for, and complaints their exceptions and breaches of policy.
	requested, complaints []string
}

// browser is one of its tabs. A complaint fails the test.
type browser struct {
	*devTools
	t               *testing.T
	target, session string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	runProgram(t, "", nil, inCheckout(t, "scripts/install-packages"), "chromium")
	commands, to, err := os.Pipe()
	from, replies, otherErr := os.Pipe()
	must(t, errors.Join(err, otherErr))
	// Its own sandbox does not start as root or in most containers. It can resolve no name but this machine's.
	chromium := exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe",
		"--no-proxy-server", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
		"--window-size=1200,900", "--user-data-dir="+t.TempDir())
	chromium.ExtraFiles, chromium.SysProcAttr = []*os.File{commands, replies}, &syscall.SysProcAttr{Setpgid: true}
	must(t, errors.Join(chromium.Start(), commands.Close(), replies.Close()))
	t.Cleanup(func() {
		_ = syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL)
		_, _, _ = chromium.Wait(), to.Close(), from.Close()
	})
	b := &browser{t: t, devTools: &devTools{to: to, from: from, replies: bufio.NewReader(from)}}
	t.Cleanup(func() {
		if len(b.complaints) > 0 {
			t.Errorf("Chromium complained: %q", b.complaints)
		}
	})
	return b.newTab()
}

// newTab opens a tab in a window of its own, so that all are in view at once.
func (b *browser) newTab() *browser {
	b.t.Helper()
	tab := &browser{devTools: b.devTools, t: b.t}
	tab.target = tab.call("Target.createTarget", map[string]any{"url": "about:blank", "newWindow": true}).TargetID
	tab.session = tab.call("Target.attachToTarget", map[string]any{"targetId": tab.target, "flatten": true}).SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		tab.call(domain+".enable", map[string]any{})
	}
	tab.call("Emulation.setFocusEmulationEnabled", map[string]any{"enabled": true})
	return tab
}

// close closes the tab. Unlike leaving its page, that cannot be held up by a question about unsaved work.
func (b *browser) close() {
	b.t.Helper()
	b.session = "" // the tab's own may end before it has answered
	b.call("Target.closeTarget", map[string]any{"targetId": b.target})
}

type devToolsResult struct {
	TargetID, SessionID string
	Result              struct{ Value any }
	Data                []byte
	ExceptionDetails    any
}

func (b *browser) call(method string, params map[string]any) devToolsResult {
	b.t.Helper()
	b.calls++
	message := map[string]any{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	request, _ := json.Marshal(message)
	_, err := b.to.Write(append(request, 0))
	err = errors.Join(err, b.from.SetReadDeadline(time.Now().Add(patience)))
	for err == nil {
		var text string
		text, err = b.replies.ReadString(0)
		if err != nil {
			break
		}
		reply := decode[struct {
			ID     int
			Method string
			Result devToolsResult
			Params struct{ Request struct{ URL string } }
		}](b.t, strings.TrimSuffix(text, "\x00"))
		switch {
		case reply.ID == b.calls:
			return reply.Result
		case reply.Method == "Network.requestWillBeSent":
			b.requested = append(b.requested, reply.Params.Request.URL)
		case reply.Method == "Runtime.exceptionThrown", reply.Method == "Log.entryAdded" && strings.Contains(text, `"source":"security"`):
			b.complaints = append(b.complaints, text)
		}
	}
	b.t.Fatalf("Chromium, in %s: %v", method, err)
	return devToolsResult{}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	reply := b.call("Runtime.evaluate", map[string]any{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %v", expression, reply.ExceptionDetails)
	}
	return fmt.Sprint(reply.Result.Value)
}

func (b *browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %.2000q, want %.2000q", expression, got, want)
	}
}

func (b *browser) await(condition string) {
	b.t.Helper()
	eventually(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

// text is that of the elements that can be seen.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join()", selector))
}

// click clicks with the mouse, once there is such an element to be seen.
func (b *browser) click(selector string) {
	b.t.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	b.await(element + "?.checkVisibility()")
	at := decode[struct{ X, Y, Width, Height float64 }](b.t,
		b.eval(element+`.scrollIntoView({block: "nearest"}), JSON.stringify(`+element+".getClientRects()[0])"))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", map[string]any{"type": kind, "x": at.X + at.Width/2, "y": at.Y + at.Height/2, "button": "left", "clickCount": 1})
	}
}

func (b *browser) press(key string) {
	b.t.Helper()
	code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "ArrowRight": 39, "ArrowDown": 40}[key]
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", map[string]any{"type": kind, "key": key, "code": key, "windowsVirtualKeyCode": code})
	}
}

// typeIn replaces the text of a field.
func (b *browser) typeIn(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.eval("document.activeElement.select()")
	b.call("Input.insertText", map[string]any{"text": text})
}

// download clicks a link, and returns what is saved under that name.
func (b *browser) download(selector, name string) string {
	b.t.Helper()
	dir := b.t.TempDir()
	b.call("Browser.setDownloadBehavior", map[string]any{"behavior": "allow", "downloadPath": dir})
	b.click(selector)
	var content []byte
	eventually(b.t, name+" is saved", func() bool {
		saved, _ := os.ReadDir(dir) // it has another name until it is whole
		if len(saved) != 1 || saved[0].Name() != name {
			return false
		}
		content = answered(os.ReadFile(filepath.Join(dir, name)))(b.t)
		return true
	})
	return string(content)
}

func (b *browser) resize(width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", map[string]any{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.call("Page.navigate", map[string]any{"url": "about:blank"}) // the last page keeps asking until it has gone
	b.requested = nil
	b.call("Page.navigate", map[string]any{"url": address})
}

// awaitText waits until an element that can be seen holds the text.
func (b *browser) awaitText(selector, text string) {
	b.t.Helper()
	var shown string
	defer func() {
		if !strings.Contains(shown, text) {
			b.t.Logf("%s holds %.2000q", selector, shown)
		}
	}()
	eventually(b.t, fmt.Sprintf("%s holds %q", selector, text), func() bool {
		shown = b.text(selector)
		return strings.Contains(shown, text)
	})
}

// checkHarmless checks that no markup took effect, and that the page asked for nothing from elsewhere.
func (b *browser) checkHarmless(address string) {
	b.t.Helper()
	if found := b.eval(`document.querySelectorAll("img, marquee").length + " " + typeof window.ran`); found != "0 undefined" || len(b.complaints) > 0 {
		b.t.Errorf("markup took effect: %s %q", found, b.complaints)
	}
	for _, url := range b.requested {
		if !strings.HasPrefix(url, address) && !strings.HasPrefix(url, "data:") {
			b.t.Errorf("the page asked for %s", url)
		}
	}
}
