//go:build cluster

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file puts apps with one label, and no other setting, through sleeps and wakes behind each kind of front.

var (
	frontCycles = flag.Int("front-cycles", 1, "sleeps and wakes behind each kind of front")
	frontLag    = flag.Duration("front-lag", settle+3*time.Second, "how long the slow load balancers lag")
)

// A trip is the way by which an app's callers come.
type trip struct {
	*subject
	caller  caller
	address string
	lag     time.Duration
}

func (s *subject) through(at netip.AddrPort) trip { return trip{s, oneShot(), at.String(), 0} }

// awaitFor is eventually with more patience, for what takes several lags.
func (w trip) awaitFor(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience + 4*w.lag); !holds(); awaitClock(w.t, time.Now().Add(300*time.Millisecond+w.lag/100)) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s %s", w.Name, what)
		}
	}
}

// watch makes requests that are no use and no evidence, until the returned function says how many. Each must succeed.
func (w trip) watch() (stop func() int) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var calling sync.WaitGroup
	var answered int
	calling.Go(func() {
		for c := w.caller.with("User-Agent", "kube-probe/test"); kube.Pause(ctx, 100*time.Millisecond+w.lag/200); answered++ {
			if a := c.do(ctx, http.MethodGet, w.address, nil); (a.err != nil || a.status != http.StatusOK) && ctx.Err() == nil {
				w.t.Errorf("%s lost a request at %s: %d, %v", w.Name, time.Now().UTC().Format(time.StampMilli), a.status, a.err)
			}
		}
	})
	stop = func() int {
		cancel()
		calling.Wait()
		return answered
	}
	w.t.Cleanup(func() { stop() })
	return stop
}

// cycle makes so many sleeps and wakes, each by a placeholder for a cause, and fails for any request that is lost.
func (w trip) cycle(cycles int, cause string) {
	t := w.t
	t.Helper()
	w.awaitFor("answers", func() bool { return w.caller.echo(t.Context(), w.address+"/echo", 16).err == nil })
	w.await("has its way", func(now state) bool { return strings.Contains(now.Routing.Because, cause) })
	wantText(t, w.torpor("why", w.Name), "placeholder, since ", cause)
	stop, calls := w.watch(), 0
	call := func() {
		if calls++; t.Failed() {
			t.FailNow()
		}
		if a := w.caller.echo(t.Context(), w.address+"/echo", 512); a.err != nil || !strings.HasPrefix(a.pod, w.Name) {
			t.Fatalf("%s lost a request at %s, or pod %q got it: %v", w.Name, time.Now().UTC().Format(time.StampMilli), a.pod, a.err)
		}
	}
	for range cycles {
		sleeping := background(t.Context(), root+"bin/torpor", "-n", w.namespace, "sleep", w.Name, "--timeout", "1h")
		check(t, sleeping.Start())
		w.awaitFor("is asleep", func() bool { now := w.state(); return now.Phase == stored.PhaseAsleep && len(now.pods) == 0 })
		check(t, sleeping.Wait())
		w.awaitFor("is handed back", func() bool { call(); return !w.state().Redirected })
	}
	// With so few calls it would soon be Drowsy again, and get its next placeholder while the last one stays for a lag.
	w.torpor("wake", w.Name, "--for", "1h")
	w.awaitFor("has no placeholder left", func() bool { call(); return len(w.placeholders()) == 0 })
	w.wantRestored()
	t.Logf("%d cycles lost none of %d requests; the lag was measured as %s", cycles, calls+stop(), w.state().Proof.Lag.Duration)
}

func (s *subject) placeholders() []*model.Pod {
	s.t.Helper()
	return listPods(s.t, s.namespace, model.StandsForKey+"="+string(s.current().UID))
}

func TestNative_FrontThatReadsOnlyEndpoints(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy()
	at := door{program: "nginx", feed: s.fromEndpoints}.open(t)
	s.addIngress(at)
	s.through(at).cycle(*frontCycles, "ingress/"+s.Name)
}

func TestNative_FrontWhoseFirewallOpensOnlyThePodsPort(t *testing.T) {
	slow(t)
	t.Parallel()
	s, edge := newNamespace(t).deploy(), anotherNamespace(t)
	at := door{program: "haproxy", feed: s.fromPods(""), pod: edge.callerPod("door")}.open(t)
	edge.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: firewall}, spec: {podSelector: {}, policyTypes: [Egress],
		egress: [{ports: [{port: 8080}], to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + s.namespace + `}}}]}]}}`)
	s.addIngress(at)
	s.through(at).cycle(*frontCycles, "ingress/"+s.Name)
}

func TestNative_FrontThatPicksPodsByALabel(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	version := func(name string) option {
		return func(m *manifest) { m.template.Labels["version"], m.template.Labels["shop"] = name, "yes" }
	}
	s := p.deploy(version("v1"), func(m *manifest) { m.services[0].Spec.Selector = map[string]string{"shop": "yes"} })
	other := p.deploy(version("v2"), noService)
	p.applyCRD("networking.istio.io/v1beta1", "DestinationRule", "")
	p.create(fmt.Sprintf(`{apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, metadata: {name: shop},
		spec: {host: %s.%s.svc.cluster.local, subsets: [{name: v1, labels: {version: v1}}]}}`, s.Name, s.namespace))
	other.await("runs", func(now state) bool { return now.serving() == 1 })
	sizes := other.history()
	s.through(door{program: "haproxy", feed: s.fromPods("version=v1")}.open(t)).cycle(*frontCycles, "destinationrule/shop")
	if got := sizes(); !slices.Contains(got, 0) {
		t.Errorf("the other version had the sizes %v", got)
	}
}

// A cycle takes four lags, so long ones are shared among apps.
func TestNative_FrontThatLags(t *testing.T) {
	const cyclesOfOneApp = 2
	queues.Store(t.Name(), make(chan struct{}, 2**frontCycles+3))
	t.Parallel()
	for evidence, open := range map[string]func(place) (*subject, netip.AddrPort){
		"a call through it": func(p place) (*subject, netip.AddrPort) {
			s := p.deploy()
			at := door{program: "nginx", feed: s.fromEndpoints, lag: *frontLag}.open(p.t)
			s.addIngress(at)
			return s, at
		},
		"health checks": func(p place) (*subject, netip.AddrPort) {
			s := p.deploy()
			s.addIngress(netip.AddrPort{})
			return s, door{program: "haproxy", feed: s.fromPods(""), lag: *frontLag}.open(p.t)
		},
		"readiness gates": func(p place) (*subject, netip.AddrPort) {
			p.addGates()
			s := p.deploy()
			s.addIngress(netip.AddrPort{})
			return s, door{program: "nginx", feed: s.fromPods(""), lag: *frontLag, taken: p.openGates}.open(p.t)
		},
	} {
		for left := *frontCycles; left > 0; left -= cyclesOfOneApp {
			t.Run(evidence, func(t *testing.T) {
				t.Parallel()
				s, at := open(newNamespace(t))
				trip{s, oneShot(), at.String(), *frontLag}.cycle(min(left, cyclesOfOneApp), "ingress/"+s.Name)
			})
		}
	}
}

func TestNative_FrontWithAPolicyThatShutsTheDLXOut(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	s, stranger := p.deploy(), from(anotherNamespace(t).callerPod("stranger"))
	p.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own}, spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}}`)
	trip{s, from(p.callerPod("friend")), s.address, 0}.cycle(*frontCycles, "networkpolicy/own")

	s.torpor("sleep", s.Name)
	stranger.timeout = 2 * time.Second
	if err := stranger.echo(t.Context(), s.address+"/echo", 16).err; !errors.Is(err, context.DeadlineExceeded) || s.current().Size != 0 {
		t.Errorf("a caller that the policy shuts out got %v, and the app has %d pods", err, s.current().Size)
	}
	t.Log("A policy that shuts the placeholder out too wakes the app, and keeps it up")
	p.kubectl("patch", "networkpolicy", "own", "--type=merge", "-p", `{"spec": {"ingress": [{"from": [{"podSelector": {"matchLabels": {"role": "friend"}}}]}]}}`)
	now := s.await("is kept up", func(now state) bool { return now.RuleCode == keepawake.Unreachable && len(now.MissingPolicies) > 0 })
	wantText(t, now.LastWake.By, "must prove the way")
	wantText(t, s.torpor("why", s.Name), "neither Torpor's proxy nor its placeholder reaches its pods", "port 8080", "kind: NetworkPolicy")
}

func TestNative_FrontWithASidecarThatTakesOnlyItsPeersTLS(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	p.addMesh(func(*corev1.Pod) bool { return false })
	s := p.deploy()
	trip{s, from(p.callerPod("peer")), s.address, 0}.cycle(*frontCycles, "the container mesh")
	if !s.state().Proof.ByPlaceholder {
		t.Error("the DLX claims to have reached the pod by itself")
	}
}

func TestNative_SidecarThatAdmitsNoPlaceholderKeepsTheAppUp(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.addMesh(func(pod *corev1.Pod) bool { return pod.Labels[model.StandsForKey] != "" })
	s := p.deploy()
	w := trip{s, from(p.callerPod("peer")), s.address, 0}
	w.awaitFor("answers", func() bool { return w.caller.echo(t.Context(), w.address+"/echo", 16).err == nil })
	sizes := s.history()
	defer w.watch()()
	wantText(t, s.torporFails(1, "sleep", s.Name), "port 8080 takes the connection and gives no answer")
	s.wantSizes(sizes, 1)
}

func TestNative_DoorThatShowsNothingKeepsTheAppUpUntilItDoes(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(notEnrolled, setting("idle-after", "2s"), setting("stay-in-path", "true"))
	at := door{program: "nginx", feed: s.fromEndpoints}.open(t)
	s.addIngress(netip.AddrPort{})
	s.torpor("enable", s.Name)
	s.await("waits for its door", func(now state) bool { return now.Awaits != "" })
	wantText(t, s.torpor("why", s.Name), "stays up: ingress/"+s.Name+" has no address to call")
	s.staysUpFor(2 * settle)
	s.publishIngress(at)
	s.awaitZero()
	check(t, oneShot().echo(t.Context(), at.String()+"/echo", 16).err)
}
