package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/spec"
)

// The command form goes by way of YAML, which must change nothing.
func FuzzCommandFormKeepsItsWords(f *testing.F) {
	for _, seed := range []string{
		"", "a: b # c", "010", "null", "it's", " a\n\tb \n\n", "\ta\nb", "\n", "\n a", "\r\n", "\x1b[0m\x7f", "\u0085", "a\u2028b\n", "\ufeff", "😀", "<<", "---\n...",
	} {
		f.Add(seed, seed)
	}
	f.Fuzz(func(t *testing.T, word, value string) {
		const withinEveryLimit = 10_000
		if both := word + " " + value; !utf8.ValidString(both) || strings.Contains(both, "\x00") || len(both) > withinEveryLimit {
			return
		}
		var flags commandFlags
		flags.addTo(&cobra.Command{})
		flags.env = []string{"A=" + value}
		s, text, err := flags.parse([]string{"echo", word}, nil)
		if err != nil {
			t.Fatalf("%v, in:\n%s", err, text)
		}
		got, want := s.Services[spec.CommandService], spec.ForCommand("echo", word).Services[spec.CommandService]
		if got.Script != want.Script || got.Env["A"] != value {
			t.Errorf("got the script %q and the value %q, from:\n%s", got.Script, got.Env["A"], text)
		}
	})
}
