package lifecycle

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file has machines whose clocks differ.

const skew = 5 * time.Minute

func TestUseSinceTheVerdictCancelsASleepWhateverTheDLXsClockSays(t *testing.T) {
	t.Parallel()
	record := at(stored.PhaseClosing).Record
	record.Request.IdleFor = time.Minute
	for _, behind := range []time.Duration{-skew, 0, skew} {
		// The first came between the verdict and the request's acceptance.
		for beforeRequest, agrees := range map[time.Duration]bool{2 * time.Second: false, -time.Second: false, 61 * time.Second: true} {
			use := Use{RequestSeen: ago(behind), Last: ago(behind + beforeRequest)}
			if agreed, wake := Answer(record, 3, use); (agreed != "") != agrees || wake == agrees {
				t.Errorf("%s behind, with use %s before the request, a replica agrees to %q", behind, beforeRequest, agreed)
			}
		}
	}
	if joined := RequestSleep(*record, SleepRequest{ID: "other", Manual: true}).Record.Request; joined.IdleFor != 0 {
		t.Error("a person's request must wait for idleness")
	}
}

func TestIdleTimeThatASlowClockWroteIsNotTakenForOld(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseDrowsy)
	var clock IdleClock
	seen.Replicas[1].Behind = skew
	if got := clock.Read(&seen, ago(0)); !got.Equal(ago(time.Hour - skew)) {
		t.Errorf("a time from before the judge looked is taken for %s ago", ago(0).Sub(got))
	}
	seen.Record.IdleSince, seen.Replicas[1].Behind = ago(skew), 0
	for _, now := range []time.Time{ago(0), ago(-time.Minute)} {
		if got := clock.Read(&seen, now); !got.Equal(ago(0)) {
			t.Errorf("a time that was just written is taken for %s ago", ago(0).Sub(got))
		}
	}
}

func TestWakeByASlowClockGetsItsWholeStartTimeout(t *testing.T) {
	t.Parallel()
	var memory Memory
	seen := at(stored.PhaseWaking)
	seen.Record.state, seen.Settings.StartTimeout = Waking{ago(skew)}, time.Minute
	memory.Fill(&seen, ago(0))
	if got := Next(seen, ago(0)).short(); got != "wait 1m0s" {
		t.Errorf("the next step is %q", got)
	}
}

func TestWakeByAFastClockDoesNotKeepAGroupUp(t *testing.T) {
	t.Parallel()
	seen := at(stored.PhaseAwake)
	seen.Record.LastWake, seen.Record.IdleSince = stored.WakeCause{At: ago(-skew), Announced: true}, ago(-skew)
	if r := Next(seen, ago(0)).Record; r.hasAnswered(SleepRequest{Made: ago(-time.Second)}) || !r.IdleSince.Equal(ago(0)) {
		t.Errorf("the record is %v", r)
	}
}
