package doctor

import (
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/object"
)

func TestEachFindingAboutAnAppHasItsFix(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		app   cluster.App
		level Level
		fix   string
	}{
		{cluster.App{Record: &app.Record{Phase: app.Asleep}}, OK, ""},
		{cluster.App{}, Problem, "mend the install"},
		{cluster.App{Settings: app.Settings{Fault: "bad"}}, Problem, "correct the annotation"},
		{cluster.App{Record: &app.Record{}, Settings: app.Settings{Unknown: []string{"torpor/idle"}}}, Warning, "correct the key"},
		{cluster.App{Record: &app.Record{Blocker: app.Risk{Name: app.Headless}.String()}}, Problem, "accept the risk"},
		{cluster.App{Record: &app.Record{Blocker: "it is held awake"}}, Warning, "torpor why"},
		{cluster.App{Record: &app.Record{Note: lifecycle.Uncounted + "no kubelet"}}, Problem, "kubeletInsecureTLS"},
		{cluster.App{Record: &app.Record{Failure: app.Failure{At: time.Unix(1, 0)}}}, Problem, "torpor why"},
	} {
		var found findings
		c.app.Workload = &object.Workload{}
		if found.checkApp(&c.app); len(found) != 1 || found[0].Level != c.level || !strings.Contains(found[0].Fix, c.fix) {
			t.Errorf("got %+v, want one %s with %q", found, c.level, c.fix)
		}
	}
}
