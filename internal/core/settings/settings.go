// Package settings reads what an app's owner asks for: the torpor/ labels and annotations of a workload and its Namespace.
package settings

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/schedule"
)

// The keys that other packages write or name.
const (
	EnabledKey    = model.Prefix + "enabled"
	IdleAfterKey  = model.Prefix + "idle-after"
	GroupKey      = model.Prefix + "group"
	AwakeKey      = model.Prefix + "awake"
	AwakeUntilKey = model.Prefix + "awake-until"
	BusyProbeKey  = model.Prefix + "busy-probe"
	StayInPathKey = model.Prefix + "stay-in-path"
	keepWarmKey   = model.Prefix + "keep-warm"
	turnKey       = model.Prefix + "turn"
	metricsKey    = model.Prefix + "metrics"
)

const (
	// longestValue is in bytes. No parser sees more.
	longestValue = 8 << 10
	// mostUnknown is how many keys that are no settings get a warning.
	mostUnknown = 10
)

// DefaultHoldTimeout is how long a connection is held, unless the app or the DLX says otherwise.
const DefaultHoldTimeout = 5 * time.Minute

// DefaultBusyCPU is in cores, and more than an idle runtime uses.
const DefaultBusyCPU = 0.2

// Never is the IdleAfter of an app that does not sleep on idleness.
const Never time.Duration = -1

// Forever is the KeepWarm of an app that sleeps only to make room.
const Forever time.Duration = math.MaxInt64

// An EarlyProbe says when the DLX forwards to a pod that the kubelet has not called Ready yet.
type EarlyProbe int

const (
	// ProbeNever leaves the verdict to the kubelet.
	ProbeNever EarlyProbe = iota
	// ProbeExactly gives only a verdict that the kubelet could have given.
	ProbeExactly
	// ProbeEagerly forwards as soon as each probe has passed once.
	ProbeEagerly
)

// A Metric is one limit of torpor/metrics. Its Threshold is in thousandths.
type Metric struct {
	Name      string
	Threshold int
	Window    time.Duration
}

// CustomName returns what the custom metrics API calls the metric, such as requests_per_10m.
func (m Metric) CustomName() string { return m.Name + "_per_" + shortDuration(m.Window) }

// Settings are what an app's owner asks for. A value that cannot be read leaves its default, and is named in Invalid.
type Settings struct {
	// OptedOut means that torpor/enabled is given, and false.
	Enabled, OptedOut       bool
	IdleAfter, StartTimeout time.Duration
	// KeepWarm and Turn are 0 unless the owner has set them. A Turn sets StayInPath too.
	KeepWarm, Turn time.Duration
	Priority       int32
	// Models are the names by which requests ask for it. They, LightSleep and Places each set StayInPath too.
	Models     []string
	LightSleep LightSleep
	Places     Places
	// PlaceTurn is how long it keeps its place while it is busy and others wait, and 0 for no limit.
	PlaceTurn time.Duration
	// OwnPlaces means that the owner has set Places, if only to no limit.
	OwnPlaces bool
	// HoldTimeout is 0 for the DLX's default.
	HoldTimeout time.Duration
	// WakeReplicas is 0 for the size before sleep.
	WakeReplicas, MaxHeld int32
	// Name is empty for the install's default.
	Routing                        routing.Name
	StayInPath, DryRun             bool
	CloseQuietStreams, WaitingPage bool
	EarlyProbe                     EarlyProbe
	// Sticky is nil to go by the app's Services and Ingresses.
	Sticky    *bool
	BusyBytes int64
	// OwnBusyBytes means that the owner has set BusyBytes, and so has said that less traffic is no use.
	OwnBusyBytes bool
	// BusyCPU is in cores, and 0 unless the owner has set it.
	BusyCPU   float64
	BusyProbe BusyProbe
	Metrics   []Metric
	Query     string
	// IgnoreAgents are in lower case.
	IgnorePaths, IgnoreAgents []string
	DeliverPaths              []string
	Group                     string
	Order                     int32
	// Awake is without the Holidays.
	Awake      schedule.Schedule
	Holidays   schedule.Dates
	AwakeUntil time.Time
	Accept     []risk.Name

	// Invalid names each setting that cannot be read, and keeps the app up.
	Invalid string
	// Unknown has a warning for each key that is meant for Torpor, and is not a setting or not in its place.
	Unknown []string
}

// Read reads a workload's settings, with its namespace's as defaults.
func Read(workload, namespace metav1.ObjectMeta) Settings {
	s := Settings{
		IdleAfter: 15 * time.Minute, StartTimeout: 30 * time.Minute, MaxHeld: 10000, PlaceTurn: defaultPlaceTurn,
		BusyBytes: 1024, EarlyProbe: ProbeExactly, IgnoreAgents: defaultAgents(),
	}
	values := gather(workload, namespace)
	if len(values) == 0 {
		return s
	}
	// An enabled that cannot be read counts as set, so that its fault is reported.
	_, s.Enabled = values[EnabledKey]

	given, known := s.Enabled, s.catalogue()
	var faults []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if at := slices.IndexFunc(known, func(setting Setting) bool { return setting.Key == key }); at < 0 {
			if len(s.Unknown) < mostUnknown {
				s.Unknown = append(s.Unknown, fmt.Sprintf("%s is not a setting: the nearest is %s", key, nearest(key, known)))
			}
			if on, err := parseBool(values[key]); err == nil && optsOut(key, on) && len(faults) < mostUnknown {
				faults = append(faults,
					fmt.Sprintf("%s may be meant to opt it out: give %s: \"false\", or remove that key", key, EnabledKey))
			}
		} else if size := len(values[key]); size > longestValue {
			faults = append(faults, fmt.Sprintf("%s has %d bytes: give at most %d", key, size, longestValue))
		} else if err := known[at].read(values[key]); err != nil {
			faults = append(faults, fmt.Sprintf("%s is %q: %s", key, fault.Cut(values[key], 100), fault.Cut(err.Error(), 400)))
		}
	}
	faults = append(faults, s.completeModel(workload, values)...)
	if s.Group != "" && len(s.Metrics) > 0 {
		faults = append(faults, fmt.Sprintf("%s cannot judge an app of a group: give torpor/query in its place, or an empty %s",
			metricsKey, GroupKey))
	}
	if s.SharesRoom() && len(s.Metrics) > 0 {
		faults = append(faults, fmt.Sprintf("%s, %s, %s and %s need an app that is judged by its traffic: "+
			"give torpor/query in place of %s, or remove them", keepWarmKey, turnKey, PauseKey, PlacesKey, metricsKey))
	}
	s.Awake = s.Awake.Except(s.Holidays)
	// The end of a turn holds new requests, and only the DLX can do that.
	s.StayInPath = s.StayInPath || s.HoldsRequests() || len(s.Models) > 0
	s.OptedOut, s.Invalid = given && !s.Enabled, strings.Join(faults, "; ")
	return s
}

// HeldUntil returns until when the app is held awake at now, and by which setting. The time is zero if it is not.
func (s *Settings) HeldUntil(now time.Time) (time.Time, string) {
	until := s.Awake.At(now).Until
	if s.AwakeUntil.After(now) && s.AwakeUntil.After(until) {
		return s.AwakeUntil, AwakeUntilKey
	}
	return until, AwakeKey
}

// SleepsAfterHours reports whether the end of torpor/awake puts the app to sleep, since idleness never does.
func (s *Settings) SleepsAfterHours() bool { return s.IdleAfter == Never && len(s.Awake) > 0 }

// SharesRoom reports whether the app ever gives way to another.
func (s *Settings) SharesRoom() bool { return s.KeepWarm > 0 || s.HoldsRequests() }

// HoldsRequests reports whether the app may give way while callers are connected to it.
func (s *Settings) HoldsRequests() bool {
	return s.Turn > 0 || s.LightSleep.Exists() || s.Places.Exists()
}
