package cli

import (
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/stored"
)

// A colour is the number of an ANSI foreground.
type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	blue   colour = "34"
)

var phaseCell = regexp.MustCompile(`   (Awake|Drowsy|Closing|Asleep|Waking|Stopped|Failed)   `)

// terminal returns the descriptor of a terminal that understands escape sequences.
func terminal(out io.Writer) (int, bool) {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

func (k *call) paint(tone colour, text string) string {
	if _, ok := terminal(k.cmd.OutOrStdout()); !ok || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(tone) + "m" + text + "\x1b[0m"
}

// paintPhases colours a table that is laid out already, since the layout would count the escape sequences.
func (k *call) paintPhases(table string) string {
	return phaseCell.ReplaceAllStringFunc(table, func(cell string) string {
		switch stored.Phase(strings.TrimSpace(cell)) {
		case stored.PhaseAwake:
			return k.paint(green, cell)
		case stored.PhaseAsleep:
			return k.paint(blue, cell)
		case stored.PhaseStopped, status.PhaseFailed:
			return k.paint(red, cell)
		default:
			return k.paint(yellow, cell)
		}
	})
}
