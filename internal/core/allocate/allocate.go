// Package allocate asks the scheduler's own allocator whether claims for devices fit. It stands apart from package room
// because its libraries would double the size of each program that has that.
package allocate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"
)

const (
	// patience bounds one search, which constraints can make very long.
	patience = time.Second
	// mostExpressions is how many compiled selectors are kept.
	mostExpressions = 100
)

// An Allocator is safe for concurrent use.
type Allocator struct{ expressions func() *cel.Cache }

// New returns an allocator. Its first selector costs megabytes, and most clusters have none.
func New() Allocator {
	return Allocator{sync.OnceValue(func() *cel.Cache {
		return cel.NewCache(mostExpressions, cel.Features{EnableConsumableCapacity: true})
	})}
}

// Allocate is a part of room.Allocator. An object has the fields only of the features that the cluster has, so all are taken
// for enabled.
func (a Allocator) Allocate(
	node *corev1.Node, claims []*resourcev1.ResourceClaim, reachable []*resourcev1.ResourceSlice, classes []*resourcev1.DeviceClass,
	taken []resourcev1.DeviceRequestAllocationResult,
) ([]resourcev1.AllocationResult, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	features := structured.Features{
		AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true, DeviceBindingAndStatus: true,
		ConsumableCapacity: true,
	}
	allocator, err := structured.NewAllocator(ctx, features, stateOf(taken), classLister(classes), reachable, a.expressions())
	if err != nil {
		return nil, err
	}
	return allocator.Allocate(ctx, node, claims)
}

type classLister []*resourcev1.DeviceClass

func (all classLister) List() ([]*resourcev1.DeviceClass, error) { return all, nil }

func (all classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	if at := slices.IndexFunc(all, func(class *resourcev1.DeviceClass) bool { return class.Name == name }); at >= 0 {
		return all[at], nil
	}
	return nil, errors.New("there is no DeviceClass " + name)
}

func stateOf(taken []resourcev1.DeviceRequestAllocationResult) structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, result := range taken {
		switch id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device); {
		case ptr.Deref(result.AdminAccess, false):
		case result.ShareID == nil:
			state.AllocatedDevices.Insert(id)
		default:
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
	return state
}
