//go:build cluster

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/torpor/torpor/internal/core/stored"
)

func TestNode_UnvisitedAppSleepsAndACrowdWakesItOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	sleepUnvisitedAndWakeForACrowd(t, newNamespace(t))
}

func TestUnvisitedAppSleepsAndACrowdWakesItOnceWithSelectorRouting(t *testing.T) {
	slow(t)
	t.Parallel()
	sleepUnvisitedAndWakeForACrowd(t, selectorPlace(t))
}

func sleepUnvisitedAndWakeForACrowd(t *testing.T, p place) {
	const idleAfter = 10 * time.Second
	s := p.deploy(size(3), everyPort, notEnrolled)
	s.awaitDirect()
	web, more := s.stored(""), s.stored("-more")
	sizes := s.history()

	wantText(t, s.torpor("enable", s.Name, "--idle-after", idleAfter.String()), "is enrolled")
	if now := s.awaitAsleep(); now.Since.Sub(now.Updated) < idleAfter {
		t.Errorf("it was enrolled at %s and slept at %s, before its idle-after", now.Updated, now.Since)
	}
	wantText(t, s.torpor("status", s.Name, "-o", "json"), `"phase": "Asleep"`, `"kind": "Deployment"`)
	s.annotate("idle-after", "never")

	generation := s.current().Generation
	var crowd sync.WaitGroup
	for i := range 200 {
		url, bytes := []string{s.address, more.Spec.ClusterIP + ":8080"}[i%2]+"/echo", 100+i
		if i%67 == 0 {
			bytes = 8 << 20
		}
		crowd.Go(func() {
			if err := oneShot().echo(t.Context(), url, bytes).err; err != nil {
				t.Errorf("request %d: %v", i, err)
			}
		})
	}
	awaitReturn(t, "the crowd is answered", crowd.Wait)

	s.awaitDirect()
	s.wantSizes(sizes, 3, 0, 3)
	// Each write of a Deployment's size or annotations raises its generation. A wake and a hand-back take a few.
	const mostWrites = 8
	wakes := 0
	for line := range strings.Lines(s.dlxLog()) {
		if strings.Contains(line, "Woke an app") && strings.Contains(line, s.Name) {
			wakes++
		}
	}
	if writes := s.current().Generation - generation; wakes != 1 || writes > mostWrites {
		t.Errorf("the DLX pods wrote %d wakes, want one, and the workload had %d writes, want at most %d", wakes, writes, mostWrites)
	}
	s.wantRestored()
	if diff := cmp.Diff(web.Spec, s.stored("").Spec) + cmp.Diff(more.Spec, s.stored("-more").Spec); diff != "" {
		t.Error("a Service's spec has changed:\n", diff)
	}
	eventually(t, "no request passes the DLX", func() bool {
		for range 20 {
			if !s.call().direct() {
				return false
			}
		}
		return true
	})
	s.awaitEvent("Asleep", "from 3 to zero")
	s.awaitEvent("Waking", "POST /echo from ")
	s.awaitEvent("Awake")
}

func TestUseKeepsAnAppAwake(t *testing.T) {
	slow(t)
	forBothRoutings(t, func(t *testing.T, p place) {
		const idleAfter = 12 * time.Second
		s := p.deploy(notEnrolled)
		s.awaitDirect()
		sizes := s.history()
		light := s.steady(oneShot(), idleAfter/3, 16)
		s.torpor("enable", s.Name, "--idle-after", idleAfter.String())
		light.awaitPath(t, true)
		s.awaitDrowsy()
		light.awaitAnswers(t, 7)
		light.stop()

		check(t, oneShot().echo(t.Context(), fmt.Sprintf("%s/echo?wait=%s", s.address, 2*idleAfter), 16).err)
		s.wantSizes(sizes, 1)

		// Only the use kept it up, and a connection that is merely open is none.
		idle := keepAlive()
		check(t, idle.echo(t.Context(), s.address+"/echo", 16).err)
		s.awaitAsleep()
		check(t, idle.echo(t.Context(), s.address+"/echo", 16).err)
	})
}

func TestCallersInTheClusterAndBehindTraefikWakeAnApp(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		s := p.deploy(asleep)
		s.create(s.ingress(""))
		check(t, beside.startTraefik())
		outside := oneShot().with("Host", s.Name+".test")
		traefikReachesDLX := func() bool {
			return outside.with("User-Agent", "kube-probe/test").do(t.Context(), "GET", traefikAddress(), nil).phase == stored.PhaseAsleep
		}
		eventually(t, "Traefik leads to the DLX", traefikReachesDLX)
		check(t, outside.echo(t.Context(), traefikAddress()+"/echo", 1<<20).err)
		s.awaitDirect()

		wantText(t, s.torpor("sleep", s.Name), "is asleep")
		inside := p.deploy(kind("Job"), notEnrolled, args("-get", "http://"+s.Name), noService)
		ended := inside.await("has ended", func(now state) bool { return now.workload.Finished() })
		if log := s.kubectl("logs", "job/"+inside.Name); len(ended.pods) != 1 || !strings.HasPrefix(log, "Hello from "+s.Name) {
			t.Errorf("the caller needed %d pods, and got %q", len(ended.pods), log)
		}
	})
}

// ingress returns an Ingress for the host NAME.test. annotations is the inside of a YAML map.
func (s *subject) ingress(annotations string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %[1]s, annotations: {%[2]s}}, spec: {rules: [{host: %[1]s.test,
		http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %[1]s, port: {name: web}}}}]}}]}}`, s.Name, annotations)
}

func TestNode_SteadyClientsSeeNoErrorAcrossRedirectAndHandBack(t *testing.T) {
	slow(t)
	t.Parallel()
	redirectAndHandBackUnderSteadyClients(t, newNamespace(t))
}

func TestSteadyClientsSeeNoErrorAcrossRedirectAndHandBackWithSelectorRouting(t *testing.T) {
	slow(t)
	t.Parallel()
	redirectAndHandBackUnderSteadyClients(t, selectorPlace(t))
}

func redirectAndHandBackUnderSteadyClients(t *testing.T, p place) {
	// The clients stay under busy-bytes, and so come to pass the DLX.
	s := p.deploy(setting("idle-after", "20s"), setting("busy-bytes", "64Ki"), notEnrolled)
	s.awaitDirect()
	sizes := s.history()
	fresh, old := s.steady(oneShot(), 100*time.Millisecond, 16), s.steady(keepAlive(), 250*time.Millisecond, 16)
	s.torpor("enable", s.Name)
	fresh.awaitPath(t, true)
	s.awaitDrowsy()
	relayed := keepAlive()
	eventually(t, "a connection passes the DLX", func() bool {
		relayed.transport.CloseIdleConnections()
		return s.isDLX(relayed.echo(t.Context(), s.address+"/echo", 16).peer)
	})
	kept := s.steady(relayed, 250*time.Millisecond, 16)
	kept.awaitPath(t, true)

	heavy := s.steady(keepAlive(), 250*time.Millisecond, 64<<10)
	for _, flow := range []*traffic{fresh, old, kept, heavy} {
		flow.awaitPath(t, false)
	}
	s.awaitDirect()
	s.wantRestored()
	s.wantSizes(sizes, 1)
}

func TestKubelet_BusyConnectionFromBeforeTheRedirectVetoesSleep(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(setting("idle-after", "40s"), notEnrolled)
	s.awaitDirect()
	sizes, direct := s.history(), keepAlive()
	check(t, direct.echo(t.Context(), s.address+"/echo", 16).err)
	s.torpor("enable", s.Name)
	s.awaitDrowsy()

	busy := s.steady(direct, 200*time.Millisecond, 8<<10)
	busy.awaitPath(t, false)
	s.await("is seen to be busy", func(now state) bool { return now.Phase == stored.PhaseAwake && now.KeptAwakeByEvidence != "" })
	s.awaitWhy("torpor/busy-bytes")
	s.wantSizes(sizes, 1)
}
