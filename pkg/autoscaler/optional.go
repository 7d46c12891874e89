package autoscaler

import (
	"context"

	scalertypes "github.com/v3io/scaler-types"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file has what a scaler may offer beside the ResourceScaler's methods.

// A Stopper can put a resource to zero without waiting for its pods to end, which can take hours.
type Stopper interface {
	// Stop is called in place of SetScaleCtx with 0.
	Stop(ctx context.Context, resource scalertypes.Resource) error
}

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
