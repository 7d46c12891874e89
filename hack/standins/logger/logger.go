// Package logger stands in for github.com/nuclio/logger, and has only what Torpor calls.
package logger

// A Logger takes a message, and then names and values by turns.
type Logger interface {
	DebugWith(message any, fields ...any)
	InfoWith(message any, fields ...any)
	WarnWith(message any, fields ...any)
}
