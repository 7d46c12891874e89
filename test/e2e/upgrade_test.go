//go:build cluster

package e2e

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file is for make upgrade, which builds the last release's image and chart.

func TestLastReleaseIsUpgradedUnderTrafficWithAppsAsleep(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.home = p.namespace
	check(t, helmInstallFrom(t.Context(), root+"bin/last/charts/torpor", "last", p.home, "clusterWide=false"))

	var sleeping, waiting, used []*subject
	var flows []*traffic
	var held []func()
	for _, way := range []option{setting("routing", "selector"), setting("routing", "slice")} {
		sleeping, waiting = append(sleeping, p.deploy(way, size(2))), append(waiting, p.deploy(way, asleep, gated))
		used = append(used, p.deploy(way, setting("stay-in-path", "true")))
	}
	for i, s := range used {
		sleeping[i].putToSleep()
		s.awaitDrowsy()
		flows = append(flows, s.steady(oneShot(), 10*time.Millisecond, 256), s.steady(keepAlive(), 10*time.Millisecond, 256))
		held = append(held, callLater(t, waiting[i].address+"/echo", 20))
		waiting[i].await("wakes", func(now state) bool { return now.Phase == stored.PhaseWaking })
	}
	ports, sizes := p.awaitTable(), []func() []int32{sleeping[0].history(), sleeping[1].history()}
	old := p.dlxPods()

	p = p.install()
	// The old DLX pods still hold their callers while the port table is written anew.
	during := p.deploy(asleep)
	during.awaitAsleep()
	during.wantOwnAnswer()
	for i, s := range waiting {
		s.ungate()
		held[i]()
	}
	// One that is stopping may still be the leader.
	isOld := func(pod *model.Pod) bool {
		return slices.ContainsFunc(old, func(one *model.Pod) bool { return one.UID == pod.UID })
	}
	eventually(t, "the old DLX pods are gone", func() bool { return !slices.ContainsFunc(p.dlxPods(), isOld) })
	for _, flow := range flows {
		flow.awaitAnswers(t, 50)
		flow.stop()
	}
	p.deploy(asleep).awaitAsleep()
	migrated := p.awaitTable().Claims
	maps.DeleteFunc(migrated, func(port int32, _ stored.PortClaim) bool { return ports.Claims[port] == stored.PortClaim{} })
	if diff := cmp.Diff(ports.Claims, migrated); diff != "" || p.kubectl("get", tableName, "-o", "jsonpath={.data}") != "" {
		t.Errorf("the table has not been migrated, or its ports have moved:\n%s", diff)
	}
	for i, s := range sleeping {
		s.awaitAsleep()
		s.wantSizes(sizes[i], 0)
		s.wantOwnAnswer()
		if now := s.awaitDirect(); now.workload.Size != 2 {
			t.Errorf("%s has woken to %d", s.Name, now.workload.Size)
		}
		s.wantRestored()
		used[i].annotate("idle-after", "2s")
		used[i].awaitAsleep()
	}
}
