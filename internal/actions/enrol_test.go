package actions

import (
	"testing"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

func TestEnableDoesNotTakeTheRuleFromBeforeItForTheVerdict(t *testing.T) {
	t.Parallel()
	free := &lifecycle.Record{Release: lifecycle.Release{Revision: "1"}}
	noWaker := &lifecycle.Record{Rule: keepawake.Risk.Because("risk no-waker")}
	never := &lifecycle.Record{Rule: keepawake.Never.Because("its idle-after is never")}
	for name, c := range map[string]struct {
		before, now *lifecycle.Record
		want        turn
	}{
		"no record yet":         {nil, nil, controllersTurn},
		"a record with no look": {nil, &lifecycle.Record{}, controllersTurn},
		"a first rule":          {nil, noWaker, finished},
		"no rule":               {nil, free, finished},
		"no rule, as before":    {free, free, finished},
		"the rule from before":  {noWaker, noWaker, othersTurn},
		"the rule is lifted":    {noWaker, free, finished},
		"another rule":          {never, noWaker, finished},
	} {
		if got := awaitVerdict(c.before, snapshot{Workload: &model.Workload{Revision: "1"}, record: c.now}); got != c.want {
			t.Errorf("%s: the turn is %d, want %d", name, got, c.want)
		}
	}
	if awaitVerdict(nil, snapshot{Workload: &model.Workload{}, record: &lifecycle.Record{}}) != othersTurn {
		t.Error("a kind without revisions waits for a write that may never come")
	}
}
