package apps

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/write"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

const started = "started"

// Metrics are about an install's apps. Only the holder of the Lease counts, but for refused writes, so their sum over
// all pods is the install's. No label names an app.
type Metrics struct {
	// Refusals are for this process's Writer.
	Refusals write.Refusals

	holder         prometheus.Gauge
	apps, problems *prometheus.GaugeVec
	wakes          *prometheus.CounterVec
	wakeTime       prometheus.Histogram
	asleep         prometheus.Counter

	mu        sync.Mutex
	standings map[types.UID]standing
	// sleepers is how many apps have slept since counted.
	sleepers float64
	counted  time.Time
}

// A standing is how an app is counted.
type standing struct {
	phase   stored.Phase
	problem app.Problem
	// saves means that it sleeps, and its pods are gone.
	saves bool
}

// NewMetrics returns a prometheus.Collector, for Run to count in.
func NewMetrics() *Metrics {
	m := &Metrics{
		standings: map[types.UID]standing{},
		holder: prometheus.NewGauge(prometheus.GaugeOpts{Name: "torpor_lease_held",
			Help: "1 in the process that is the install's leader."}),
		apps: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "torpor_apps", Help: "Enrolled apps, by phase."}, []string{"phase"}),
		problems: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "torpor_app_problems", Help: "Apps for which Torpor cannot do what their owners ask, by cause.",
		}, []string{"cause"}),
		wakes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "torpor_wakes_total", Help: "Wakes that have ended, by outcome: started, or the class of the failure.",
		}, []string{"outcome"}),
		wakeTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "torpor_wake_duration_seconds", Help: "Time from the first caller until the kubelet calls a pod Ready.",
			Buckets: []float64{1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800},
		}),
		asleep: prometheus.NewCounter(prometheus.CounterOpts{Name: "torpor_asleep_seconds_total",
			Help: "Time that apps have slept, added up."}),
	}
	for _, outcome := range []diagnose.Class{started, diagnose.Image, diagnose.Crash, diagnose.NoCapacity,
		diagnose.Forbidden, diagnose.Timeout} {
		m.wakes.WithLabelValues(string(outcome))
	}
	for _, phase := range []stored.Phase{stored.PhaseAwake, stored.PhaseDrowsy, stored.PhaseClosing, stored.PhaseAsleep,
		stored.PhaseWaking, stored.PhaseStopped, stored.PhasePaused} {
		m.apps.WithLabelValues(string(phase))
	}
	for _, problem := range app.Problems() {
		m.problems.WithLabelValues(string(problem))
	}
	return m
}

// Describe is a part of prometheus.Collector.
func (m *Metrics) Describe(into chan<- *prometheus.Desc) {
	for _, collector := range m.collectors() {
		collector.Describe(into)
	}
}

// Collect is a part of prometheus.Collector.
func (m *Metrics) Collect(into chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countSleep(time.Now())
	m.problems.WithLabelValues(string(keepawake.WriteRefused)).Set(float64(m.Refusals.Count()))
	for _, collector := range m.collectors() {
		collector.Collect(into)
	}
}

func (m *Metrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.holder, m.apps, m.problems, m.wakes, m.wakeTime, m.asleep}
}

// lead begins a term of the Lease. Its end takes every app out of the counts.
func (m *Metrics) lead() (end func()) {
	m.holder.Set(1)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.countSleep(time.Now())
		for _, last := range m.standings {
			m.count(last, -1)
		}
		clear(m.standings)
		m.holder.Set(0)
	}
}

// note takes in how an app is now. a is nil if it is not the install's any more.
func (m *Metrics) note(uid types.UID, a *app.App, now time.Time) {
	var next standing
	if a != nil {
		next.problem = a.Problem()
		if a.Record != nil {
			next.phase = a.Record.ShownPhase()
			next.saves = next.phase == stored.PhaseAsleep && !a.Record.Sleep().PodsRemain
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countSleep(now)
	m.count(m.standings[uid], -1)
	m.count(next, 1)
	m.standings[uid] = next
	if next == (standing{}) {
		delete(m.standings, uid)
	}
}

func (m *Metrics) count(s standing, by float64) {
	if s.phase != "" {
		m.apps.WithLabelValues(string(s.phase)).Add(by)
	}
	if s.saves {
		m.sleepers += by
	}
	if s.problem != "" {
		m.problems.WithLabelValues(string(s.problem)).Add(by)
	}
}

// countSleep adds the time that the apps have slept since it was last called.
func (m *Metrics) countSleep(now time.Time) {
	if now.After(m.counted) {
		m.asleep.Add(m.sleepers * now.Sub(m.counted).Seconds())
		m.counted = now
	}
}

// countWake counts a step that has ended a wake.
func (m *Metrics) countWake(before *lifecycle.Record, step lifecycle.Step) {
	switch after := step.Record; {
	case before == nil || before.Phase() != stored.PhaseWaking:
	case after.StartHasFailed() && !before.StartHasFailed():
		m.wakes.WithLabelValues(string(after.LastFailure.Class)).Inc()
	case after.LastStarted.After(before.LastStarted) && before.Starting():
		m.wakes.WithLabelValues(started).Inc()
		m.wakeTime.Observe(after.Savings.LastStart().Seconds())
	}
}
