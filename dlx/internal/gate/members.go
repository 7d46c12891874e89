package gate

// This file passes on the connections among the pods behind a Service that is headless, or publishes pods that are not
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
