package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/yarnctl/yarnctl/internal/base/words"
)

// checkedWriter keeps its first error, so that text can be printed in many steps and checked once.
type checkedWriter struct {
	to  io.Writer
	err error
}

func (w *checkedWriter) Write(data []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.to.Write(data)
	}
	return n, w.err
}

// result prints a command's result: the value with --json, and otherwise whatever text writes to p.text.
func (p *program) result(value any, text func()) error {
	if !p.json {
		text()
		return p.text.err
	}
	encoder := newEncoder(p.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// note prints progress.
func (p *program) note(format string, args ...any) {
	p.printing.Lock()
	defer p.printing.Unlock()
	p.live.erase()
	defer p.live.draw()
	fmt.Fprintf(p.stderr, "yarnctl: %s\n", plain(fmt.Sprintf(format, args...)))
}

func (p *program) warn(warnings []string) {
	for _, warning := range warnings {
		p.note("warning: %s", warning)
	}
}

// table prints rows in aligned columns. An empty cell is a dash, so that awk and cut see every column.
func (p *program) table(header string, rows [][]any) {
	w := tabwriter.NewWriter(&p.text, 0, 0, 2, ' ', 0)
	if header != "" {
		fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(strings.Join(strings.Fields(plain(fmt.Sprint(cell))), " "), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // result returns the error
}

// plain replaces control characters, so that other people's text, such as an application's name, cannot send
// escape sequences to the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// terminalOf returns a stream's descriptor if it is a terminal, and else -1.
func terminalOf(stream any) int {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return int(file.Fd())
	}
	return -1
}

// supportsANSI reports whether w is a terminal that can erase a line and show colours.
func supportsANSI(w io.Writer) bool { return terminalOf(w) >= 0 && os.Getenv("TERM") != "dumb" }

// elapsed is how long something ran, or has run so far.
func elapsed(start, end time.Time) string {
	if start.IsZero() {
		return ""
	}
	if end.IsZero() {
		end = time.Now()
	}
	return words.Span(end.Sub(start))
}

// percent never rounds up to 100%, which would say that something is done or full.
func percent(fraction float64) string {
	if fraction < 1 {
		fraction = min(fraction, 0.99)
	}
	return fmt.Sprintf("%.0f%%", 100*fraction)
}
