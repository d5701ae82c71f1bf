package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/yarnctl/yarnctl/internal/appstate"
)

// result prints a value as JSON if that was asked for, and else has text print it for people.
func (p *program) result(value any, text func()) error {
	if !p.json {
		text()
		return nil
	}
	encoder := p.encoder()
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (p *program) encoder() *json.Encoder {
	encoder := json.NewEncoder(p.stdout)
	encoder.SetEscapeHTML(false)
	return encoder
}

// table prints rows in aligned columns. An empty cell is a dash, so that awk and cut see every column.
func (p *program) table(header string, rows [][]any) {
	w := tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
	if header != "" {
		fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = strings.Join(strings.Fields(plain(fmt.Sprint(cell))), " "); cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a closed pipe has ended the process by now
}

// plain keeps other people's text, such as an application's name, from steering the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func colours(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}

// elapsed is how long something ran, or has run so far.
func elapsed(start, end time.Time) string {
	if start.IsZero() {
		return ""
	}
	if end.IsZero() {
		end = time.Now()
	}
	return appstate.Span(end.Sub(start))
}

func percent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

func byteSize(n int64) string {
	size, units := float64(n), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + units[0]
}
