package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestEachFindingAboutAnAppHasItsFix(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		app   app.App
		level Level
		fix   string
	}{
		{app.App{Record: new(lifecycle.FromStored(stored.Record{Phase: stored.PhaseAsleep}))}, OK, ""},
		{app.App{}, Problem, "fix the Torpor"},
		{app.App{Settings: settings.Settings{Invalid: "bad"}}, Problem, "correct the annotation"},
		{app.App{Record: &lifecycle.Record{}, Settings: settings.Settings{Unknown: []string{"torpor/idle"}}}, Warning, "correct the key"},
		{app.App{Record: &lifecycle.Record{Rule: keepawake.Risk.Because("it is headless")}}, Problem, "accept the risk"},
		{app.App{Record: &lifecycle.Record{Rule: keepawake.HeldAwake.Because("it is held awake")}}, Warning, "torpor why"},
		{app.App{Record: &lifecycle.Record{Evidence: keepawake.Uncounted.Because("no kubelet")}}, Problem, "kubeletInsecureTLS"},
		{app.App{Record: &lifecycle.Record{LastFailure: stored.Failure{At: time.Unix(1, 0)}}}, Problem, "torpor why"},
	} {
		var found findings
		c.app.Workload = &model.Workload{}
		if found.checkApp(&c.app, newRoutes(nil, nil)); len(found) != 1 || found[0].Level != c.level || !strings.Contains(found[0].Fix, c.fix) {
			t.Errorf("got %+v, want one %s with %q", found, c.level, c.fix)
		}
	}
}

func TestFindingIsSaidOnceForAllOfItsApps(t *testing.T) {
	t.Parallel()
	var found findings
	for _, name := range strings.Fields("a b c d e") {
		found.add(Problem, name, "no kubelet answers", "fix "+name)
	}
	found.add(Problem, "b", "its start failed", "")
	want := []Finding{{Level: Problem, Subject: "a, b, c and 2 more", Detail: "no kubelet answers", Fix: "fix a"}, found[5]}
	if got := Fold(found); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestHoldsAreSaidOnceWhateverTheirEnds(t *testing.T) {
	t.Parallel()
	holds := []Finding{{Subject: "a", Detail: "until one", Code: keepawake.HeldAwake}, {Subject: "b", Detail: "until two", Code: keepawake.HeldAwake}}
	if got := Fold(holds); len(got) != 1 || got[0].Subject != "a, b" || strings.Contains(got[0].Detail, "until one") {
		t.Errorf("two holds give %+v", got)
	}
	if got := Fold(holds[:1]); !slices.Equal(got, holds[:1]) {
		t.Errorf("one hold gives %+v", got)
	}
}
