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
		{EnabledKey, "", "`true` enrols the workload. `false` opts it out, and always wins", into(&s.Enabled, parseBool)},
		{IdleAfterKey, "`15m`", "Time without use before a sleep. `never` leaves that to hours and commands",
			into(&s.IdleAfter, parseIdleAfter)},
		{keepWarmKey, "none, or `1h` with a pause", "Further time to [stay warm](room.md#staying-warm) or paused, or `forever`",
			into(&s.KeepWarm, parseKeepWarm)},
		{"torpor/priority", "`0`", "A lower one [gives way](room.md#giving-way) first", into(&s.Priority, parsePriority)},
		{turnKey, "no limit, or `10s` for a place", "A busy app's [turn](room.md#taking-turns). `0` is no limit", into(&s.Turn, parseTurn)},
		{ModelKey, "", "The names by which [OpenAI's clients](models.md#one-endpoint) ask for it. Only on the workload",
			into(&s.Models, parseEach(parseModel))},
		{PauseKey, "", "`vllm`, `llama.cpp`, or the request that [pauses](models.md#light-sleep) a pod", s.LightSleep.readPause},
		{ResumeKey, "", "The request that resumes it", into(&s.LightSleep.Resume, parsePodRequest)},
		{PlacesKey, "no limit, or `1` on a claim", "How many apps of its [pool](models.md#places) may be awake. `0` is no limit",
			into(&s.Places, parsePlaces)},
		{"torpor/hold-timeout", "`5m`", "How long a caller is held. The start goes on after that", into(&s.HoldTimeout, ParseDuration)},
		{"torpor/start-timeout", "`30m`", "How long a start may take", into(&s.StartTimeout, ParseDuration)},
		{"torpor/wake-replicas", "the size before sleep", "The size to wake to. An HPA's `minReplicas` raises it",
			into(&s.WakeReplicas, parseCount)},
		{"torpor/max-held", "`10000`", "Most callers that each DLX pod holds", into(&s.MaxHeld, parseCount)},
		{routing.Key, "chosen by Torpor", "[`slice`, `placeholder`, `selector` or `header`](routing.md)",
			into(&s.Routing, parseChoice(routing.Names()...))},
		{StayInPathKey, "`false`", "Keep the DLX in the path of a busy app too", into(&s.StayInPath, parseBool)},
		{
			"torpor/sticky", "detected", "Each caller [keeps its pod](traffic.md#sticky-sessions)",
			into(&s.Sticky, func(value string) (*bool, error) {
				sticky, err := parseBool(value)
				return &sticky, err
			}),
		},
		{
			"torpor/busy-bytes", "`1Ki`", "[Bytes a second](idleness.md#traffic) above which a pod is busy",
			func(value string) error {
				s.OwnBusyBytes = true
				return into(&s.BusyBytes, parseBytes)(value)
			},
		},
		{"torpor/busy-cpu", "`200m`", "[CPU](idleness.md#cpu-and-processes) above which a pod works", into(&s.BusyCPU, parseCores)},
		{BusyProbeKey, "", "Where to [ask a pod](idleness.md#busy-probes), such as `:8080/busy`", into(&s.BusyProbe, parseBusyProbe)},
		{
			"torpor/quiet-streams", "`keep`", "`close` lets the app sleep under a stream that is silent for `idle-after`",
			into(&s.CloseQuietStreams, func(value string) (bool, error) {
				choice, err := parseChoice("keep", "close")(value)
				return choice == "close", err
			}),
		},
		{metricsKey, "", "[Custom metrics](idleness.md#custom-metrics) to judge by, in place of traffic",
			into(&s.Metrics, parseEach(parseMetric))},
		{"torpor/query", "", "[PromQL](idleness.md#queries) that wakes the app, and keeps it up, above 0", into(&s.Query, parseQuery)},
		{"torpor/ignore-paths", "", "Paths of [monitors](environments.md#monitors). `*` matches any text",
			into(&s.IgnorePaths, parseEach(parsePath))},
		{
			"torpor/ignore-agents", "common monitors", "Parts of their user agents, in any letter case",
			into(&s.IgnoreAgents, func(value string) ([]string, error) { return parseList(strings.ToLower(value)), nil }),
		},
		{"torpor/deliver-paths", "", "Paths of [webhooks](traffic.md#webhooks), whose requests outlive their callers",
			into(&s.DeliverPaths, parseEach(parsePath))},
		{"torpor/early-probe", "`true`", "The DLX [probes a starting pod](traffic.md#waking) itself. Or `eager`",
			into(&s.EarlyProbe, parseEarlyProbe)},
		{"torpor/waiting-page", "`false`", "Show browsers a [page](environments.md#the-waiting-page)", into(&s.WaitingPage, parseBool)},
		{GroupKey, "", "The app's [group](environments.md#groups). Empty means none", into(&s.Group, parseGroup)},
		{"torpor/order", "`0`", "In a group, a lower order starts first and stops last", into(&s.Order, parseOrder)},
		{AwakeKey, "", "[Weekly hours](environments.md#schedules) in which the app stays up", into(&s.Awake, tidied(schedule.Parse))},
		{"torpor/holidays", "", "Dates without those hours, such as `2031-01-01, 2031-12-24..2031-12-26`",
			into(&s.Holidays, tidied(schedule.ParseDates))},
		{AwakeUntilKey, "", "Stay up until a time, such as `2030-01-31T18:00:00Z`", into(&s.AwakeUntil, parseTime)},
		{risk.AcceptKey, "", "[Risks](#risks) that you accept. The Namespace's add to these",
			into(&s.Accept, parseEach(parseChoice(risk.AcceptableNames()...)))},
		{"torpor/dry-run", "`false`", "Change nothing, and [estimate](fleet.md#savings) the savings", into(&s.DryRun, parseBool)},
	}
}
