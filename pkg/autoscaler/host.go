// Package autoscaler hosts a ResourceScaler: it decides which resources are idle, and has the scaler put them to zero.
// It knows a scaler only by its interfaces.
package autoscaler

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/nuclio/errors"
	"github.com/nuclio/logger"
	scalertypes "github.com/v3io/scaler-types"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/core/fault"
)

// DefaultScaleInterval is the pause between rounds if neither the options nor the scaler give one.
const DefaultScaleInterval = 5 * time.Second

const (
	// maxInFlight paces the sleeps. One that has lasted for inFlightFor no longer counts, so slow ones hold up no other.
	maxInFlight, inFlightFor = 100, 20 * time.Second
	// refusedRounds is for how many rounds a resource is left alone after the scaler has kept it up.
	refusedRounds = 3
)

// Sources say where a TrafficScaler gets its evidence.
type Sources struct {
	// KubeletInsecureTLS accepts a kubelet's certificate that the cluster's CA has not signed.
	KubeletInsecureTLS bool
	// PrometheusURL is the server that answers torpor/query, or empty.
	PrometheusURL string
	// Settle is how long a change of routing takes to reach every caller. Zero leaves it to the DLX.
	Settle time.Duration
	// Interval, if set, has the scaler judge that often, and put idle resources to zero by itself. NewHost sets it.
	Interval time.Duration
}

// A TrafficScaler is a ResourceScaler that can tell idleness by itself. A scaler need not be one.
type TrafficScaler interface {
	// Attach is called once, before any Survey.
	Attach(ctx context.Context, sources Sources) error
	// Survey is called once a round in place of GetResources. It returns the resources that are idle, and others that
	// the host may find idle by their metrics.
	Survey(ctx context.Context) (idle, others []scalertypes.Resource, err error)
}

// Options are a host's settings. One that is empty is taken from the scaler's GetConfig.
type Options struct {
	// KubeconfigPath is empty for the pod's service account.
	KubeconfigPath string
	// Namespace is "*" for all.
	Namespace     string
	ScaleInterval time.Duration
	// MetricsResource is the kind that custom metrics describe. It defaults to each resource's own, or Deployment.apps.
	MetricsResource schema.GroupKind
	Sources         Sources
}

// A Host runs one scaler.
type Host struct {
	scaler   scalertypes.ResourceScaler
	interval time.Duration
	metrics  *metrics
	log      logger.Logger

	mu sync.Mutex
	// busy has each resource that is being scaled, with a zero time, or is left alone until a time.
	busy     map[string]time.Time
	inFlight int
}

// NewHost checks the options, and attaches the scaler if it is a TrafficScaler.
func NewHost(ctx context.Context, scaler scalertypes.ResourceScaler, options Options, log logger.Logger) (*Host, error) {
	if options.ScaleInterval < 0 {
		return nil, errors.Errorf("--scale-interval is %s: give a duration above zero, such as 5s", options.ScaleInterval)
	}
	config, err := scaler.GetConfig()
	if err != nil {
		return nil, fault.Wrap(err, "get the scaler's options")
	}
	config = cmp.Or(config, &scalertypes.ResourceScalerConfig{})
	given := config.AutoScalerOptions
	h := &Host{scaler: scaler, log: log, busy: map[string]time.Time{}}
	h.interval = cmp.Or(options.ScaleInterval, max(given.ScaleInterval.Duration, 0), DefaultScaleInterval)
	h.metrics, err = newMetrics(cmp.Or(options.KubeconfigPath, config.KubeconfigPath), cmp.Or(options.Namespace, given.Namespace),
		cmp.Or(options.MetricsResource, given.GroupKind, schema.GroupKind{Group: "apps", Kind: "Deployment"}), log)
	if err != nil {
		return nil, err
	}
	h.metrics.scaler, _ = scaler.(MetricsScaler)
	if options.MetricsResource.Empty() && h.metrics.scaler != nil {
		h.metrics.kindOf = h.metrics.scaler.MetricsKind
	}
	if traffic, ok := scaler.(TrafficScaler); ok {
		options.Sources.Interval = h.interval
		err := traffic.Attach(ctx, options.Sources)
		if err != nil {
			return nil, err
		}
	}
	return h, nil
}

// Run looks for idle resources once every interval, until ctx ends.
func (h *Host) Run(ctx context.Context) {
	var scaling sync.WaitGroup
	defer scaling.Wait()
	tick := time.NewTicker(h.interval)
	defer tick.Stop()
	for {
		idle, err := h.findIdle(ctx)
		if err != nil && ctx.Err() == nil {
			h.log.WarnWith("Cannot tell what is idle, so nothing is", "error", err.Error())
		}
		for _, resource := range h.claim(idle) {
			scaling.Go(func() { h.sleep(ctx, resource) })
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func (h *Host) findIdle(ctx context.Context) (idle []scalertypes.Resource, err error) {
	// A resource whose sleep ends during the round would otherwise be judged by what it was before.
	h.mu.Lock()
	maps.DeleteFunc(h.busy, func(_ string, until time.Time) bool { return !until.IsZero() && !time.Now().Before(until) })
	h.mu.Unlock()
	var others []scalertypes.Resource
	if traffic, ok := h.scaler.(TrafficScaler); ok {
		idle, others, err = traffic.Survey(ctx)
	} else {
		others, err = h.scaler.GetResources()
	}
	if err != nil {
		return nil, err
	}
	return append(idle, h.metrics.idle(ctx, others, time.Now())...), nil
}

// claim returns those of idle that may be scaled now.
func (h *Host) claim(idle []scalertypes.Resource) []scalertypes.Resource {
	h.mu.Lock()
	defer h.mu.Unlock()
	var claimed []scalertypes.Resource
	for _, resource := range idle {
		if _, busy := h.busy[resource.Name]; !busy && h.inFlight < maxInFlight {
			h.busy[resource.Name], claimed = time.Time{}, append(claimed, resource)
			h.inFlight++
		}
	}
	return claimed
}

func (h *Host) sleep(ctx context.Context, resource scalertypes.Resource) {
	h.log.InfoWith("Idle", "resource", resource.Name)
	land := sync.OnceFunc(func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.inFlight--
	})
	defer land()
	defer time.AfterFunc(inFlightFor, land).Stop()
	err := h.scaler.SetScaleCtx(ctx, []scalertypes.Resource{resource}, 0)
	until := time.Now()
	if err != nil {
		h.log.InfoWith("Not scaled to zero", "resource", resource.Name, "reason", fault.Line(err))
		until = until.Add(refusedRounds * h.interval)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.busy[resource.Name] = until
}

// The rest of this file has what a scaler may offer beside the ResourceScaler's methods.

// A MetricsScaler has resources of several kinds, and can tell their owners of a metric that is missing.
type MetricsScaler interface {
	// MetricsKind returns the kind by which the custom metrics API knows a resource, or the zero value for the host's.
	MetricsKind(resource scalertypes.Resource) schema.GroupKind
	// NoteMetrics is called each time that a resource is judged by its metrics. missing names one that has no value, or is empty.
	NoteMetrics(ctx context.Context, resource scalertypes.Resource, missing string)
}

// Stalled returns the error of a scaler that has the method Stalled, and whose work has hung.
func Stalled(scaler scalertypes.ResourceScaler) error {
	if watched, can := scaler.(interface{ Stalled() error }); can {
		return watched.Stalled()
	}
	return nil
}
