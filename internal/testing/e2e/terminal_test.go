package e2e

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// onTerminal starts a command with a terminal of that many rows. All that it prints goes to its stdout.
func (u *user) onTerminal(rows uint16, args ...string) *process {
	u.t.Helper()
	p := u.with("TERM=xterm").unstarted(args...)
	p.cmd.Stdout, p.cmd.Stderr = nil, nil
	terminal, err := pty.StartWithSize(p.cmd, &pty.Winsize{Rows: rows, Cols: 200})
	must(u.t, err)
	u.t.Cleanup(func() { terminal.Close() })
	go func() { _, _ = io.Copy(&p.stdout, terminal) }()
	return p
}

// screenOf returns what a terminal shows after this output, without colours. It knows the codes that yarnctl sends.
func screenOf(output string) string {
	lines, row, column := []string{""}, 0, 0
	for _, token := range regexp.MustCompile(`\x1b\[\??([\d;]*)([A-Za-z])|\r|\n|[^\x1b\r\n]+`).FindAllStringSubmatch(output, -1) {
		switch {
		case token[0] == "\r":
			column = 0
		case token[0] == "\n":
			row++
			if row == len(lines) {
				lines = append(lines, "")
			}
		case token[2] == "A":
			up, _ := strconv.Atoi(token[1])
			row -= up
		case token[2] == "J":
			lines = append(lines[:row], lines[row][:column])
		case token[2] == "":
			end := column + len(token[0])
			lines[row] = lines[row][:column] + token[0] + lines[row][min(end, len(lines[row])):]
			column = end
		}
	}
	return strings.Join(lines, "\n")
}

// awaitScreen waits until a terminal shows these lines, in any order, beside yarnctl's notes.
func (p *process) awaitScreen(want ...string) {
	p.t.Helper()
	slices.Sort(want)
	var shown []string
	defer func() {
		if p.t.Failed() {
			p.t.Logf("the terminal shows %q", shown)
		}
	}()
	eventually(p.t, fmt.Sprintf("the terminal shows %q", want), func() bool {
		shown = slices.DeleteFunc(strings.Split(screenOf(p.stdout.String()), "\n"), func(line string) bool {
			return line == "" || strings.HasPrefix(line, "yarnctl: ")
		})
		slices.Sort(shown)
		return slices.Equal(shown, want)
	})
}

func TestFollowingATaskShowsItsBarAndWholeLines(t *testing.T) {
	u := localUser(t)
	app := u.running(u.oneWorker("tasks: 1", fmt.Sprintf(`after() { until [[ -e %s/$1 ]]; do sleep 0.02; done; }
		printf 'start\n\r10%%%%'; after half; printf '\r50%%%%'; after end; printf '\r100%%%%\n'`, u.dir)))
	piped, terminal := u.start("logs", app, "--task", "0", "-f"), u.onTerminal(24, "logs", app, "--task", "0", "-f")
	terminal.awaitScreen("[w_0] start", "[w_0] 10%")
	u.write("half", "")
	terminal.awaitScreen("[w_0] start", "[w_0] 50%")
	u.write("end", "")
	terminal.wait()
	terminal.awaitScreen("[w_0] start", "[w_0] 100%")
	if r := piped.wait(); r.stdout != "[w_0] start\n[w_0] 100%\n" {
		t.Errorf("a pipe: %v", r)
	}
}

func TestProgressBarsInATerminalAndElsewhere(t *testing.T) {
	u := localUser(t)
	path := u.spec(`
name: bars
services:
  w:
    instances: 3
    resources: {memory: 128, vcores: 1}
    script: |
      after() { until [[ -e %s/$1 ]]; do sleep 0.02; done; }
      printf 'start\n\r10%%%% of a long way'; after half; printf '\r50%%%%'; after end; printf '\r100%%%%\n'
`, u.dir)
	each := func(texts ...string) (lines []string) {
		for _, text := range texts {
			lines = append(lines, "[w_0] "+text, "[w_1] "+text, "[w_2] "+text)
		}
		return lines
	}
	run := u.onTerminal(24, "run", path)
	u.own("bars")
	run.awaitScreen(each("start", "10% of a long way")...)
	one, small := u.onTerminal(24, "logs", "bars", "w_1", "-f"), u.onTerminal(5, "logs", "bars", "-f")
	piped, saved := u.start("logs", "bars", "w", "-f"), u.start("logs", "bars", "w_1", "-f")
	one.awaitScreen("start", "10% of a long way")
	small.awaitScreen(append(each("start"), "and 3 more")...)
	u.write("half", "")
	run.awaitScreen(each("start", "50%")...)
	u.write("end", "")
	for _, p := range []*process{run, small, one} {
		if r := p.wait(); r.code != 0 {
			t.Errorf("%q: %v", p.cmd.Args, r)
		}
	}
	run.awaitScreen(each("start", "100%")...)
	small.awaitScreen(each("start", "100%")...)
	one.awaitScreen("start", "100%")

	lines := strings.Split(strings.TrimSpace(piped.wait().stdout), "\n")
	if slices.Sort(lines); !slices.Equal(lines, slices.Sorted(slices.Values(each("start", "100%")))) {
		t.Errorf("a pipe got %q", lines)
	}
	const exact = "start\n\r10% of a long way\r50%\r100%\n"
	u.ok("logs", "bars", "-o", "saved")
	for _, got := range []string{saved.wait().stdout, u.ok("logs", "bars", "w_1"), u.read("saved/w_1.log")} {
		if got != exact {
			t.Errorf("one instance's log is %q", got)
		}
	}
}
