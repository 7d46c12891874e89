package gate

import (
	"net/netip"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
)

func endingTurn(running *View) *View {
	v, record := *running, closingSince(time.Unix(1, 0)).Stored()
	record.SleepRequest.EndsTurn = true
	v.Record = new(lifecycle.FromStored(record))
	return &v
}

func wantAgreement(t *testing.T, g *Gate, want string) {
	t.Helper()
	wake, _ := g.Answer()
	if _, agreed := g.Use(); agreed != want || wake != "" {
		t.Fatalf("it agrees to %q and wakes for %q, want %q and no wake", agreed, wake, want)
	}
}

func TestEndOfATurnHoldsNewCallersAndWaitsForOpenOnes(t *testing.T) {
	running := view(stored.PhaseDrowsy, true)
	onFakeClock(t, running, func(t *testing.T, g *Gate) {
		open := enter(g, 1)
		g.Show(endingTurn(running))
		later := enter(g, 2)
		want(t, "let go", open...)
		want(t, "held", later...)
		wantAgreement(t, g, "")
		if progress, waits := g.Visit(ServicePort{}, later[0].String, netip.Addr{}); !waits || !progress.WaitsForRoom {
			t.Errorf("a browser is told %+v", progress)
		}
		open[0].ticket.End()
		wantAgreement(t, g, "token")
		time.Sleep(2 * time.Minute)
		want(t, "Gateway Timeout: no capacity", later...)
	})
}

func TestEndOfATurnCutsNoStreamThatStillCarriesSomething(t *testing.T) {
	running := view(stored.PhaseDrowsy, true)
	running.Settings.CloseQuietStreams, running.Settings.IdleAfter = true, time.Minute
	onFakeClock(t, running, func(t *testing.T, g *Gate) {
		stream := enter(g, 1)[0]
		want(t, "let go", stream)
		g.Stream(&stream.ticket, func() {})
		g.Show(endingTurn(running))
		time.Sleep(50 * time.Second)
		g.Touch(&stream.ticket)
		time.Sleep(50 * time.Second)
		wantAgreement(t, g, "")
		time.Sleep(10 * time.Second)
		wantAgreement(t, g, "token")
	})
}
