package logread

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestLastFrames(t *testing.T) {
	hours := strings.Repeat("\r 50%|#####     |", 3*maxLine/16)
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"a bar":                     {"a\n\r1%\r2%\nb\n", []string{"a", "2%", "b"}},
		"a bar with no newline":     {"1%\r2%\r", []string{"2%…"}},
		"lines from Windows":        {"a\r\n\r\n", []string{"a\r", "\r"}},
		"colour stays":              {"1%\r\x1b[K\x1b[32m2%\r\x1b[0m\n", []string{"\x1b[32m2%\x1b[0m"}},
		"a bar longer than a line":  {hours + "\rdone\nb\n", []string{"done", "b"}},
		"a long line that is plain": {strings.Repeat("x", maxLine+1) + "\n", []string{strings.Repeat("x", maxLine) + "…", "x"}},
		"a bar below another":       {"\rout\n\rin 1\x1b[A\n\rin 2\x1b[A\n\rin 3\x1b[A\rout 1\n", []string{"out", "out 1"}},
		"a bar below two":           {"\rin 1\x1b[A\x1b[A\n\n\rin 2\x1b[A\x1b[A\n\n", []string{"in 2…"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, backlogOf(t, cursorOn(logOf(piece(0, c.log)), Filter{LastFrames: true}, false)), c.want...)
		})
	}
}

func TestDraftsComeUntilTheLineEnds(t *testing.T) {
	for grep, want := range map[*regexp.Regexp][]string{
		nil:                     {"a 0-2 false", "1% 2-5 true", "2% 2-8 true", "3% 2-12 false"},
		regexp.MustCompile("%"): {"3% 2-12 false"},
	} {
		log := logOf(piece(0, "a\n\r1%"))
		log.growing = true
		c := cursorOn(log, Filter{LastFrames: true, Drafts: true, Grep: grep}, true)
		var got []string
		for _, more := range []string{"", "\r2%", "", "\r3%\n"} {
			log.pieces[0].Data = append(log.pieces[0].Data, more...)
			c.fill(t.Context(), true)
			for line := c.pop(); line != nil; line = c.pop() {
				got = append(got, fmt.Sprintf("%s %d-%d %v", line.Text, line.Offset, line.End, line.Draft))
			}
		}
		expect(t, got, want...)
	}
}

func TestATailCanEndBeforeTheLogDoes(t *testing.T) {
	expect(t, backlogOf(t, cursorOn(logOf(piece(0, "a\nb\nc\nd\n")), Filter{Tail: new(2), Before: 6}, false)), "b", "c")
}
