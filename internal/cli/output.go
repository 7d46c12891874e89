package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/internal/process/command"
)

// A format is a value of --output.
type format string

// Every command takes asWide, and only status and why have more to show with it.
const (
	asText format = ""
	asWide format = "wide"
	asJSON format = "json"
	asYAML format = "yaml"
	asName format = "name"
	asCSV  format = "csv"
)

const formatsKey = "formats"

// formats returns the annotations of a command whose formats are not json, yaml and name.
func formats(all ...format) map[string]string {
	var text string
	for _, f := range all {
		text += string(f) + " "
	}
	return map[string]string{formatsKey: text + string(asWide)}
}

func (f format) check(cmd *cobra.Command) error {
	known := strings.Fields(cmp.Or(cmd.Annotations[formatsKey], formats(asJSON, asYAML, asName)[formatsKey]))
	if f != asText && !slices.Contains(known, string(f)) {
		return command.Usage(fmt.Sprintf("--output is %q: give %s, or leave it out", f, strings.Join(known, ", ")))
	}
	return nil
}

func (f format) isData() bool { return f == asJSON || f == asYAML }

// print writes a text in place of the progress line.
func (k *call) print(to io.Writer, text string) error {
	k.printing.Lock()
	defer k.printing.Unlock()
	if k.progressing {
		k.progressing = false
		k.cmd.PrintErr("\r\x1b[K")
	}
	_, err := io.WriteString(to, text)
	return err
}

func (k *call) say(text string) error { return k.print(k.cmd.OutOrStdout(), text+"\n") }

func (k *call) warn(warnings []string) {
	for _, warning := range warnings {
		_ = k.print(k.cmd.ErrOrStderr(), "Warning: "+fault.Text(warning)+"\n") // There is nowhere else to say it.
	}
}

type printable interface {
	statusList | status.Explanation | explanations | status.Savings | status.DailySavings | status.Plan | status.Prospect |
		examination | outcome | outcomes | scaled | released | versions
}

// show prints a value, its text or its names, as --output asks.
func show[T printable](k *call, value T, text string, names ...string) error {
	switch k.output {
	case asJSON:
		encoded, err := json.MarshalIndent(value, "", "  ")
		return cmp.Or(fault.Wrap(err, "encode the output"), k.say(string(encoded)))
	case asYAML:
		encoded, err := sigsyaml.Marshal(value)
		return cmp.Or(fault.Wrap(err, "encode the output"), k.print(k.cmd.OutOrStdout(), "---\n"+string(encoded)))
	case asName:
		return k.print(k.cmd.OutOrStdout(), strings.Join(append(names, ""), "\n"))
	default:
		return k.say(text)
	}
}

func localTime(at time.Time) string { return at.Local().Format("Mon 2006-01-02 15:04 MST") }

var timeInMessage = regexp.MustCompile(`\b(until|or at) \d{4}-\d\d-\d\dT[\d:]{8}Z`)

// withLocalTimes returns a message with the end of a hold, or the next scheduled wake, in local time.
func withLocalTimes(message string) string {
	return timeInMessage.ReplaceAllStringFunc(message, func(found string) string {
		start := strings.LastIndex(found, " ") + 1
		at, err := time.Parse(time.RFC3339, found[start:])
		if err != nil {
			return found
		}
		return found[:start] + localTime(at)
	})
}

// A colour is the number of an ANSI foreground.
type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	blue   colour = "34"
)

var phaseCell = regexp.MustCompile(`   (Awake|Drowsy|Closing|Paused|Asleep|Waking|Stopped|Failed)   `)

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
		case stored.PhaseAsleep, stored.PhasePaused:
			return k.paint(blue, cell)
		case stored.PhaseStopped, status.PhaseFailed:
			return k.paint(red, cell)
		default:
			return k.paint(yellow, cell)
		}
	})
}
