//go:build cluster && slow

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

// oneShell carries the folder and the variables from one block of commands to the next.
const oneShell = `set -e; [[ ! -e $1/shell ]] || source "$1/shell"; trap '{ export -p; printf "cd %q" "$PWD"; } > "$1/shell"' EXIT
`

// TestTutorial does what the tutorial says. It saves each file and runs each block of commands, whose output must have
// the lines of the text block that follows it, in order. There, "…" stands for anything.
func TestTutorial(t *testing.T) {
	c, home := testcluster.Start(t, testcluster.Options{Nodes: 2}), t.TempDir()
	must(t, os.Symlink(inCheckout(t, "."), filepath.Join(home, "yarnctl")))
	project := filepath.Join(home, "digits")
	blocks := regexp.MustCompile("(?s)(?:Save this as `(\\S+)`:\n\n)?```(\\w+)\n(.*?)```(?:\n\n```text\n(.*?)```)?").
		FindAllStringSubmatch(fileText(t, inCheckout(t, "docs/tutorial.md")), -1)
	checked := 0
	for _, block := range blocks {
		file, language, text, shown := block[1], block[2], block[3], block[4]
		if file != "" {
			must(t, os.WriteFile(filepath.Join(project, file), []byte(text), 0o600))
			continue
		}
		if language != "sh" {
			t.Fatalf("this block is neither saved nor run:\n%s", text)
		}
		shell := exec.CommandContext(t.Context(), "bash", "-c", oneShell+text, "bash", home)
		shell.Dir, shell.Env = home, slices.Concat(os.Environ(), c.Env(testcluster.User), []string{"AWS_EC2_METADATA_DISABLED=true"})
		began := time.Now()
		out, err := shell.CombinedOutput()
		t.Logf("%s%s(%v)", text, out, time.Since(began).Round(time.Second))
		if shouldFail := strings.Contains(shown, "FAILED after"); shouldFail != (shell.ProcessState.ExitCode() == 1) || (err != nil && !shouldFail) {
			t.Fatalf("that ended with %v", err)
		}
		pattern := strings.NewReplacer("…", ".*", "\n", "(?s:.*)").Replace(regexp.QuoteMeta(shown))
		pattern = regexp.MustCompile(" +").ReplaceAllString(pattern, " +")
		if !regexp.MustCompile(pattern).Match(out) {
			t.Errorf("the tutorial shows:\n%s", shown)
		}
		checked += strings.Count(shown, "\n")
		guardPython(t, project)
	}
	if checked < 10 {
		t.Errorf("only %d lines of output were found in the tutorial", checked)
	}
}

// guardPython keeps the project's virtualenv, and so its copies on the nodes, from reaching beyond this machine.
func guardPython(t *testing.T, project string) {
	t.Helper()
	packages, _ := filepath.Glob(project + "/.venv/lib/python*/site-packages")
	if len(packages) != 1 {
		t.Fatalf("the virtualenv has %q", packages)
	}
	if _, err := os.Stat(filepath.Join(packages[0], "guard.pth")); err == nil {
		return
	}
	guard := fileText(t, inCheckout(t, "python/tests/guard/sitecustomize.py"))
	must(t, os.WriteFile(filepath.Join(packages[0], "guard.py"), []byte(guard), 0o644))
	must(t, os.WriteFile(filepath.Join(packages[0], "guard.pth"), []byte("import guard\n"), 0o644))
}
