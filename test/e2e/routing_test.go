//go:build cluster

package e2e

import (
	"context"
	"net"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/native"
)

// This file has Services of IPv6, and Services whose routing lags.

func families(all ...corev1.IPFamily) option {
	return func(m *manifest) {
		if m.services[0].Spec.IPFamilies = all; len(all) > 1 {
			m.services[0].Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
		}
	}
}

func TestNative_EachAddressOfAnIPv6OrDualStackServiceWakesItsApp(t *testing.T) {
	t.Parallel()
	for name, all := range map[string][]corev1.IPFamily{"ipv6": {corev1.IPv6Protocol}, "dual-stack": {corev1.IPv4Protocol, corev1.IPv6Protocol}} {
		t.Run(name, func(t *testing.T) {
			forBothRoutings(t, func(t *testing.T, p place) {
				s := p.deploy(asleep, families(all...))
				ips := s.stored("").Spec.ClusterIPs
				if len(ips) != len(all) {
					t.Fatal("the Service has the addresses ", ips)
				}
				for i, ip := range ips {
					if i > 0 {
						s.torpor("sleep", s.Name)
					}
					s.address = net.JoinHostPort(ip, "80")
					s.awaitAsleep()
					s.call()
					wantText(t, s.awaitDirect().LastWake.By, "POST /echo from ")
					s.wantRestored()
				}
			})
		})
	}
}

// lagging has each change of the routing come late, and the pod stop listening as soon as it is told to.
func lagging(lag time.Duration) option {
	return func(m *manifest) {
		m.services[0].Annotations = map[string]string{native.LagKey: lag.String()}
		args("-stop", "0s")(m)
	}
}

// sleepUntilGone returns at the moment when the app's pod has gone.
func (s *subject) sleepUntilGone() {
	s.t.Helper()
	s.awaitDirect()
	slept := s.torporLater("sleep", s.Name)
	s.await("has no pod", func(now state) bool { return now.Phase == stored.PhaseAsleep && len(now.pods) == 0 })
	slept()
}

func TestNative_RoutingThatLagsLessThanSettleLosesNoRequest(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		s := p.deploy(lagging(settle * 3 / 5))
		s.sleepUntilGone()
		flow := s.steady(oneShot(), 20*time.Millisecond, 16)
		flow.awaitPath(t, true)
		s.awaitHandedBack()
		s.wantRestored()
		flow.awaitPath(t, false)
		flow.awaitAnswers(t, 20)
	})
}

// This is the limit that docs/how-it-works.md gives. It also shows that the test above would see a loss.
func TestNative_RoutingThatLagsLongerThanSettleSendsACallerToAPodThatIsGone(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(lagging(0))
	s.awaitDirect()
	s.kubectl("annotate", "--overwrite", "service", s.services[0].Name, native.LagKey+"=1h")
	s.sleepUntilGone()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if a := oneShot().echo(ctx, s.address+"/echo", 16); a.err == nil || s.current().Size != 0 {
		t.Error("the request has reached the DLX")
	}
	s.awaitZero()
}
