package dlx

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestDrainListensUntilConnectionsStopComing(t *testing.T) {
	t.Parallel()
	const settle = 10 * time.Second
	for lag, want := range map[time.Duration]time.Duration{0: settle, 25 * time.Second: 35 * time.Second, time.Hour: mostSettles * settle} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			awaitQuiet(settle, func() int64 { return int64(min(time.Since(began), lag)) })
			if got := time.Since(began); got != want {
				t.Errorf("with routing that lags %s, it listened for %s, want %s", lag, got, want)
			}
		})
	}
}

func TestDrainWaitsForAsLongAsSlicesDropTheReplica(t *testing.T) {
	t.Parallel()
	const stall = 5 * time.Minute
	for name, c := range map[string]struct {
		look func(time.Duration) (int, bool)
		want time.Duration
		left int
	}{
		"10,000 slices, at 100 a second": {func(at time.Duration) (int, bool) { return 10000 - int(at/(10*time.Millisecond)), false }, 100 * time.Second, 0},
		"the last replica":               {func(time.Duration) (int, bool) { return 7, false }, unlistPatience, 7},
		"an outage of a minute": {func(at time.Duration) (int, bool) {
			return map[bool]int{true: 7}[at < 70*time.Second], at < time.Minute
		}, 70 * time.Second, 0},
		"a successor that is slow to take over": {func(at time.Duration) (int, bool) { return map[bool]int{true: 7}[at < 2*time.Minute], true }, 2 * time.Minute, 0},
		"a successor that is stopped too":       {func(at time.Duration) (int, bool) { return 7, at <= time.Minute }, time.Minute + unlistPatience, 7},
		"a hope that is never met":              {func(time.Duration) (int, bool) { return 7, true }, stall, 7},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			left := awaitUnlisted(stall, func() (int, bool) { return c.look(time.Since(began)) })
			if got := time.Since(began); got != c.want || left != c.left {
				t.Errorf("%s: it waited for %s, and left %d; want %s and %d", name, got, left, c.want, c.left)
			}
		})
	}
}
