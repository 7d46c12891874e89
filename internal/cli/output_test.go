package cli

import (
	"testing"
	"time"
)

func TestHoldsAndWakesAreShownInLocalTimeAndValuesAsTheyAre(t *testing.T) {
	t.Parallel()
	local := localTime(time.Date(2031, 3, 10, 15, 0, 0, 0, time.UTC))
	for message, want := range map[string]string{
		"held awake until 2031-03-10T15:00:00Z by torpor/awake": "held awake until " + local + " by torpor/awake",
		"wakes on a connection, or at 2031-03-10T15:00:00Z":     "wakes on a connection, or at " + local,
		`torpor/idle-after is "2031-03-10T15:00:00Z"`:           `torpor/idle-after is "2031-03-10T15:00:00Z"`,
		"until 2031-13-40T15:00:00Z":                            "until 2031-13-40T15:00:00Z",
	} {
		if got := withLocalTimes(message); got != want {
			t.Errorf("%q gives %q, want %q", message, got, want)
		}
	}
}
