package dlx

import "github.com/prometheus/client_golang/prometheus"

// collectors returns what this replica counts by itself. No label names an app, so their number is bounded.
func (r *replica) collectors() []prometheus.Collector {
	return []prometheus.Collector{
		r.relay.Refusals,
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "torpor_connections_total", Help: "Connections that this DLX has taken."},
			func() float64 { return float64(r.relay.Accepted()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "torpor_held_connections", Help: "Callers that this DLX holds for a pod."},
			func() float64 { return float64(r.apps.held.Taken()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "torpor_caller_memory_bytes", Help: "Memory that the callers of this DLX take."},
			func() float64 { return float64(r.relay.Memory().Taken()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "torpor_caller_memory_limit_bytes", Help: "Memory that they may take."},
			func() float64 { return float64(r.relay.Memory().Limit()) }),
	}
}
