package autoscaler

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nuclio/logger"
	scalertypes "github.com/v3io/scaler-types"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	custommetrics "k8s.io/metrics/pkg/client/custom_metrics"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/scaling"
)

const metricsTimeout = 10 * time.Second

// A series is one custom metric of all objects of a kind in a namespace.
type series struct {
	namespace string
	kind      schema.GroupKind
	metric    string
}

// metrics judges resources by custom.metrics.k8s.io.
type metrics struct {
	// namespace is "*" if names carry their own.
	namespace string
	kind      schema.GroupKind
	// read returns the milli-value of each object.
	read func(series) (map[string]int64, error)
	log  logger.Logger
	// scaler is nil if it is no MetricsScaler. kindOf is nil if kind holds for all.
	scaler MetricsScaler
	kindOf func(scalertypes.Resource) schema.GroupKind
}

func newMetrics(kubeconfigPath, namespace string, kind schema.GroupKind, log logger.Logger) (*metrics, error) {
	config, err := kube.LoadConfig(kubeconfigPath)
	if err != nil {
		return nil, err
	}
	config.Timeout, config.QPS = metricsTimeout, -1
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, kube.Unreadable(err)
	}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(server))
	versions := custommetrics.NewAvailableAPIsGetter(server)
	client := custommetrics.NewForConfig(config, mapper, versions)
	read := func(s series) (map[string]int64, error) {
		list, err := client.NamespacedMetrics(s.namespace).GetForObjects(s.kind, labels.Everything(), s.metric, labels.Everything())
		if err != nil {
			// The adapter, or the kind, may be installed later.
			versions.Invalidate()
			if meta.IsNoMatchError(err) {
				mapper.Reset()
			}
			return nil, err
		}
		values := map[string]int64{}
		for _, item := range list.Items {
			name, value := item.DescribedObject.Name, item.Value.MilliValue()
			if item.Value.AsApproximateFloat64() >= math.MaxInt64/1000 {
				value = math.MaxInt64 // Its milli-value overflows.
			}
			if before, seen := values[name]; !seen || value > before {
				values[name] = value
			}
		}
		return values, nil
	}
	return &metrics{namespace: cmp.Or(namespace, "*"), kind: kind, read: read, log: log}, nil
}

// locate splits a resource's name into the series that would describe it, and its object's name.
func (m *metrics) locate(resource scalertypes.Resource) (series, string) {
	s, name := series{namespace: m.namespace, kind: m.kind}, resource.Name
	if namespace, rest, found := strings.Cut(name, "/"); found && m.namespace == "*" {
		s.namespace, name = namespace, rest
	}
	for _, kind := range scaling.BuiltInKinds() {
		if rest, found := strings.CutPrefix(name, strings.ToLower(kind.Name)+"/"); found {
			s.kind, name = schema.GroupKind{Group: kind.Resource.Group, Kind: kind.Name}, rest
		}
	}
	if m.kindOf != nil {
		s.kind, name = cmp.Or(m.kindOf(resource), s.kind), path.Base(name)
	}
	return s, name
}

// idle returns the resources whose every metric is there, and at most its threshold. It reads each series once.
func (m *metrics) idle(ctx context.Context, resources []scalertypes.Resource, now time.Time) []scalertypes.Resource {
	known := map[series]map[string]int64{}
	var idle []scalertypes.Resource
	for _, resource := range resources {
		if !isDue(resource, now) {
			continue
		}
		s, name := m.locate(resource)
		var missing string
		busy := func(limit scalertypes.ScaleResource) bool {
			s.metric = limit.GetKubernetesMetricName()
			if _, asked := known[s]; !asked {
				var err error
				if known[s], err = m.read(s); err != nil {
					m.log.WarnWith("Cannot read a custom metric, so its resources stay up", "metric", s.metric,
						"namespace", s.namespace, "error", err.Error())
				}
			}
			value, present := known[s][name]
			if !present {
				missing = s.metric + " for " + strings.ToLower(s.kind.Kind) + "/" + name
			}
			return !present || value > int64(limit.Threshold)
		}
		if !slices.ContainsFunc(resource.ScaleResources, busy) {
			idle = append(idle, resource)
		}
		if m.scaler != nil {
			m.scaler.NoteMetrics(ctx, resource, missing)
		}
	}
	return idle
}

// isDue reports whether a resource runs, and has done so for as long as its metrics look back.
func isDue(resource scalertypes.Resource, now time.Time) bool {
	if len(resource.ScaleResources) == 0 {
		return false
	}
	if resource.LastScaleEvent == nil {
		return true
	}
	switch *resource.LastScaleEvent {
	case scalertypes.ScaleToZeroCompletedScaleEvent:
		return false
	case scalertypes.ScaleToZeroStartedScaleEvent:
		return true
	default:
		return resource.LastScaleEventTime != nil && !slices.ContainsFunc(resource.ScaleResources,
			func(limit scalertypes.ScaleResource) bool {
				return now.Sub(*resource.LastScaleEventTime) < limit.WindowSize.Duration
			})
	}
}
