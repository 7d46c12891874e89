// Package resourcescaler is Torpor as a ResourceScaler of github.com/v3io/scaler-types. It puts enrolled apps to sleep
// and wakes them, and it runs the controller whenever it holds the install's Lease.
package resourcescaler

import (
	"context"
	stderrors "errors"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nuclio/errors"
	"github.com/prometheus/client_golang/prometheus"
	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/controllers"
	"github.com/torpor/torpor/internal/core/allocate"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/process/logs/jsonlog"
)

// requestTimeout bounds the methods that take no context and do not wait.
const requestTimeout = 30 * time.Second

// A KeptUpError is what SetScale(0) returns if use, or a rule, kept an app up. App names the workload and its
// namespace, and Reason says why.
type KeptUpError = actions.KeptUpError

type scaler struct {
	prometheus.Collector
	kubeconfigPath string
	// serves is a namespace, or install.AllNamespaces.
	serves string
	// bareNames is set by NewPlugin.
	bareNames bool
	actions   *actions.Client
	member    *controllers.Member
	attached  atomic.Pointer[attachment]
}

// New returns the scaler of one namespace, or of all for "" and "*". An empty kubeconfigPath means the pod's service
// account. The scaler works in the background until it is closed: it is an io.Closer. It is a
// prometheus.Collector too.
//
// A resource's name is NAME in a scaler of one namespace, and NAMESPACE/NAME otherwise. KIND/ goes before NAME where
// two kinds share one.
func New(kubeconfigPath, namespace string) (scalertypes.ResourceScaler, error) {
	serves, err := leases.ReadServes(install.DefaultSpec(namespace).Serves)
	if err != nil {
		return nil, err
	}
	clients, err := kube.Open(kubeconfigPath)
	if err != nil {
		return nil, err
	}
	metrics := controllers.NewMetrics()
	s := &scaler{Collector: metrics, kubeconfigPath: kubeconfigPath, serves: serves}
	if s.actions, err = actions.New(clients); err != nil {
		return nil, err
	}
	log, err := jsonlog.New("resourcescaler", os.Stderr)
	if err != nil {
		return nil, err
	}
	s.member = controllers.Join(clients, serves, allocate.New(), metrics, log)
	return s, nil
}

// Close gives up the Lease and stops the watches.
func (s *scaler) Close() error {
	s.member.Close()
	return nil
}

// SetScale is SetScaleCtx with a deadline of 30 minutes.
func (s *scaler) SetScale(resources []scalertypes.Resource, size int) error {
	return s.SetScaleCtx(context.Background(), resources, size)
}

// SetScaleCtx changes all resources at once. For 0 it returns when their pods are gone, or with a *KeptUpError. For more
// it returns when that many pods are Ready and the Services are handed back, or with a *workload.WaitError. If a name is
// not that of an enrolled app, nothing changes.
//
// A size of 1 asks only that the app runs, since v3io's DLX gives it for every wake. A running app keeps its size, and a
// sleeping one gets the size that a caller would wake it to.
func (s *scaler) SetScaleCtx(ctx context.Context, resources []scalertypes.Resource, size int) error {
	if size < 0 || size > math.MaxInt32 {
		return errors.Errorf("%d is not a size: give 0 to sleep, or the number of pods to wake to", size)
	}
	wake := actions.WakeOptions{By: "the scaler's host", Size: int32(size)}
	if size == 1 {
		wake.Size, wake.FirstPod = 0, true
	}
	apps := make([]*app.App, len(resources))
	for i, resource := range resources {
		a, err := s.find(ctx, resource)
		if err != nil {
			return err
		}
		apps[i] = a
	}
	// An app's first record comes from a controller, which may have to be this one.
	env, _ := s.member.Joined(ctx)
	failures := make([]error, len(apps))
	var scaling sync.WaitGroup
	for i, a := range apps {
		scaling.Go(func() {
			if size == 0 {
				_, failures[i] = s.actions.Sleep(ctx, lookup.Ref(a.Workload), s.sleepOptions(ctx, resources[i]))
			} else {
				_, failures[i] = s.actions.Wake(ctx, lookup.Ref(a.Workload), wake)
			}
			if env != nil && size == 0 {
				env.Write.NoteOutcome(a.Workload, failures[i])
			}
		})
	}
	scaling.Wait()
	return stderrors.Join(failures...)
}
