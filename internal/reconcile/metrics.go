package reconcile

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/diagnose"
	"github.com/torpor/torpor/internal/lifecycle"
)

const started = "started"

// Metrics are about an install's apps. Only the holder of the Lease counts, so their sum over all pods is the install's.
// No label names an app.
type Metrics struct {
	// held is the cache while the process holds the Lease, and else nil.
	held     atomic.Pointer[cluster.Cache]
	holder   *prometheus.Desc
	apps     *prometheus.Desc
	wakes    *prometheus.CounterVec
	wakeTime prometheus.Histogram
	asleep   prometheus.Counter
}

// NewMetrics returns a prometheus.Collector, for Stand to count in.
func NewMetrics() *Metrics {
	m := &Metrics{
		holder: prometheus.NewDesc("torpor_lease_held", "1 in the process that reconciles the install.", nil, nil),
		apps:   prometheus.NewDesc("torpor_apps", "Enrolled apps, by phase.", []string{"phase"}, nil),
		wakes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "torpor_wakes_total", Help: "Wakes that have ended, by outcome: started, or the class of the failure.",
		}, []string{"outcome"}),
		wakeTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "torpor_wake_duration_seconds", Help: "Time from the first caller until the kubelet calls a pod Ready.",
			Buckets: []float64{1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800},
		}),
		asleep: prometheus.NewCounter(prometheus.CounterOpts{Name: "torpor_asleep_seconds_total", Help: "Time that apps have slept, added up."}),
	}
	for _, outcome := range []diagnose.Class{started, diagnose.Image, diagnose.Crash, diagnose.NoCapacity, diagnose.Timeout} {
		m.wakes.WithLabelValues(string(outcome))
	}
	return m
}

// Describe is a part of prometheus.Collector.
func (m *Metrics) Describe(into chan<- *prometheus.Desc) {
	into <- m.holder
	into <- m.apps
	m.wakes.Describe(into)
	m.wakeTime.Describe(into)
	m.asleep.Describe(into)
}

// Collect is a part of prometheus.Collector.
func (m *Metrics) Collect(into chan<- prometheus.Metric) {
	holding, phases := 0.0, map[app.Phase]float64{app.Awake: 0, app.Drowsy: 0, app.Closing: 0, app.Asleep: 0, app.Waking: 0, app.Stopped: 0}
	if cache := m.held.Load(); cache != nil {
		holding = 1
		for _, a := range cache.Apps(time.Now()) {
			if a.Record != nil {
				phases[a.Record.Phase]++
			}
		}
	}
	into <- prometheus.MustNewConstMetric(m.holder, prometheus.GaugeValue, holding)
	for phase, count := range phases {
		into <- prometheus.MustNewConstMetric(m.apps, prometheus.GaugeValue, count, string(phase))
	}
	m.wakes.Collect(into)
	m.wakeTime.Collect(into)
	m.asleep.Collect(into)
}

// countSleep adds the time since the last look at an app that slept then, and returns what the next look needs.
func (m *Metrics) countSleep(last time.Time, record *app.Record, now time.Time) time.Time {
	if !last.IsZero() {
		m.asleep.Add(now.Sub(last).Seconds())
	}
	if record != nil && record.Phase == app.Asleep {
		return now
	}
	return time.Time{}
}

// countWake counts a step that has ended a wake.
func (m *Metrics) countWake(before *app.Record, step lifecycle.Step) {
	switch after := step.Record; {
	case before == nil || before.Phase != app.Waking:
	case after.Failed && !before.Failed:
		m.wakes.WithLabelValues(string(after.Failure.Class)).Inc()
	case after.Started.After(before.Started) && !before.Starting.IsZero():
		m.wakes.WithLabelValues(started).Inc()
		m.wakeTime.Observe(after.Ledger.LastStart().Seconds())
	}
}
