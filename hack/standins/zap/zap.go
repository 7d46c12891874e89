// Package nucliozap stands in for github.com/nuclio/zap, and has only what Torpor calls. It writes through log/slog.
package nucliozap

import (
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/nuclio/logger"
)

// EncoderConfig takes Torpor's options. The stand-in always writes one JSON object a line, with an ISO 8601 time.
type EncoderConfig struct {
	JSON struct{ LineEnding, TimeFieldEncoding string }
}

// NewEncoderConfig returns empty options.
func NewEncoderConfig() *EncoderConfig { return &EncoderConfig{} }

// GetLevelByName returns debug, info, warn or error, and info for any other name.
func GetLevelByName(name string) slog.Level {
	var level slog.Level
	_ = level.UnmarshalText([]byte(name)) // The zero level is info.
	return level
}

type jsonLogger struct {
	// Logger is nil. It gives the type the further methods of the real interface, where only this module is refused.
	logger.Logger
	to *slog.Logger
}

// NewNuclioZap returns a logger that writes to out.
func NewNuclioZap(name, _ string, _ *EncoderConfig, out, _ io.Writer, level slog.Level) (logger.Logger, error) {
	handler := slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level, ReplaceAttr: rename})
	return &jsonLogger{to: slog.New(handler).With("name", name)}, nil
}

// rename gives a line the keys and levels that those who read Torpor's logs know.
func rename(_ []string, field slog.Attr) slog.Attr {
	switch field.Key {
	case slog.MessageKey:
		field.Key = "message"
	case slog.LevelKey:
		field.Value = slog.StringValue(strings.ToLower(field.Value.String()))
	}
	return field
}

func (l *jsonLogger) DebugWith(message any, fields ...any) {
	l.to.Debug(fmt.Sprint(message), fields...)
}

func (l *jsonLogger) InfoWith(message any, fields ...any) { l.to.Info(fmt.Sprint(message), fields...) }

func (l *jsonLogger) WarnWith(message any, fields ...any) { l.to.Warn(fmt.Sprint(message), fields...) }
