// Package refusal makes the errors with which the master turns a request down: a sentence for the caller, and
// a kind for errors.Is that is not part of it.
package refusal

import "fmt"

// New returns an error of the given kind.
func New(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return e.message }
func (e *kindError) Unwrap() error { return e.kind }
