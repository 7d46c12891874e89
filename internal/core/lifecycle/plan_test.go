package lifecycle

import (
	"slices"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func wantPlan(t *testing.T, m *Memory, seen Observation, now time.Time, want ...Action) {
	t.Helper()
	var got []Action
	for _, step := range m.Plan(seen, NewPace(), now) {
		got = append(got, step.Action)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the actions are %v, want %v", got, want)
	}
}

func TestRefusedRedirectIsTriedAgainLaterOrForANewRequest(t *testing.T) {
	t.Parallel()
	var m Memory
	seen, now := at(stored.PhaseAwake), ago(0)
	seen.LacksHelper = true
	wantPlan(t, &m, seen, now, SaveHelper)
	if m.Refused(&seen, Step{Action: Reroute, To: routing.PodsOnly}, "no", now); m.CannotRedirect(seen.Record, now) != "" {
		t.Error("a refused hand-back is not tried again")
	}
	m.Refused(&seen, Step{Action: SaveHelper}, "no", now)
	wantPlan(t, &m, seen, now, Disown)
	if later := m; m.PausedFor(now) <= refusalLasts || later.CannotRedirect(seen.Record, now.Add(m.PausedFor(now))) != "" {
		t.Errorf("the refusal outlasts its pause of %s", m.PausedFor(now))
	}
	if seen.Record.Request.ID = "new"; m.CannotRedirect(seen.Record, now) != "" || m.PausedFor(now) != 0 {
		t.Error("the refusal holds for a new request")
	}
}

func TestWebhookThatChangesEachWriteStopsSavesButNoRepair(t *testing.T) {
	t.Parallel()
	var m Memory
	seen, now := at(stored.PhaseDrowsy), ago(0)
	seen.Record.Request.ID, seen.Routes[0].Current = "request", false
	for i := range mostMutations {
		wantPlan(t, &m, seen, now, Save, Reroute)
		if event := m.Saved(seen.Workload, &model.Workload{Template: "changed"}, now); event.Warning != (i == mostMutations-1) {
			t.Errorf("write %d gives %+v", i+1, event)
		}
	}
	wantPlan(t, &m, seen, now, Reroute)
	wantPlan(t, &m, seen, now.Add(m.PausedFor(now)), Save, Reroute)
}

// Any write would make the Deployment's controller fail the one with which it starts the deadline.
func TestReleaseToARedirectedAppIsNotFollowedByAWriteOfManagedFields(t *testing.T) {
	t.Parallel()
	var m Memory
	seen := at(stored.PhaseDrowsy)
	seen.Workload.Template, seen.Workload.Observed = "new", false
	for _, now := range []time.Time{ago(time.Second), ago(0)} {
		m.Fill(&seen, now)
		for _, step := range m.Plan(seen, NewPace(), now) {
			if step.Action != Wait && step.Action != Reroute {
				t.Errorf("the action is %d", step.Action)
			}
		}
	}
}
