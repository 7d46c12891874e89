// Package logs makes the logger that every long-running part uses.
package logs

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr/funcr"
	"github.com/nuclio/errors"
	"github.com/nuclio/logger"
	nucliozap "github.com/nuclio/zap"
	"k8s.io/klog/v2"

	"github.com/torpor/torpor/internal/fault"
)

// New returns a logger that writes one JSON object a line to out. Its level is TORPOR_LOG_LEVEL, or info: a plugin
// gets no flags.
func New(name string, out io.Writer) (logger.Logger, error) {
	level := cmp.Or(os.Getenv("TORPOR_LOG_LEVEL"), "info")
	if !slices.Contains([]string{"debug", "info", "warn", "error"}, level) {
		return nil, errors.Errorf("TORPOR_LOG_LEVEL is %q: give debug, info, warn or error", level)
	}
	encoding := nucliozap.NewEncoderConfig()
	encoding.JSON.LineEnding = "\n"
	encoding.JSON.TimeFieldEncoding = "iso8601"
	log, err := nucliozap.NewNuclioZap(name, "json", encoding, out, out, nucliozap.GetLevelByName(level))
	if err != nil {
		return nil, fault.Wrap(err, "make the logger")
	}
	return log, nil
}

// CaptureClientGo sends client-go's own messages to log. It changes the whole process, so only a main calls it.
func CaptureClientGo(log logger.Logger) {
	klog.SetLogger(funcr.New(func(_, line string) {
		// Every wait ends its watches.
		if !strings.Contains(line, context.Canceled.Error()) {
			log.InfoWith("Kubernetes client", "detail", line)
		}
	}, funcr.Options{}))
}
