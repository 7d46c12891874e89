package lifecycle

import (
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestHeadlessAndSharedServicesAreMovedWithCare(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		phase  stored.Phase
		change func(*Observation, *Route)
		want   string
	}{
		{"new helpers are given time to be known", stored.PhaseDrowsy, func(o *Observation, r *Route) {
			o.Record.state, r.Position, r.BoundSince = Drowsy{}, routing.PodsOnly, ago(time.Second)
		}, "wait 9s"},
		{"which a hand-back does not start again", stored.PhaseDrowsy, func(o *Observation, r *Route) {
			o.Record.state, r.Position, r.Since, r.BoundSince = Drowsy{}, routing.PodsOnly, ago(time.Second), ago(time.Minute)
		}, "route pods and proxy"},
		{"pods outlast the callers' DNS cache", stored.PhaseDrowsy, func(o *Observation, r *Route) {
			o.Record.state, o.Record.Request.ID, r.Since = Settling{Watch: fullyRedirected(), Accepted: ago(0)}, "request", ago(20*time.Second)
			*o.Record = Next(*o, ago(0)).Record
			if got := o.Record.SleepAwaits(); !strings.Contains(got, "1m10s") || !strings.Contains(got, "dnsCache") {
				t.Errorf("its sleep waits for %q", got)
			}
		}, "wait 50s"},
		{"members join as they start", stored.PhaseWaking, func(_ *Observation, r *Route) { r.Position, r.PublishesUnready = routing.ProxyOnly, true }, "route pods and proxy"},
		{"but not beside a pod that is going", stored.PhaseWaking, func(_ *Observation, r *Route) { r.ListsDoomed = true }, "route proxy only"},
		{"a name leads to the DLX until its pod has come", stored.PhaseAwake, func(o *Observation, r *Route) {
			r.Position, r.Incomplete, o.MembersSince = routing.PodsAndProxy, true, ago(time.Minute)
		}, "wait 4m0s"},
		{"and is handed back then", stored.PhaseAwake, func(o *Observation, r *Route) { r.Position, o.MembersSince = routing.PodsAndProxy, ago(time.Minute) }, "route pods only"},
		{"only the leader moves a shared Service", stored.PhaseDrowsy, func(o *Observation, r *Route) {
			o.Record.state, r.Position, r.Borrowed = Drowsy{}, routing.PodsOnly, true
		}, "wait 0s"},
		{"and not if another app behind it is at risk", stored.PhaseDrowsy, func(_ *Observation, r *Route) { r.Objector = "a risk" }, "Awake"},
	} {
		seen := at(c.phase)
		seen.DNSCache, seen.Routes[0].Headless = time.Minute, true
		c.change(&seen, &seen.Routes[0])
		if got := Next(seen, ago(0)).short(); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
