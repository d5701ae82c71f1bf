package spec

import (
	"regexp"
	"strings"
	"testing"
)

// shellPiece matches the pieces of a word in which bash expands nothing but a variable of a task.
var shellPiece = regexp.MustCompile(`^(?:[\w@%+=:,./-]+|'[^']*'|\\'|\$'\\r'|"\$YARNCTL_\w+")`)

// expand reads one word as bash would, and fails on any other syntax.
func expand(t *testing.T, quoted string, variables map[string]string) string {
	t.Helper()
	if quoted == "" || strings.Contains(quoted, "\r") {
		t.Fatalf("%q would not arrive whole", quoted)
	}
	var word strings.Builder
	for quoted != "" {
		piece := shellPiece.FindString(quoted)
		quoted = quoted[len(piece):]
		switch {
		case piece == "":
			t.Fatalf("bash would interpret %q", quoted)
		case piece == `\'`:
			piece = "'"
		case piece == `$'\r'`:
			piece = "\r"
		case piece[0] == '\'':
			piece = piece[1 : len(piece)-1]
		case piece[0] == '"':
			piece = variables[piece[2:len(piece)-1]]
		}
		word.WriteString(piece)
	}
	return word.String()
}

func FuzzCommandWordArrivesAsItIs(f *testing.F) {
	for _, seed := range []string{"", "a=b", "it's", "$HOME `id` *", "~", "a\r\nb", "{task}", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		script := ForCommand("echo", word).Services[CommandService].Script
		equal(t, word, expand(t, strings.TrimPrefix(script, "exec echo "), nil))
	})
}

func FuzzOnlyPlaceholdersAreReplaced(f *testing.F) {
	for _, seed := range []string{"", "--lr={lr}", "{task}{LR}", "${lr}", "{{task}}", "{other}", "'{lr}'\r", "{lr"} {
		f.Add(seed)
	}
	placeholder := regexp.MustCompile(`\$?\{[^{}]+\}`)
	values := map[string]string{"{TASK}": "<7>", "{LR}": "<0.1>"}
	f.Fuzz(func(t *testing.T, word string) {
		want := placeholder.ReplaceAllStringFunc(word, func(found string) string {
			if value, known := values[strings.ToUpper(found)]; known {
				return value
			}
			return found
		})
		script := ForTasks(Tasks{}, []string{"lr"}, "echo", word).Services[CommandService].Script
		equal(t, want, expand(t, strings.TrimPrefix(script, "exec echo "), map[string]string{"YARNCTL_TASK": "<7>", "YARNCTL_PARAM_LR": "<0.1>"}))
	})
}
