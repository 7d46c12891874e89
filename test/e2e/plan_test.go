//go:build cluster

package e2e

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/risk"
)

// This file has what a team sees before it enrols, and what a platform enrols for it.

// plan returns the prospects by their names.
func (p place) plan(args ...string) map[string]status.Prospect {
	p.t.Helper()
	var plan status.Plan
	check(p.t, json.NewDecoder(strings.NewReader(p.torpor(append([]string{"plan", "-o", "json"}, args...)...))).Decode(&plan))
	items := map[string]status.Prospect{}
	for _, item := range plan.Items {
		items[item.Name] = item
	}
	return items
}

func TestPlanForeseesWhatEnrolmentDoesAndWritesNothing(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	cache := p.deploy(notEnrolled, fakeReady, postgres, func(m *manifest) { delete(m.Annotations, risk.AcceptKey) })
	api := p.deploy(notEnrolled, fakeReady, oneCore, size(2), container(func(c *corev1.Container) {
		c.Env = []corev1.EnvVar{{Name: "DATABASE_URL", Value: "postgres://shop:secret@" + cache.Name + "/shop"}}
	}))
	alone := p.deploy(notEnrolled, fakeReady, noService)
	all := []*subject{cache, api, alone}
	p.kubectl("create", "rolebinding", "reader", "--clusterrole=view", "--user=reader")
	versions := func() string {
		return p.kubectl("get", "deployments,services", "-o", "jsonpath={.items[*].metadata['generation', 'annotations']}")
	}
	for _, s := range all {
		s.awaitHandedBack()
	}
	before, plan := versions(), p.plan()
	if a := plan[api.Name]; !a.CanSleep || a.Routing != "slice" || a.CPU != 2 || *a.MonthlyCost != 730 || len(a.Calls.Calls) != 1 {
		t.Errorf("the api's prospect is %+v", a)
	}
	wantText(t, p.torpor("plan"), "no: loses-data", "no: no-waker", "Cure:", "1 of 3 could sleep", "730.00 EUR a month")
	wantText(t, p.torpor("plan", "--as=reader", "--cpu-price", "1"), "1 of 3 could sleep", "1460.00 a month", "may not read other namespaces")
	wantText(t, p.torpor("why", alone.Name), "is not enrolled, and would stay up if it were", "torpor/query", "torpor enable deployment/"+alone.Name)
	wantText(t, p.torpor("enable", "namespace/"+p.namespace, "--dry-run"), "1 of 3 could sleep")
	wantText(t, p.torpor("enable", api.Name, alone.Name, "--group", "shop", "--dry-run"), "2 of 2 could sleep")
	if names := p.torpor("plan", "-A", "-l", "app in ("+api.Name+","+alone.Name+")", "-o", "name"); names != "deployment/"+api.Name+"\n" {
		t.Errorf("the names are %q", names)
	}
	if rows, err := csv.NewReader(strings.NewReader(p.torpor("plan", "-o", "csv"))).ReadAll(); err != nil || len(rows) != 4 {
		t.Errorf("the CSV is %q: %v", rows, err)
	}
	if after := versions(); after != before {
		t.Errorf("a plan has changed %s to %s", before, after)
	}

	p.enrol("1h")
	for _, s := range all {
		foreseen := plan[s.Name]
		s.await("is as the plan has foreseen", func(now state) bool {
			return now.Phase != "" && (foreseen.CanSleep && now.KeptAwakeByRule == "" || !foreseen.CanSleep && strings.Contains(now.KeptAwakeByRule, foreseen.Obstacles[0].Problem))
		})
	}
}

func TestPlanWatchesHowIdleEachWorkloadIs(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	quiet, busy := p.deploy(notEnrolled), p.deploy(notEnrolled)
	quiet.awaitDirect()
	// A new link's IPv6 announcements and its first neighbour probe, 5 s after a call, are traffic too.
	settled := time.Now().Add(6 * time.Second)
	busy.awaitDirect()
	defer busy.steady(keepAlive(), 200*time.Millisecond, 8<<10).stop()
	wantText(t, p.torporFails(1, "plan", "--watch", "1m", p.developer()), "may not get nodes/proxy")
	span := "90s" // A real kubelet's readings are up to 20 s apart.
	if isNative() {
		span = "45s"
	}
	awaitClock(t, settled)
	plan := p.plan("--watch", span)
	if q, b := plan[quiet.Name].Idleness, plan[busy.Name].Idleness; q == nil || b == nil || q.IdleShare != 1 || b.AsleepShare != 0 {
		t.Errorf("the quiet one has %+v, and the busy one %+v", q, b)
	}
}

func TestChartsSelectorEnrolsANewNamespaceUntilThatIsDisabled(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.kubectl("label", "namespace", p.namespace, "previews=enrol")
	s := p.deploy(notEnrolled, asleep, fakeReady)
	s.awaitAsleep()
	wantText(t, p.torpor("status", p.developer()), "deployment/"+s.Name, "wakes to 1")
	p.torpor("disable", "namespace/"+p.namespace)
	s.wantRestored()
}
