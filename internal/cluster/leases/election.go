package leases

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/process/logs"
)

// RoomLeaseName is the name of the Lease whose holder makes room, and books the savings.
const RoomLeaseName = "torpor-room"

// A Lease is short, because a dead DLX stays in the slices until someone leads.
const (
	leaseDuration = 10 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = time.Second
)

// An Election picks the one process of an install that does a job.
type Election struct {
	Clients *kube.Clients
	// Install returns the install as it is at present.
	Install func() *install.Install
	// Lease is LeaseName or RoomLeaseName.
	Lease string
	Log   logs.Logger
}

// Run competes for the Lease until ctx ends, and calls work whenever it holds it. It gives the Lease up only after work
// has returned.
func (e Election) Run(ctx context.Context, work func(term context.Context)) {
	host, _ := os.Hostname() // Only a hint for people.
	identity := host + "_" + rand.Text()[:8]
	for ctx.Err() == nil {
		e.runOneTerm(ctx, identity, work)
	}
}

func (e Election) runOneTerm(ctx context.Context, identity string, work func(term context.Context)) {
	holding, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	won := make(chan context.Context, 1)
	var electing sync.WaitGroup
	defer electing.Wait()
	defer giveUp()
	electing.Go(func() {
		leaderelection.RunOrDie(holding, leaderelection.LeaderElectionConfig{
			Lock: &lock{ensure: e.ensure, LeaseLock: resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: e.Install().Namespace, Name: e.Lease},
				Client:     e.Clients.Typed.Coordination,
				LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
			}},
			LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(term context.Context) { won <- term },
				OnStoppedLeading: func() {},
			},
		})
	})
	select {
	case <-ctx.Done():
	case term := <-won:
		term, end := context.WithCancel(term)
		defer end()
		defer context.AfterFunc(ctx, end)()
		e.Log.InfoWith("Holding the Lease", "lease", e.Lease, "identity", identity)
		work(term)
		e.Log.InfoWith("No longer holding the Lease", "lease", e.Lease, "identity", identity)
	}
}

// ensure makes the Lease if it is missing.
func (e Election) ensure(ctx context.Context) error {
	in, err := Ensure(ctx, e.Clients, e.Install())
	if err != nil || e.Lease == install.LeaseName {
		return err
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.Lease, OwnerReferences: in.Owners()}}
	_, err = e.Clients.Typed.Coordination.Leases(in.Namespace).Create(ctx, lease, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// lock makes a Lease with the spec or the owners that client-go's own would leave out.
type lock struct {
	resourcelock.LeaseLock
	ensure func(context.Context) error
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.ensure(ctx)
	if err != nil {
		return err
	}
	current, _, err := l.Get(ctx)
	if err != nil {
		return err
	}
	if current.HolderIdentity != "" {
		return errors.New("another process holds the new Lease")
	}
	return l.Update(ctx, record)
}
