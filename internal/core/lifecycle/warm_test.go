package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// warmFor returns an app that has been idle for an hour, which is 45 minutes past its idle-after.
func warmFor(span time.Duration) Member {
	m := Member{at(stored.PhaseDrowsy), Evidence{Counted: true}}
	m.Seen.Settings.KeepWarm = span
	return m
}

func TestIdleAppsStayWarmForTheLongestKeepWarmOfTheirGroup(t *testing.T) {
	t.Parallel()
	doubted := warmFor(settings.Forever)
	doubted.Evidence.Doubt = keepawake.CPU.Because("it may be at work")
	for name, c := range map[string]struct {
		members      []Member
		warm, sleeps bool
	}{
		"without it":        {[]Member{warmFor(0)}, false, true},
		"within it":         {[]Member{warmFor(46 * time.Minute)}, true, false},
		"past it":           {[]Member{warmFor(45 * time.Minute)}, false, true},
		"forever":           {[]Member{warmFor(settings.Forever)}, true, false},
		"one of a group":    {[]Member{warmFor(0), warmFor(time.Hour)}, true, false},
		"not found idle":    {[]Member{doubted}, false, false},
		"a peer is in use":  {[]Member{warmFor(time.Hour), doubted}, false, false},
		"a group's is past": {[]Member{warmFor(0), warmFor(time.Minute)}, false, true},
	} {
		verdict := JudgeGroup(c.members, ago(0))
		if verdict.Warm != c.warm || (verdict.Sleeper != nil) != c.sleeps || (verdict.Steps[0].Event.Reason == "Warm") != c.warm {
			t.Errorf("%s: the verdict is %+v", name, verdict)
		}
	}
}

func TestOnlyACallerOfAWarmAppCountsAsAColdStartAvoided(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change  func(*Member)
		avoided int
	}{
		"a request":      {func(m *Member) { m.Seen.Replicas[0].LastUse = ago(time.Second) }, 1},
		"an open one":    {func(m *Member) { m.Seen.Replicas[1].Open = 1 }, 1},
		"much traffic":   {func(m *Member) { m.Evidence.Busy = true }, 1},
		"a kubectl exec": {func(m *Member) { m.Evidence.KeepAwake = keepawake.Session.Because("one is open") }, 0},
		"a new DLX pod":  {func(m *Member) { m.Seen.Replicas[0].Started = ago(time.Second) }, 0},
	} {
		members := []Member{warmFor(settings.Forever)}
		m := &members[0]
		m.Seen.Record = &JudgeGroup(members, ago(10*time.Second)).Steps[0].Record
		if again := JudgeGroup(members, ago(5*time.Second)); !m.Seen.Record.Warm() || again.Steps[0].Action != Wait {
			t.Fatalf("a warm app is %v, and then costs %s", m.Seen.Record, again.Steps[0].short())
		}
		c.change(m)
		for range 2 {
			if step := JudgeGroup(members, ago(0)).Steps[0]; step.Action == Save {
				m.Seen.Record = &step.Record
			}
		}
		if r := m.Seen.Record; r.Savings.Avoided != c.avoided || r.Warm() {
			t.Errorf("%s gives %v", name, r)
		}
	}
}
