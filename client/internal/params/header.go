package params

import (
	"fmt"
	"slices"
	"strings"
)

// findHeader passes over a title. It refuses a file whose first lines could be either.
func findHeader(first []row, separator rune) (row, error) {
	if len(first) == 0 {
		return row{}, nil
	}
	widest := 0
	for _, r := range first {
		widest = max(widest, r.filled())
	}
	at := 0
	for isTitle(first[at], widest) {
		at++
	}
	header, data := first[at], first[at+1:]
	switch {
	case header.isNumeric():
		return header, fmt.Errorf("line %d has only numbers, so it is no header; add a line above it that names the columns", header.line)
	case separator == oneColumn && strings.ContainsAny(header.cell(0), separators) && len(data) > 0 && !looksLikeTitle(header):
		return header, fmt.Errorf("line %d names several columns, and line %d has one value; add the missing ones", header.line, data[0].line)
	case at > 0 && !isSurelyTitle(first[at-1], header, data):
		return header, fmt.Errorf("line %d has one value and line %d has several, so either could be the header; remove line %[1]d if it is a title, "+
			"or else put quotes around each value that holds %[3]q", first[at-1].line, header.line, string(separator))
	case len(data) > 1 && mayBeTitle(header, data, widest):
		return header, fmt.Errorf("line %d or line %d could be the header; remove what stands above the header, and any empty line below it", header.line, data[0].line)
	}
	return header, nil
}

// isTitle reports whether a row has too few values to be the header. One whose first cell is empty may head an index.
func isTitle(r row, widest int) bool {
	return r.filled()*2 <= widest && (r.cell(0) != "" || widest > 2)
}

func looksLikeTitle(r row) bool {
	text := strings.Join(r.cells, ",")
	return len(strings.Fields(text)) > 2 || strings.HasPrefix(text, "#") || strings.HasPrefix(text, "sep=") || strings.HasSuffix(text, ":")
}

// isSurelyTitle tells a title from the header of one column whose values hold the separator, or from a header that lacks a name.
func isSurelyTitle(title, header row, data []row) bool {
	standsApart := len(title.cells) > 1 || header.line > title.line+1 || looksLikeTitle(title)
	return namesNumbers(header, data) || (standsApart && !hasNumbers(header))
}

func hasNumbers(r row) bool { return slices.ContainsFunc(r.cells, isNumber) }

// namesNumbers reports whether some column has text in the row, and only numbers below it.
func namesNumbers(r row, below []row) bool {
	for n := range r.cells {
		isText := func(r row) bool { return !isNumber(r.cell(n)) }
		if r.cell(n) != "" && isText(r) && len(below) > 0 && !slices.ContainsFunc(below, isText) {
			return true
		}
	}
	return false
}

// mayBeTitle reports whether what was taken for the header is followed by a row that looks more like one.
func mayBeTitle(header row, data []row, widest int) bool {
	next := data[0]
	wordy := slices.ContainsFunc(header.cells, func(cell string) bool { return len(strings.Fields(cell)) > 1 })
	if hasNumbers(next) {
		return false
	}
	apart := next.line > header.line+1
	// A sentence has a space after its comma.
	isSentence := wordy && header.isSpaced() && !next.isSpaced() && looksLikeTitle(header)
	return isSentence || (namesNumbers(next, data[1:]) && (wordy || apart)) || (widest == 1 && (looksLikeTitle(header) || (wordy && apart)))
}
