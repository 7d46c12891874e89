package gate

import "github.com/torpor/torpor/internal/core/lifecycle"

// This file keeps the pods of the app's own group out of its use.

// counts are of the tickets that are use.
type counts struct{ held, active int }

// admissionAt is the wake check for one caller. A failed start closes no port that another app serves too.
func (v *View) admissionAt(port ServicePort, own bool) lifecycle.Admission {
	switch {
	case v.Shared[port] && v.Record != nil && v.Record.StartHasFailed():
		return lifecycle.Forward
	case own && !v.Gone:
		return lifecycle.AdmitOwn(v.Record, v.Size)
	}
	return v.admission()
}

// count adds n to the count that a ticket is in.
func (g *Gate) count(t *Ticket, n int) {
	switch {
	case t.own:
	case t.state == held:
		g.use.held += n
	case t.state == active:
		g.use.active += n
	}
}

// sort finds anew which tickets are the group's own. A pod can connect before the cluster shows its address, and its
// connection can outlast it.
func (g *Gate) sort(view *View) {
	place := func(t *Ticket) {
		g.count(t, -1)
		t.own = view.Own[t.From] || t.own && view.Own != nil
		g.count(t, 1)
	}
	for t := range g.open {
		place(t)
	}
	for e := g.held.Front(); e != nil; e = e.Next() {
		place(ticketOf(e))
	}
}

func (t *Ticket) used() {
	if !t.own {
		t.gate.used()
	}
}
