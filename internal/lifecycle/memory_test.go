package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/route"
)

func TestOnlyAHandBackGoesOnWhenAPartOfTheRedirectHasGone(t *testing.T) {
	t.Parallel()
	for phase, want := range map[app.Phase]string{app.Awake: "route direct", app.Drowsy: "route joined"} {
		seen, memory := at(phase), Memory{}
		seen.Record.Redirected, seen.Record.Watched, seen.Routes[0].Position = true, false, route.Joined
		memory.Date(&seen, ago(time.Minute))
		// One of a dual-stack Service's two slices is deleted.
		seen.Routes[0].Intact, seen.Routes[0].Current = false, false
		memory.Date(&seen, ago(0))
		if got := Next(seen, ago(0)).short(); got != want {
			t.Errorf("%s: the step is %q, want %q", phase, got, want)
		}
	}
}
