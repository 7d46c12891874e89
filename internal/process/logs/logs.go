// Package logs says what Torpor's parts need of a logger. It imports none, so that the CLI can use those parts.
package logs

import (
	"context"
	"strings"

	"github.com/go-logr/logr/funcr"
	"k8s.io/klog/v2"
)

// A Logger takes a message, and then names and values by turns. Any logger of github.com/nuclio/logger is one, which
// is why its parameters have no narrower type.
type Logger interface {
	DebugWith(message any, fields ...any)
	InfoWith(message any, fields ...any)
	WarnWith(message any, fields ...any)
}

// Discard is a Logger that writes nothing.
type Discard struct{}

// DebugWith does nothing.
func (Discard) DebugWith(any, ...any) {}

// InfoWith does nothing.
func (Discard) InfoWith(any, ...any) {}

// WarnWith does nothing.
func (Discard) WarnWith(any, ...any) {}

// CaptureClientGo sends client-go's own messages to log. It changes the whole process, so only a main calls it.
func CaptureClientGo(log Logger) {
	klog.SetLogger(funcr.New(func(_, line string) {
		// Every wait ends its watches.
		if !strings.Contains(line, context.Canceled.Error()) {
			log.InfoWith("Kubernetes client", "detail", line)
		}
	}, funcr.Options{}))
}
