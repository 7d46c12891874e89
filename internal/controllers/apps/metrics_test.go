package apps

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestMetricsCountAppsThatNobodyLooksAt(t *testing.T) {
	t.Parallel()
	m, now := NewMetrics(), time.Now().Add(-time.Hour)
	end := m.lead()
	asleep := lifecycle.FromStored(stored.Record{Phase: stored.PhaseAsleep, KeptAwakeByRule: "no port", RuleCode: keepawake.CannotWake})
	want := func(when string, sleepers, seconds float64) {
		t.Helper()
		got := [3]float64{
			testutil.ToFloat64(m.apps.WithLabelValues("Asleep")), testutil.ToFloat64(m.problems.WithLabelValues("cannot-wake")), testutil.ToFloat64(m.asleep),
		}
		if got[0] != sleepers || got[1] != sleepers || got[2] < seconds || got[2] > seconds+time.Since(now).Seconds()-3600 {
			t.Errorf("%s: got %v, want %v apps and %v s", when, got, sleepers, seconds)
		}
	}
	for _, uid := range []types.UID{"a", "b", "a"} {
		m.note(uid, &app.App{Record: &asleep}, now)
	}
	m.note("b", nil, now.Add(time.Minute))
	want("after a minute", 1, 120)
	end()
	want("after the term", 0, 3660)
}
