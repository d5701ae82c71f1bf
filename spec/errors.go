package spec

import (
	"errors"
	"fmt"
	"strings"
)

// Error holds the mistakes of a spec, in the order of the text.
type Error struct {
	Problems []Problem `json:"problems"`
}

// Error prints one problem a line.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Problem is one mistake. It never holds the value of a variable, a script or a key.
type Problem struct {
	// File is the spec's file name, or the flag at fault, as in "--set name". A spec built in Go has none.
	File string `json:"file,omitzero"`
	// Line and Column count from 1, and are 0 where there is no text to point to.
	Line   int `json:"line,omitzero"`
	Column int `json:"column,omitzero"`
	// Field is a path such as services.worker.depends[0]. It is empty for the spec as a whole.
	Field      string `json:"field,omitzero"`
	Message    string `json:"message"`
	Suggestion string `json:"suggestion,omitzero"`
}

// String has the form "file:line:column: field: message; suggestion", less what is unknown.
func (p Problem) String() string {
	var parts []string
	switch {
	case p.Line > 0 && p.File != "":
		parts = append(parts, fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column))
	case p.Line > 0:
		parts = append(parts, fmt.Sprintf("line %d, column %d", p.Line, p.Column))
	case p.File != "":
		parts = append(parts, p.File)
	}
	if p.Field != "" && p.File != setFlag+p.Field {
		parts = append(parts, p.Field)
	}
	text := strings.Join(append(parts, p.Message), ": ")
	if p.Suggestion != "" {
		text += "; " + p.Suggestion
	}
	return text
}

// WithoutLines takes the lines and columns out of an [*Error], for a spec whose text the user never saw. It returns err.
func WithoutLines(err error) error {
	if bad, ok := errors.AsType[*Error](err); ok {
		for i := range bad.Problems {
			bad.Problems[i].Line, bad.Problems[i].Column = 0, 0
		}
	}
	return err
}
