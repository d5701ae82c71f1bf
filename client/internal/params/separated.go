package params

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/yarnctl/yarnctl/internal/base/words"
)

const (
	// sampleRows are enough to tell the separator and the header.
	sampleRows = 200
	// oneColumn is a separator that no text has.
	oneColumn = '\U0010FFFF'
)

// separators are in the order of preference, for a file that several fit equally well.
const separators = "\t;,|"

type row struct {
	line  int
	cells []string
}

func (r row) filled() (count int) {
	for _, cell := range r.cells {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}

func (r row) cell(n int) string {
	if n < len(r.cells) {
		return strings.TrimSpace(r.cells[n])
	}
	return ""
}

// isSpaced reports whether it has separators, each with a space after it.
func (r row) isSpaced() bool {
	return len(r.cells) > 1 && !slices.ContainsFunc(r.cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
}

func (r row) isNumeric() bool {
	return !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.TrimSpace(cell) != "" && !isNumber(cell) })
}

func isNumber(cell string) bool {
	_, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(cell), ",", ".", 1), 64)
	return err == nil && strings.ContainsAny(cell, "0123456789")
}

// rows yields those that are not empty. A quote inside a value is text, but one that opens a value must be closed.
// With spaced, the spaces after a separator belong to it.
func rows(data []byte, separator rune, spaced bool) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		reader := csv.NewReader(bytes.NewReader(data))
		reader.Comma = separator
		reader.FieldsPerRecord = -1
		reader.TrimLeadingSpace = spaced
		for {
			start := reader.InputOffset()
			cells, err := reader.Read()
			var r row
			switch bad, ok := errors.AsType[*csv.ParseError](err); {
			case ok && errors.Is(err, csv.ErrBareQuote):
				again := csv.NewReader(bytes.NewReader(data[start:reader.InputOffset()]))
				again.Comma = separator
				again.LazyQuotes = true
				again.TrimLeadingSpace = spaced
				r.line = bad.StartLine
				r.cells, err = again.Read()
			case ok:
				err = fmt.Errorf("line %d: a value starts with a quote, and does not end with one; write a quote inside it as two", bad.StartLine)
			case err != nil:
				return
			default:
				r.line, _ = reader.FieldPos(0)
				r.cells = cells
			}
			if (err != nil || r.filled() > 0) && (!yield(r, err) || err != nil) {
				return
			}
		}
	}
}

func sample(data []byte, separator rune) (first []row) {
	for r, err := range rows(data, separator, false) {
		if err != nil || len(first) == sampleRows {
			break
		}
		first = append(first, r)
	}
	return first
}

// chooseSeparator takes the one that gives the most rows the same number of cells.
func chooseSeparator(data []byte) rune {
	best, bestRows, bestWidth := oneColumn, 0, 0
	for _, separator := range separators {
		width, count := usualWidth(sample(data, separator))
		if width > 1 && (count > bestRows || (count == bestRows && width > bestWidth)) {
			best, bestRows, bestWidth = separator, count, width
		}
	}
	return best
}

func usualWidth(rows []row) (width, count int) {
	counts := map[int]int{}
	for _, r := range rows {
		n := len(r.cells)
		counts[n]++
		if counts[n] > count || (counts[n] == count && n > width) {
			width, count = n, counts[n]
		}
	}
	return width, count
}

func readSeparated(data []byte, b *builder) error {
	separator := chooseSeparator(data)
	first := sample(data, separator)
	// One column of numbers with decimal commas looks like two below a title.
	if separator == ',' && len(first) > 1 && len(first[0].cells) == 1 && first[1].isNumeric() {
		separator = oneColumn
		first = sample(data, separator)
	}
	header, err := findHeader(first, separator)
	if err != nil {
		return err
	}
	for n := range header.cells {
		if name := header.cell(n); name != "" {
			if err := b.addColumn(header.line, name); err != nil {
				return err
			}
		}
	}
	spaced := separator != '\t' && !slices.ContainsFunc(first, func(r row) bool { return r.line >= header.line && !r.isSpaced() })
	for r, err := range rows(data, separator, spaced) {
		if err == nil && r.line > header.line {
			err = addSeparated(b, header, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addSeparated(b *builder, header, r row) error {
	values := make([]string, 0, len(b.columns))
	repeatsHeader := true
	for n := range max(len(header.cells), len(r.cells)) {
		name := header.cell(n)
		isIndex := n == 0 && strings.Trim(r.cell(n), "0123456789") == "" // as pandas and R write one, with no name
		switch {
		case name != "" && n >= len(r.cells):
			return fmt.Errorf("line %d has %s, and the header on line %d has %d; add the missing ones, or remove the line",
				r.line, words.Count(len(r.cells), "value"), header.line, len(b.columns))
		case name != "":
			values = append(values, r.cells[n])
			repeatsHeader = repeatsHeader && r.cell(n) == name
		case r.cell(n) != "" && !isIndex:
			return fmt.Errorf("line %d has a value in column %d, which has no name on line %d; name it, or put quotes around a value that holds the separator",
				r.line, n+1, header.line)
		}
	}
	if repeatsHeader && len(values) > 1 {
		return fmt.Errorf("line %d repeats the header; remove it", r.line)
	}
	return b.addRow(r.line, values)
}
