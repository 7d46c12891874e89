package stall

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyWorkThatOutlastsTheLimitIsAStall(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var w Watch
		end := w.Begin("the hung work")
		for range Limit / time.Second {
			if err := w.Stalled(); err != nil {
				t.Fatal(err)
			}
			done := w.Begin("other work")
			time.Sleep(time.Second + time.Millisecond)
			done()
		}
		if err := w.Stalled(); err == nil || !strings.Contains(err.Error(), "the hung work") {
			t.Errorf("past the limit, the error is %v", err)
		}
		if end(); w.Stalled() != nil {
			t.Error("work that has ended is a stall")
		}
	})
}
