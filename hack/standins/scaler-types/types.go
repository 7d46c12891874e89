// Package scalertypes stands in for github.com/v3io/scaler-types, and has only what Torpor uses.
package scalertypes

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A ResourceScaler is what a host drives. Package resourcescaler says what each method does in Torpor.
type ResourceScaler interface {
	GetConfig() (*ResourceScalerConfig, error)
	GetResources() ([]Resource, error)
	ResolveServiceName(resource Resource) (string, error)
	SetScale(resources []Resource, size int) error
	SetScaleCtx(ctx context.Context, resources []Resource, size int) error
}

// A Resource is one app.
type Resource struct {
	Name               string
	ScaleResources     []ScaleResource
	LastScaleEvent     *ScaleEvent
	LastScaleEventTime *time.Time
}

// A ScaleResource is a metric, and the most that it may be for an idle app.
type ScaleResource struct {
	MetricName string
	Threshold  int
	WindowSize Duration
}

// GetKubernetesMetricName returns a name such as requests_per_10m.
func (r ScaleResource) GetKubernetesMetricName() string {
	window := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(r.WindowSize.String())
	return r.MetricName + "_per_" + window
}

// A Duration is a span of time.
type Duration struct{ time.Duration }

// A ScaleEvent is the last thing that happened to a resource.
type ScaleEvent string

// The events. Their texts are the stand-in's own, so compare them by name.
const (
	ResourceUpdatedScaleEvent        ScaleEvent = "updated"
	ScaleToZeroStartedScaleEvent     ScaleEvent = "stopping"
	ScaleToZeroCompletedScaleEvent   ScaleEvent = "stopped"
	ScaleFromZeroStartedScaleEvent   ScaleEvent = "starting"
	ScaleFromZeroCompletedScaleEvent ScaleEvent = "started"
)

// ResourceScalerConfig is what a scaler asks of its host and of the DLX.
type ResourceScalerConfig struct {
	KubeconfigPath    string
	AutoScalerOptions AutoScalerOptions
	DLXOptions        DLXOptions
}

// AutoScalerOptions are for the host.
type AutoScalerOptions struct {
	Namespace     string
	GroupKind     schema.GroupKind
	ScaleInterval Duration
}

// DLXOptions are for the DLX.
type DLXOptions struct {
	Namespace, ListenAddress, TargetNameHeader, TargetPathHeader string
	TargetPort                                                   int
	ResourceReadinessTimeout                                     Duration
}
