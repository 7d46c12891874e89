//go:build cluster

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file takes away the table that says which app owns each DLX port.

const tableName = "configmap/torpor-ports"

// awaitTable returns the install's port table, once one is stored that can be read.
func (p place) awaitTable() (table porttable.Table) {
	p.t.Helper()
	eventually(p.t, "the port table is stored", func() bool {
		object, err := clients.Typed.Core.ConfigMaps(p.home).Get(p.t.Context(), "torpor-ports", metav1.GetOptions{})
		if err == nil {
			var read stored.PortTable
			read, err = stored.ReadPortTable(*object, corev1.ConfigMap{})
			table = porttable.From(read)
		}
		return err == nil && len(table.Claims) > 0
	})
	return table
}

func (s *subject) claim() stored.PortClaim {
	return stored.NewClaim(s.current().UID, s.Name, "web", "")
}

// wantOwnAnswer fails unless a request to the app's Service is answered by one of its own pods.
func (s *subject) wantOwnAnswer() {
	s.t.Helper()
	if pod := s.call().pod; !strings.HasPrefix(pod, s.Name) {
		s.t.Errorf("a request for %s was answered by %s", s.Name, pod)
	}
}

func TestDeletingThePortTableOrTheLeaseChangesNothing(t *testing.T) {
	t.Parallel()
	// The holder of the Lease has started during a release, and must not fall back on that.
	p := newNamespace(t)
	check(t, leases.SetRestoring(t.Context(), clients, install.New(p.namespace, install.DefaultSpec(p.namespace)), true))
	holder := background(t.Context(), root+"bin/autoscaler", "--namespace", p.namespace)
	holder.Env = append(os.Environ(), "TORPOR_NAMESPACE="+p.namespace)
	check(t, holder.Start())
	t.Cleanup(func() { _ = holder.Wait() })
	eventually(t, "it holds the Lease", func() bool { return p.holder() != "" })
	p = p.install("dlx.replicas=1")
	sleeping := []*subject{p.deploy(asleep, fakeReady), p.deploy(asleep, fakeReady, setting("routing", "slice"))}
	used := p.deploy(setting("stay-in-path", "true"), setting("routing", "slice"))
	used.awaitDrowsy()
	flow, before := used.steady(oneShot(), 50*time.Millisecond, 16), p.awaitTable()

	// Nothing owns the first Lease, so it owns the table, and takes it along.
	for _, harm := range [][]string{
		{"delete", "lease", install.LeaseName},
		{"delete", tableName, "--wait=false"},
		{"patch", tableName, "-p", `{"binaryData":{"claims":"Ak4="}}`},
		{"patch", tableName, "-p", `{"data":{"table":"{\"version\":1,\"next\":20000}"}}`},
		{"delete", "lease", install.LeaseName, "--wait=false"},
	} {
		p.kubectl(harm...)
		eventually(t, "the Lease is held", func() bool { return p.holder() != "" })
		flow.awaitAnswers(t, 20)
		if diff := cmp.Diff(before.Claims, p.awaitTable().Claims); diff != "" {
			t.Fatalf("after kubectl %v, the ports have moved:\n%s", harm, diff)
		}
	}
	used.wantOwnAnswer()
	for _, s := range sleeping {
		if now := s.state(); now.Phase != stored.PhaseAsleep || !now.LastWake.At.IsZero() || now.Install != p.home {
			t.Fatalf("%s has woken, or has another install: %v", s.Name, now.Record)
		}
		s.awaitAsleep()
	}
}

func TestTableThatIsLostWhileTorporIsDownIsRebuiltAndNoPortCanBeStolen(t *testing.T) {
	t.Parallel()
	p := newNamespace(t).install("dlx.replicas=1")
	bySlice := setting("routing", "slice")
	honest := []*subject{p.deploy(asleep, fakeReady), p.deploy(asleep, fakeReady, bySlice)}
	victim, thief := p.deploy(asleep, bySlice), p.deploy(asleep, fakeReady, bySlice)
	before := p.awaitTable()
	if owner := p.kubectl("get", tableName, "-o", "jsonpath={.metadata.ownerReferences[*].kind}"); owner != "ServiceAccount" {
		t.Errorf("the table is owned by %q, and should go with the chart's accounts, not with the Lease", owner)
	}
	contested := before.Port(victim.claim())
	p.scalePart("autoscaler", 0)
	p.scalePart("dlx", 0)

	p.kubectl("delete", tableName)
	p.kubectl("patch", "endpointslice", thief.Name+"-torpor-ipv4", "--type=json", "-p", fmt.Sprintf(`[{"op":"replace","path":"/ports/0/port","value":%d}]`, contested))
	p.scalePart("dlx", 1)
	after := p.awaitTable()
	for _, s := range honest {
		if was, is := before.Port(s.claim()), after.Port(s.claim()); was != is {
			t.Errorf("%s has moved from port %d to %d", s.Name, was, is)
		}
	}
	if owner := after.Claims[contested]; owner != stored.Unowned() {
		t.Errorf("the port that two slices lead to belongs to %v", owner)
	}
	victim.awaitAsleep()
	victim.wantOwnAnswer()
	for _, s := range append(honest, thief) {
		if now := s.awaitAsleep(); !now.LastWake.At.IsZero() {
			t.Errorf("%s has woken: %v", s.Name, now.Record)
		}
	}
}
