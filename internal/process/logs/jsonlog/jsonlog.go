// Package jsonlog makes the logger that every long-running part uses.
package jsonlog

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/nuclio/logger"
	nucliozap "github.com/nuclio/zap"

	"github.com/torpor/torpor/internal/core/fault"
)

// New returns a logger that writes one JSON object a line to out. Its level is TORPOR_LOG_LEVEL, or info: a plugin
// gets no flags.
func New(name string, out io.Writer) (logger.Logger, error) {
	level := cmp.Or(os.Getenv("TORPOR_LOG_LEVEL"), "info")
	if !slices.Contains([]string{"debug", "info", "warn", "error"}, level) {
		return nil, fmt.Errorf("TORPOR_LOG_LEVEL is %q: give debug, info, warn or error", level)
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
