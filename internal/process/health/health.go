// Package health serves a long-running part's probes and metrics.
package health

import (
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/torpor/torpor/internal/core/fault"
)

// A Monitor answers /healthz, /readyz and /metrics.
type Monitor struct {
	// Metrics takes the part's own collectors.
	Metrics *prometheus.Registry
	server  http.Server
	serving sync.WaitGroup
}

// A Part is what a monitor asks.
type Part struct {
	Ready func() bool
	// Stalled fails both probes with its error.
	Stalled func() error
}

// Serve starts a monitor on address. With an empty address it listens nowhere.
func Serve(address string, profiles bool, part Part) (*Monitor, error) {
	m := &Monitor{Metrics: prometheus.NewRegistry()}
	if address == "" {
		return m, nil
	}
	listener, err := net.Listen("tcp", address) //nolint:noctx // Binding does not wait.
	if err != nil {
		return nil, fault.Wrap(err, "listen on --health-address")
	}
	m.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", probe(part.Stalled, func() bool { return true }))
	mux.Handle("GET /readyz", probe(part.Stalled, part.Ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.Metrics, promhttp.HandlerOpts{}))
	if profiles {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	m.server.Handler, m.server.ReadHeaderTimeout = mux, 10*time.Second
	m.serving.Go(func() { _ = m.server.Serve(listener) }) // It returns when it is closed.
	return m, nil
}

func probe(stalled func() error, ready func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := stalled(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else if !ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	}
}

// Close stops the monitor.
func (m *Monitor) Close() {
	_ = m.server.Close()
	m.serving.Wait()
}
