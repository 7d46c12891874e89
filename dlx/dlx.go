// Package dlx is the proxy that stands in for an app: it holds connections while the app has no ready pod, wakes it,
// forwards them, and reports their use.
package dlx

import (
	"cmp"
	"context"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/nuclio/logger"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/page"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/write"
	"github.com/torpor/torpor/internal/controllers"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/internal/process/health"
	"github.com/torpor/torpor/internal/process/logs"
)

// spareDescriptors are kept for the API server, probes and kernel pipes.
const spareDescriptors = 512

// A replica is one running DLX.
type replica struct {
	options Options
	log     logger.Logger
	cache   *loop.Env
	relay   *relay.Server
	apps    *apps
	ports   *ports
	report  *reporter
	// closed means that it no longer takes connections.
	closed atomic.Bool
}

// Run runs a replica until ctx ends. It then leaves the endpoints, lets that settle, and finishes what it holds before
// it returns.
func Run(ctx context.Context, options Options, log logger.Logger) error {
	if err := options.check(); err != nil {
		return err
	}
	host, _ := os.Hostname() // Without a name it finds no pod, and says so.
	options.PodName = cmp.Or(options.PodName, host)
	descriptors, err := descriptorLimit()
	if err != nil {
		return err
	}
	waiting, err := page.Load(options.WaitingPage)
	if err != nil {
		return err
	}
	r := &replica{options: options, log: log}
	ready := atomic.Pointer[replica]{}
	monitor, err := health.Serve(options.HealthAddress, options.Pprof, health.Part{
		Ready: func() bool { return ready.Load() != nil && ready.Load().ready() },
		Stalled: func() error {
			if ready.Load() == nil {
				return nil
			}
			return r.cache.Stalled()
		},
	})
	if err != nil {
		return err
	}
	defer monitor.Close()
	metrics := controllers.NewMetrics()
	r.cache, err = open(ctx, options, &metrics.Refusals, log)
	if err != nil {
		return err
	}
	defer r.cache.Close()

	held := min(options.MaxHeld, descriptors*3/4)
	limits := relay.Limits{Descriptors: descriptors, Memory: options.callersMemory(), HeaderTimeout: options.HeaderTimeout}
	if r.relay, err = relay.NewServer(limits, waiting); err != nil {
		return fault.Wrap(err, "wait for connections")
	}
	r.report, r.apps, r.ports = newReporter(r), newApps(r, gate.NewBudget(held)), newPorts(r)
	monitor.Metrics.MustRegister(append(r.collectors(), metrics)...)

	// All of this goes on while the replica drains.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	defer r.cache.Changes.Workload.Subscribe(r.apps.queue.Add)()
	defer r.cache.Changes.Everything.Subscribe(r.apps.allDue.Raise)()
	defer r.cache.Changes.Ports.Subscribe(r.apps.portsDue.Raise)()
	if err = r.ports.openShared(); err == nil {
		r.apps.refreshAll()
		r.ports.follow(r.cache.Ports().Claims)
	}
	running.Go(func() { r.apps.run(working) })
	if err == nil {
		running.Go(func() { r.report.run(working) })
		running.Go(func() { controllers.Lead(working, r.cache, metrics) })
		ready.Store(r)
		log.InfoWith("Serving", "namespace", r.cache.Install().Serves, "maxHeld", held, "openFiles", descriptors,
			"callersMemory", limits.Memory)
		<-ctx.Done()
		r.leaveEndpoints(working)
	}
	r.finish(working)
	return err
}

func descriptorLimit() (int, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fault.Wrap(err, "read the open-file limit")
	}
	all := int(min(limit.Cur, 1<<30)) //nolint:gosec // Bounded.
	return all - min(spareDescriptors, all/2), nil
}

func open(ctx context.Context, options Options, refusals *write.Refusals, log logs.Logger) (*loop.Env, error) {
	serves, err := leases.ReadServes(options.Namespace)
	if err != nil {
		return nil, err
	}
	clients, err := kube.Open(options.KubeconfigPath)
	if err != nil {
		return nil, err
	}
	// An install's home is where its DLX runs.
	home := cmp.Or(leases.PinnedHome(), kube.PodNamespace(), install.DefaultSpec(serves).Scope(), "default")
	address, _ := options.address() // Checked.
	in, err := leases.Publish(ctx, clients, home, serves, func(spec *install.Spec) {
		spec.Settle.Duration, spec.NameHeader, spec.SharedPort = options.Settle, options.TargetNameHeader, int32(address.Port())
		spec.DNSCache = &metav1.Duration{Duration: options.DNSCache}
		spec.Defaults, _ = settings.ParseDefaults(options.Defaults) // Checked.
		spec.Enrols = options.NamespaceSelector
		spec.Placeholder = stored.PlaceholderImage{
			Image: options.PlaceholderImage, PullPolicy: options.PlaceholderPullPolicy, PullSecrets: options.PlaceholderPullSecrets,
		}
	})
	if err != nil {
		return nil, err
	}
	return loop.Open(ctx, clients, in, refusals, log)
}

func (r *replica) ready() bool { return r.report.published.Load() && !r.closed.Load() }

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
