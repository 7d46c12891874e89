// Command replay plays a trace of use through Torpor's own decisions on a fake clock. It compares a timeout with
// torpor/keep-warm in as many places, and prints the cold starts of each.
//
// A trace's first line has a slot's minutes and the number of slots. Each further line has a client's name, and its used
// slots from 0:
//
//	10 2016
//	chat 0 2 3 7 1500
//
// It takes the clients that have at least 20 used slots and are idle in over half, and scores the second week. Each is an
// app, and each used slot is one request at its beginning. Redirects and stops take no time, and each pod goes to the
// emptiest node. With ARGS='--start 1m --sizes 1,1,2,4 --per-node 8', the sizes go to the clients by turns, and the peak
// is rounded up to whole nodes. --places tries a cluster of another size.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/core/settings"
)

type options struct {
	timeout, idleAfter, start  time.Duration
	sizes                      []int
	places, perNode, leastUsed int
}

func main() {
	if newCommand().Execute() != nil {
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use: "replay FILE", Short: "Compare a timeout with torpor/keep-warm on a trace of use", Args: cobra.ExactArgs(1), SilenceUsage: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			t, err := readTrace(string(text))
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return o.compare(t, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&o.timeout, "timeout", 20*time.Minute, "the torpor/idle-after of the apps that do not stay warm")
	flags.DurationVar(&o.idleAfter, "idle-after", 0, "that of the apps that do; 0 means the same")
	flags.DurationVar(&o.start, "start", 0, "how long a pod takes to start")
	flags.IntSliceVar(&o.sizes, "sizes", []int{1}, "the places that an app takes, given to the clients by turns")
	flags.IntVar(&o.places, "places", 0, "the places of the cluster; 0 means as many as the timeout takes at its peak")
	flags.IntVar(&o.perNode, "per-node", 0, "the places of a node, to which the cluster is rounded up; 0 means one node for all")
	flags.IntVar(&o.leastUsed, "least-used", 20, "leave out the clients with fewer used slots")
	return cmd
}

func (o options) check() error {
	switch room := min(cmp.Or(o.places, o.perNode), cmp.Or(o.perNode, o.places)); {
	case o.timeout <= 0 || slices.ContainsFunc([]time.Duration{o.timeout, o.idleAfter, o.start}, func(d time.Duration) bool { return d < 0 || d%tick != 0 }):
		return errors.New("the clock moves by minutes: give --timeout above zero, and it, --idle-after and --start in whole minutes")
	case len(o.sizes) == 0 || slices.Min(o.sizes) < 1 || o.places < 0 || o.perNode < 0:
		return errors.New("give --sizes above zero, and --places and --per-node of zero or more")
	case room > 0 && slices.Max(o.sizes) > room:
		return fmt.Errorf("an app of size %d fits no node: raise --places or --per-node", slices.Max(o.sizes))
	}
	return nil
}

func (o options) compare(all trace, out io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	t := all.mostlyIdle(o.leastUsed)
	if len(t.clients) == 0 {
		return fmt.Errorf("no client has %d used slots and is idle in over half: lower --least-used", o.leastUsed)
	}
	timed := setup{sizes: o.sizes, start: o.start, settings: settings.Settings{IdleAfter: o.timeout, StartTimeout: time.Duration(t.slots) * t.slot, StayInPath: true}}
	places := o.places
	if places == 0 {
		timed.nodes = []int{len(t.clients) * slices.Max(o.sizes)}
		places = max(replay(t, timed).peak, slices.Max(o.sizes))
	}
	perNode := cmp.Or(o.perNode, places)
	timed.nodes = slices.Repeat([]int{perNode}, (places+perNode-1)/perNode)
	warm := timed
	warm.settings.IdleAfter, warm.settings.KeepWarm = cmp.Or(o.idleAfter, o.timeout), settings.Forever
	before, after := replay(t, timed), replay(t, warm)

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintf(table, "%d of %d clients, with %d requests in the second half, in %d places\n\n", len(t.clients), len(all.clients), before.requests, len(timed.nodes)*perNode)
	_, _ = fmt.Fprintln(table, "IDLE-AFTER\tKEEP-WARM\tCOLD STARTS\tRATIO\tAVOIDED\tWAITED FOR ROOM\tLONGEST HOLD")
	row := func(s setup, keepWarm string, got score) {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%.2f\t%d\t%d\t%s\n", settings.FormatDuration(s.settings.IdleAfter), keepWarm,
			got.coldStarts, float64(got.coldStarts)/float64(max(before.coldStarts, 1)), got.avoided, got.delayed, settings.FormatDuration(got.longest))
	}
	row(timed, "0", before)
	row(warm, "forever", after)
	return table.Flush()
}
