package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestOnlyAHandBackGoesOnWhenAPartOfTheRedirectHasGone(t *testing.T) {
	t.Parallel()
	for state, want := range map[State]string{Awake{HandingBack: true}: "route pods only", Drowsy{}: "route pods and proxy"} {
		seen, memory := at(state.Phase()), Memory{}
		seen.Record.state, seen.Routes[0].Position = state, routing.PodsAndProxy
		memory.Fill(&seen, ago(time.Minute))
		// One of a dual-stack Service's two slices is deleted.
		seen.Routes[0].Intact, seen.Routes[0].Current = false, false
		memory.Fill(&seen, ago(0))
		if got := Next(seen, ago(0)).short(); got != want {
			t.Errorf("%s: the step is %q, want %q", state.Phase(), got, want)
		}
	}
}

func TestFaultOfAPlaceholderDatesFromWhenTheLastOneWent(t *testing.T) {
	t.Parallel()
	seen, memory := at(stored.PhaseAsleep), Memory{}
	seen.Routing.Way = string(routing.Placeholder)
	memory.Fill(&seen, ago(time.Minute))
	seen.Placeholders.Fault = "it is waiting for a node"
	if memory.Fill(&seen, ago(0)); !seen.FaultySince.Equal(ago(time.Minute)) {
		t.Errorf("the fault dates from %s", seen.FaultySince)
	}
}
