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

func (t *Ticket) used() { t.gate.used(t) }

// The rest of this file passes on the connections among the pods behind a Service that is headless, or publishes pods that are not
// ready. They are never held: a member may be needed to make the one that it dials ready, and must hear at once if that
// one is not there, as it would without the DLX.

func (v *View) amongMembers(t *Ticket) bool {
	return v.Members[t.From] && (v.Headless[t.port] || len(v.Running[t.port]) > 0)
}

func (g *Gate) passMember(t *Ticket, view *View) {
	running := view.Running[t.port]
	if len(running) == 0 {
		g.refuse(t, closed())
		return
	}
	g.end(t)
	g.turn++
	g.proceed(t, &lane{backend: running[g.turn%uint(len(running))]})
}

// passMembers ends the hold of those who had connected before the cluster showed their address.
func (g *Gate) passMembers(view *View) {
	for e := g.held.Front(); e != nil && len(view.Members) > 0; {
		t := ticketOf(e)
		if e = e.Next(); view.amongMembers(t) {
			g.passMember(t, view)
		}
	}
}
