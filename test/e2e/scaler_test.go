//go:build cluster

package e2e

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/autoscaler"
	"github.com/torpor/torpor/resourcescaler"
)

func newScaler(t *testing.T, namespace string) scalertypes.ResourceScaler {
	t.Helper()
	scaler, err := resourcescaler.New(os.Getenv("KUBECONFIG"), namespace)
	check(t, err)
	t.Cleanup(func() { check(t, scaler.(io.Closer).Close()) })
	return scaler
}

func resources(names ...string) []scalertypes.Resource {
	all := make([]scalertypes.Resource, len(names))
	for i, name := range names {
		all[i].Name = name
	}
	return all
}

func wantKeptUp(t *testing.T, err error, reason string) {
	t.Helper()
	var keptUp *resourcescaler.KeptUpError
	if !errors.As(err, &keptUp) {
		t.Fatalf("got %v, want a KeptUpError", err)
	}
	wantText(t, keptUp.Reason, reason)
}

func TestScalerKeepsItsContract(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s, stranger := p.deploy(setting("metrics", "absent<=5/10m")), p.deploy(notEnrolled, gated)
	p.deploy(gated) // v3io's host would take an app with no metrics for idle.
	s.awaitDirect()
	scaler, name := newScaler(t, "*"), p.namespace+"/"+s.Name
	wantEvent := func(want scalertypes.ScaleEvent, at time.Time) {
		t.Helper()
		eventually(t, "the last event is "+string(want), func() bool {
			all, err := scaler.GetResources()
			check(t, err)
			all = slices.DeleteFunc(all, func(r scalertypes.Resource) bool { return !strings.HasPrefix(r.Name, p.namespace+"/") })
			if len(all) != 1 || all[0].Name != name || all[0].ScaleResources[0].GetKubernetesMetricName() != "absent_per_10m" {
				t.Fatalf("the resources are %v", all)
			}
			return *all[0].LastScaleEvent == want && all[0].LastScaleEventTime.Equal(at)
		})
	}
	wantEvent(scalertypes.ResourceUpdatedScaleEvent, s.await("is enrolled", func(now state) bool { return now.Phase != "" }).Updated)
	if service, err := scaler.ResolveServiceName(resources(name)[0]); service != s.Name+"."+p.namespace {
		t.Errorf("its Service is %q, %v", service, err)
	}
	config, err := scaler.GetConfig()
	check(t, err)
	if config.AutoScalerOptions.Namespace != "*" || config.DLXOptions.TargetNameHeader != "X-App-Target" || config.DLXOptions.ListenAddress != ":8090" {
		t.Errorf("the options are %+v", config)
	}

	for _, bad := range []string{p.namespace + "/" + stranger.Name, p.namespace + "/nobody", s.Name} {
		if err := scaler.SetScale(resources(name, bad), 0); err == nil || s.state().SleepRequest.ID != "" || s.current().Size != 1 {
			t.Errorf("with the name %q, the error is %v and the size %d", bad, err, s.current().Size)
		}
	}

	busy := s.steady(oneShot(), 100*time.Millisecond, 16)
	wantKeptUp(t, scaler.SetScale(resources(name), 0), "in use")
	busy.stop()

	check(t, scaler.SetScale(resources(name), 0))
	if now := s.state(); now.Phase != stored.PhaseAsleep || len(now.pods) != 0 {
		t.Errorf("SetScale(0) returned with %d pods, in phase %s", len(now.pods), now.Phase)
	}
	wantEvent(scalertypes.ScaleToZeroCompletedScaleEvent, s.state().Since)

	check(t, scaler.SetScaleCtx(patient(t), resources(name), 2))
	if now := s.state(); now.serving() != 2 || len(s.listed()) != 0 {
		t.Errorf("SetScale(2) returned with %d ready pods, and the DLX at %v", now.serving(), s.listed())
	}
	wantEvent(scalertypes.ScaleFromZeroCompletedScaleEvent, s.state().Started)

	// v3io's DLX asks for 1 at every wake.
	check(t, scaler.SetScale(resources(name), 1))
	if size := s.current().Size; size != 2 {
		t.Errorf("SetScale(1) took a running app from 2 to %d", size)
	}
}

func TestJudgementFromBeforeAWakeIsNotActedOn(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(asleep, fakeReady, setting("metrics", "absent<=5/10m"))
	plain, attached := newScaler(t, p.namespace), newScaler(t, p.namespace)
	check(t, attached.(autoscaler.TrafficScaler).Attach(t.Context(), autoscaler.Sources{}))
	describe := func() []scalertypes.Resource {
		all, err := plain.GetResources()
		if err != nil || len(all) != 1 {
			t.Fatalf("the resources are %v: %v", all, err)
		}
		return all
	}
	old := describe()

	check(t, plain.SetScale(old, 2))
	wantKeptUp(t, attached.SetScale(old, 0), "since it was judged idle")
	check(t, attached.SetScale(describe(), 0))

	check(t, plain.SetScale(old, 1))
	if size := s.current().Size; size != 2 {
		t.Errorf("SetScale(1) woke to %d an app that had 2 before its sleep", size)
	}
	check(t, plain.SetScale(old, 0))
}

func TestUseBetweenTheVerdictAndTheRequestKeepsAnAppUp(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t).install("dlx.replicas=1")
	p.scalePart("autoscaler", 0)
	s, scaler := p.deploy(setting("stay-in-path", "true"), setting("idle-after", "15s")), newScaler(t, p.namespace)
	judge := scaler.(autoscaler.TrafficScaler)
	check(t, judge.Attach(t.Context(), autoscaler.Sources{}))
	s.awaitDrowsy()
	var idle []scalertypes.Resource
	eventually(t, "it is found idle", func() bool {
		idle, _, _ = judge.Survey(t.Context())
		return len(idle) == 1
	})
	s.call()
	wantKeptUp(t, scaler.SetScale(idle, 0), "a caller that came after it was found idle")
}

func TestHoursEndUnderAHostThatKnowsOnlyGetResources(t *testing.T) {
	t.Parallel()
	// The scaler is the whole of the namespace's install, so no autoscaler judges the app.
	p := newNamespace(t)
	_, err := leases.Ensure(t.Context(), clients, install.New(p.namespace, install.DefaultSpec(p.namespace)))
	check(t, err)
	scaler, now := newScaler(t, p.namespace), time.Now().UTC()
	eventually(t, "the scaler is the leader", func() bool { return p.holder() != "" })
	s := p.deploy(fakeReady, noService, neverIdle, setting("awake", now.Add(-3*time.Hour).Format("15:04-")+now.Add(-2*time.Hour).Format("15:04")))
	s.await("has started", func(now state) bool {
		return now.Install == p.namespace && now.Revision != "" && now.StartBegan.IsZero()
	})
	eventually(t, "it sleeps", func() bool {
		_, err := scaler.GetResources()
		check(t, err)
		return s.state().Phase == stored.PhaseAsleep
	})
}
