package settings

import (
	"strings"

	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/schedule"
)

// A Setting is one annotation, as the reference describes it. Default and Meaning are Markdown.
type Setting struct {
	Key, Default, Meaning string
	read                  func(string) error
}

// Catalogue returns every setting, in the order of the reference.
func Catalogue() []Setting { return new(Settings).catalogue() }

func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		parsed, err := parse(value)
		if err == nil {
			*field = parsed
		}
		return err
	}
}

// catalogue returns the settings with readers that write to s.
func (s *Settings) catalogue() []Setting {
	return []Setting{
		{EnabledKey, "", "`true` enrols the workload. `false` opts it out, and wins if a label and an annotation disagree", into(&s.Enabled, parseBool)},
		{IdleAfterKey, "`15m`", "How long the app goes without use before it sleeps. With `never`, only `torpor/awake` and commands put it to sleep", into(&s.IdleAfter, parseIdleAfter)},
		{keepWarmKey, "`0`", "How long past `idle-after` the app [stays up if nobody needs its room](room.md#staying-warm): a duration, or `forever`", into(&s.KeepWarm, parseKeepWarm)},
		{"torpor/priority", "`0`", "Of the apps that could [give way](room.md#giving-way), one with a lower priority goes first", into(&s.Priority, parsePriority)},
		{turnKey, "`0`", "How long the app may [keep its room while another waits](room.md#taking-turns), however busy it is. `0` means no limit. Any other value implies `torpor/stay-in-path`", into(&s.Turn, parseTurn)},
		{"torpor/hold-timeout", "`5m`", "How long the DLX holds a caller. When that runs out, only that caller fails, and the start goes on", into(&s.HoldTimeout, ParseDuration)},
		{"torpor/start-timeout", "`30m`", "How long a start may take before it counts as failed", into(&s.StartTimeout, ParseDuration)},
		{"torpor/wake-replicas", "the size before sleep", "The size to wake to. An HPA's `minReplicas` raises it", into(&s.WakeReplicas, parseCount)},
		{"torpor/max-held", "`10000`", "How many callers each DLX pod holds for the app", into(&s.MaxHeld, parseCount)},
		{routing.Key, "depends on the install", "How callers are led to the DLX: [`slice`, `selector` or `header`](recipes.md#choosing-a-routing)", into(&s.Routing, parseChoice(routing.Names()...))},
		{StayInPathKey, "`false`", "Keep the DLX in the traffic path even while the app is busy, so that it sees every connection", into(&s.StayInPath, parseBool)},
		{
			"torpor/sticky", "detected", "Whether each caller must [keep its pod](traffic.md#sticky-sessions). Set it where Torpor cannot tell from the Service or the Ingress",
			into(&s.Sticky, func(value string) (*bool, error) {
				sticky, err := parseBool(value)
				return &sticky, err
			}),
		},
		{
			"torpor/busy-bytes", "`1Ki`", "The app is busy while one of its pods receives more bytes a second than this. If you set it, [less traffic](idleness.md#traffic) never keeps the app up",
			func(value string) error {
				s.OwnBusyBytes = true
				return into(&s.BusyBytes, parseBytes)(value)
			},
		},
		{"torpor/busy-cpu", "`200m`", "The app is at work while one of its pods uses more CPU than this. If you set it, [less CPU](idleness.md#cpu-and-processes) never keeps the app up", into(&s.BusyCPU, parseCores)},
		{BusyProbeKey, "", "A port and an HTTP path, such as `:8080/busy`, at which [the app says whether it is at work](idleness.md#the-apps-own-word)", into(&s.BusyProbe, parseBusyProbe)},
		{
			"torpor/quiet-streams", "`keep`", "With `keep`, any open stream keeps the app awake. With `close`, one that has been silent for `idle-after` is closed as the app sleeps",
			into(&s.CloseQuietStreams, func(value string) (bool, error) {
				choice, err := parseChoice("keep", "close")(value)
				return choice == "close", err
			}),
		},
		{metricsKey, "", "Judge idleness by [custom metrics](#custom-metrics) instead of traffic: `NAME<=THRESHOLD/WINDOW, …`", into(&s.Metrics, parseEach(parseMetric))},
		{"torpor/query", "", "A [PromQL query](#prometheus-queries) that wakes the app and keeps it awake while it is above 0", into(&s.Query, parseQuery)},
		{"torpor/ignore-paths", "", "Paths that [monitors](environments.md#monitors) request. Those requests neither wake the app nor count as use. `*` matches any text", into(&s.IgnorePaths, parseEach(parsePath))},
		{
			"torpor/ignore-agents", "[the common monitors](environments.md#monitors)", "Requests are ignored in the same way if their user agent contains one of these, in any letter case",
			into(&s.IgnoreAgents, func(value string) ([]string, error) { return parseList(strings.ToLower(value)), nil }),
		},
		{"torpor/early-probe", "`true`", "The DLX runs a starting pod's probes itself, and forwards before the kubelet calls the pod Ready. [`eager`](traffic.md#waking) forwards sooner than the kubelet could", into(&s.EarlyProbe, parseEarlyProbe)},
		{"torpor/waiting-page", "`false`", "Show browsers a [waiting page](environments.md#the-waiting-page) instead of holding their request", into(&s.WaitingPage, parseBool)},
		{GroupKey, "", "The [group](environments.md#groups) that the app sleeps and wakes with. Empty means none", into(&s.Group, parseGroup)},
		{"torpor/order", "`0`", "In a group, a lower order starts first and stops last", into(&s.Order, parseOrder)},
		{AwakeKey, "", "[Weekly hours](environments.md#schedules) in which the app is kept awake, such as `Mon-Fri 08:00-19:00 Europe/Berlin`", into(&s.Awake, tidied(schedule.Parse))},
		{"torpor/holidays", "", "Dates on which `torpor/awake` does not hold, such as `2031-01-01, 2031-12-24..2031-12-26`", into(&s.Holidays, tidied(schedule.ParseDates))},
		{AwakeUntilKey, "", "A time until which the app is kept awake, such as `2030-01-31T18:00:00Z`", into(&s.AwakeUntil, parseTime)},
		{risk.AcceptKey, "", "The [risks](#risks) that you accept, by name. Those of the Namespace and of the workload add up", into(&s.Accept, parseEach(parseChoice(risk.AcceptableNames()...)))},
		{"torpor/dry-run", "`false`", "Change no size and no routing, and [estimate](fleet.md#savings) what sleep would save", into(&s.DryRun, parseBool)},
	}
}
