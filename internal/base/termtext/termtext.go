// Package termtext reads text that was written for a terminal: its colours, and the frames of a line that redraws
// itself after each carriage return, as a progress bar does.
package termtext

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi/parser"
)

// Plain returns the text that a terminal would show, with no codes and no control character but tab.
func Plain(line string) string { return strip(line, false) }

// Colored is like [Plain], but keeps the codes that set a colour or a style.
func Colored(line string) string { return strip(line, true) }

func strip(line string, keepStyles bool) string {
	line = strings.ToValidUTF8(line, "\uFFFD")
	if !strings.ContainsFunc(line, unicode.IsControl) {
		return line
	}
	var text strings.Builder
	state, escapeAt := parser.GroundState, 0
	for at, r := range line {
		var action parser.Action
		state, action = parser.Table.Transition(state, line[at])
		if state == parser.Utf8State { // the first byte of a character, whose others the loop skips
			state = parser.GroundState
			action = parser.PrintAction
		}
		switch {
		case r == '\x1b':
			escapeAt = at
		case r == '\t', action == parser.PrintAction && !unicode.IsControl(r):
			text.WriteRune(r)
		case keepStyles && action == parser.DispatchAction && isStyle(line[escapeAt:at+1]):
			text.WriteString(line[escapeAt : at+1])
		}
	}
	return text.String()
}

func isStyle(code string) bool {
	parameters, ok := strings.CutPrefix(code, "\x1b[")
	return ok && strings.TrimLeft(parameters, "0123456789;:") == "m"
}

// LastFrameAt returns where the last frame that shows anything begins: after a carriage return, or else at 0.
func LastFrameAt(line []byte) int {
	for end := len(line); ; {
		start := bytes.LastIndexByte(line[:end], '\r') + 1
		if start == 0 || Plain(string(line[start:end])) != "" {
			return start
		}
		end = start - 1
	}
}
