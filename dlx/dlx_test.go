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
