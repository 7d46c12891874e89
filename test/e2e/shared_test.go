//go:build cluster

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// This file has workloads that sleep and wake together: behind one Service, or in one namespace.

// partOf gives an app's pods a label that another's have too, and has its last Service select by that.
func partOf(name string) option {
	return func(m *manifest) {
		if m.template.Labels["part"] = name; len(m.services) > 0 {
			m.services[len(m.services)-1].Spec.Selector = map[string]string{"part": name}
		}
	}
}

func TestTwoVersionsBehindOneServiceSleepAndWakeAsOne(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		shared, options := partOf(unique("part")), []option{setting("stay-in-path", "true"), setting("idle-after", "1h")}
		first, second := p.deploy(append(options, shared)...), p.deploy(append(options, noService, shared)...)
		both := []*subject{first, second}
		reachBoth := func() {
			for _, s := range both {
				eventually(t, "a caller reaches "+s.Name, func() bool { return strings.HasPrefix(first.call().pod, s.Name) })
			}
		}
		first.awaitDrowsy()
		second.awaitRedirected()
		reachBoth()

		first.annotate("idle-after", "2s")
		first.staysUpFor(settle)
		second.annotate("idle-after", "2s")
		second.awaitZero()
		first.awaitAsleep()
		for _, s := range both {
			s.annotate("idle-after", "1h")
		}
		flow := first.steady(oneShot(), 100*time.Millisecond, 16)
		reachBoth()

		t.Log("One that is opted out keeps its callers")
		second.torpor("disable", second.Name)
		first.await("is kept up", func(now state) bool { return strings.Contains(now.KeptAwakeByRule, "risk shared-service") })
		first.wantRestored()
		flow.awaitPath(t, false)
		reachBoth()
	})
}

func TestVersionThatCannotStartFailsNoCallerOfASharedService(t *testing.T) {
	t.Parallel()
	for _, brokenLeads := range []bool{true, false} {
		t.Run(fmt.Sprint("the broken one leads: ", brokenLeads), func(t *testing.T) {
			t.Parallel()
			p, shared := newNamespace(t), partOf("quotes")
			named := func(prefix string) option {
				return func(m *manifest) { m.Name, m.template.Labels["app"] = prefix+m.Name, prefix+m.Name }
			}
			broken := p.deploy(named(map[bool]string{true: "a", false: "z"}[brokenLeads]), asleep, noService, shared, container(func(c *corev1.Container) { c.Image = absentImage() }))
			sound := p.deploy(asleep, gated, shared)
			answered := callLater(t, sound.address+"/echo", 5)
			broken.await("has failed", func(now state) bool { return now.LastFailure.Exists() })
			sound.ungate()
			answered()
			sound.call()
		})
	}
}

func TestNative_MasterAndReplicasBehindOneHeadlessServiceSleepAndWakeAsOne(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	master := p.deploy(notEnrolled, governed, partOf("cache"))
	replica := p.deploy(notEnrolled, partOf("cache"), func(m *manifest) {
		m.kind, m.governor, m.services[0].Spec.Selector = "StatefulSet", master.governor, map[string]string{"app": m.Name}
	})
	both := []*subject{replica, master}
	p.enrol("5s")
	for _, s := range both {
		s.awaitZero()
	}
	p.enrol("1h")
	for _, s := range both {
		if a := byName().echo(t.Context(), s.member(0)+".:8080/echo", 16); a.err != nil || a.pod != s.Name+"-0" {
			t.Errorf("a request to %s was answered by %q: %v", s.member(0), a.pod, a.err)
		}
		master.await("has been woken too", func(now state) bool { return now.workload.Size == 1 })
	}
	for _, s := range both {
		s.awaitOwnNames()
		s.wantRestored()
	}
}

func TestNamespaceIsEnrolledAsAGroupWithItsWorkers(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	site, engine, mailer := p.deploy(notEnrolled), p.deploy(notEnrolled, fakeReady), p.deploy(notEnrolled, fakeReady, noService)
	p.enrol("1h")
	mailer.await("is kept up", func(now state) bool { return now.KeptAwakeByRule != "" })
	wantText(t, p.torpor("why", mailer.Name), "risk no-waker", "the same torpor/group")

	wantText(t, p.torporFails(1, "enable", "namespace/"+p.namespace, "--idle-after", "15"), "give a unit")
	wantText(t, p.torpor("enable", "namespace/"+p.namespace, "--group", p.namespace), "is enrolled as group/"+p.namespace, "after 1h")
	mailer.await("has no risk", func(now state) bool { return now.KeptAwakeByRule == "" })
	p.torpor("sleep", "group/"+p.namespace)
	site.awaitAsleep()
	site.call()
	for _, s := range []*subject{engine, mailer} {
		s.await("has a pod for whoever dials that", func(now state) bool { return now.serving() == 1 })
	}

	wantText(t, p.torpor("disable", "namespace/"+p.namespace), "is restored")
	site.wantRestored()
	wantText(t, p.torporFails(1, "disable", "namespace/"+p.namespace), "is not enrolled")
}
