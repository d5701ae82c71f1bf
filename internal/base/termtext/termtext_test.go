package termtext

import (
	"strings"
	"testing"
	"unicode"
)

func TestOnlyTextAndStylesAreKept(t *testing.T) {
	for line, want := range map[string][2]string{
		"\x1b[1;31mÉ\x1b[0m\tm":                    {"É\tm", "\x1b[1;31mÉ\x1b[0m\tm"},
		"\x1b[2K\x1b[?25la\x1b[A\b\a\r":            {"a", "a"},
		"\x1b]8;;http://é\x1b\\link\x1b]8;;\x1b\\": {"link", "link"},
		"\x1b]0;title\ax\x1b[>4;2m":                {"x", "x"},
		"\xff█\u009b\x1b[3":                        {"\uFFFD█", "\uFFFD█"},
	} {
		if got := [2]string{Plain(line), Colored(line)}; got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestLastFrame(t *testing.T) {
	for line, want := range map[string]string{
		"": "", "text": "text", "windows\r": "windows\r", "\r1%\r2%": "2%", "1%\r2%\r": "2%\r",
		"\r1%\r  \r": "  \r", "1%\r2%\r\x1b[0m": "2%\r\x1b[0m", "\r\r": "\r\r",
	} {
		if got := line[LastFrameAt([]byte(line)):]; got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func FuzzColored(f *testing.F) {
	f.Add("\x1b[31ma\x1b]0;b\a\r\x1b[2J")
	f.Fuzz(func(t *testing.T, line string) {
		plain := Plain(line)
		if strings.ContainsFunc(plain, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
			t.Errorf("a control character is left in %q", plain)
		}
		if colored := Colored(line); Plain(colored) != plain {
			t.Errorf("%q does not show %q", colored, plain)
		}
	})
}
