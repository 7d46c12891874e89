// Package errors stands in for github.com/nuclio/errors, and has only what Torpor calls.
package errors

import "fmt"

// A message says nothing of its cause, so whatever prints one has to unwrap it.
type message struct {
	text  string
	cause error
}

func (m *message) Error() string { return m.text }

func (m *message) Unwrap() error { return m.cause }

// New returns an error without a cause.
func New(text string) error { return &message{text: text} }

// Errorf is New with a format.
func Errorf(format string, values ...any) error { return New(fmt.Sprintf(format, values...)) }

// Wrap returns an error with a cause, and nil if that is nil. nuclio/zap calls it, where only this module is refused.
func Wrap(cause error, text string) error {
	if cause == nil {
		return nil
	}
	return &message{text, cause}
}

// Wrapf is Wrap with a format.
func Wrapf(cause error, format string, values ...any) error {
	return Wrap(cause, fmt.Sprintf(format, values...))
}
