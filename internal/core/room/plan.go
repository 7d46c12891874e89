package room

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/model"
)

// An outlook is how a waiter gets its room.
type outlook int

const (
	// hopeless is a waiter that no sleep would help.
	hopeless outlook = iota
	// free is one that fits as things are.
	free
	// soon is one that fits once some pods have gone, which are leaving or may be asked to now.
	soon
	// later is one that waits for the end of a turn.
	later
	// passedOver is one that the scheduler has not given the room that it had.
	passedOver
)

// A spot is one way in which a pod could have room: the pools that it would count in, and its node if that is known.
type spot struct {
	node  *node
	pools []*pool
}

// A plan is what comes of one waiter.
type plan struct {
	*waiter
	outlook outlook
	spot    spot
	// victims must go for it, in the order of goesBefore. For one that is hopeless, they are apps that would have to.
	victims []*tenant
	// short are the resources that it lacks, and quota is set if one of those is in its way.
	short []corev1.ResourceName
	quota *Quota
	// place is in the queue for its room, from 1. It is 0 if there is no queue to wait in.
	place int
	// behind means that it could take the room that is booked for an earlier waiter.
	behind bool
	// outgrown means that it would fit, were it not for the other apps of its own group.
	outgrown bool
	// takesDevices means that some are booked for it.
	takesDevices bool
}

// A search looks for one waiter's room.
type search struct {
	*waiter
	spots  []spot
	around neighbours
	ledger *ledger
}

func (l *ledger) newSearch(w *waiter) search {
	s := search{waiter: w, ledger: l}
	var quotas []*pool
	if w.unmade {
		quotas = l.quotasOf(w.pod)
	}
	if w.unknown {
		s.spots = []spot{{pools: quotas}}
		return s
	}
	s.around = l.neighboursOf(w.pod)
	for _, n := range l.suitable(w) {
		s.spots = append(s.spots, spot{n, append([]*pool{n.pool}, quotas...)})
	}
	return s
}

func (s search) fits(at spot, gone absence) bool {
	return !slices.ContainsFunc(at.pools, func(p *pool) bool { return len(p.short(s.pod, gone)) > 0 }) &&
		(at.node == nil || s.around.allow(at.node, gone)) && !s.lacksDevices(at, gone)
}

func (s search) lacksDevices(at spot, gone absence) bool {
	if at.node == nil {
		return false
	}
	_, fits := s.ledger.allocate(s.pod, at.node, gone)
	return !fits
}

// fewest returns the tenants that must go for the waiter to fit at a spot, among those that may.
func (s search) fewest(at spot, may func(*tenant) bool) (victims []*tenant, found bool) {
	fitsWithout := func(tenants []*tenant) bool { return s.fits(at, absence{leaving: true, tenants: tenants}) }
	var candidates []*tenant
	for _, p := range at.pools {
		candidates = append(candidates, p.tenants...)
	}
	candidates = slices.DeleteFunc(candidates, func(t *tenant) bool {
		return t == s.tenant || t.booked || len(t.running) == 0 || !may(t) || s.around.needs(t)
	})
	slices.SortFunc(candidates, goesBefore)
	candidates = slices.Compact(candidates)
	for !fitsWithout(victims) {
		if len(victims) == len(candidates) {
			return nil, false
		}
		victims = candidates[:len(victims)+1]
	}
	// The last was needed. One before it may be too small to matter, or have none of what is short.
	for i := len(victims) - 2; i >= 0; i-- {
		if others := slices.Delete(slices.Clone(victims), i, i+1); fitsWithout(others) {
			victims = others
		}
	}
	return victims, true
}

// cheapest returns the spot at which least is lost.
func (s search) cheapest(may func(*tenant) bool) (best spot, bestVictims []*tenant, found bool) {
	for _, at := range s.spots {
		victims, fits := s.fewest(at, may)
		if fits && (!found || compareLosses(victims, bestVictims) < 0) {
			best, bestVictims, found = at, victims, true
		}
	}
	return best, bestVictims, found
}

// compareLosses goes by the victim that is least fit to go, and between two of one rank by their number first.
func compareLosses(a, b []*tenant) int {
	if len(a) == 0 || len(b) == 0 {
		return cmp.Compare(len(a), len(b))
	}
	lastA, lastB := a[len(a)-1], b[len(b)-1]
	return cmp.Or(compareRanks(lastA, lastB), cmp.Compare(len(a), len(b)), goesBefore(lastA, lastB))
}

// givesWay reports whether a tenant would go for the waiter. A turn ends only for an app that has callers to serve, and so
// for one that Torpor can have give the room back.
func (s search) givesWay(t *tenant) bool {
	return t.stance == warm || t.stance == takesTurns && s.first && (t.waitsSince.IsZero() || s.since.Before(t.waitsSince))
}

// planAll gives each waiter its plan, in order.
func (l *ledger) planAll() (plans []*plan) {
	for _, w := range l.waiters() {
		if w.leaving {
			continue // Its app gives way to an earlier one.
		}
		s := l.newSearch(w)
		p := l.plan(s)
		if w.first || w.dormant {
			s.queue(p, plans)
		}
		if p.booked() {
			l.book(p)
		}
		plans = append(plans, p)
	}
	return plans
}

func (l *ledger) plan(s search) *plan {
	p := &plan{waiter: s.waiter}
	at := slices.IndexFunc(s.spots, func(at spot) bool { return s.fits(at, absence{}) })
	switch {
	case l.memory.waitOf(s.UID, l.now).follow(at >= 0 && (s.owner == nil || s.owner.Workload.Size > 0), l.now):
		p.outlook = passedOver
		return p
	case at >= 0:
		p.outlook, p.spot = free, s.spots[at]
		return p
	}
	var found bool
	if p.spot, p.victims, found = s.cheapest(s.givesWay); found {
		p.outlook = soon
		if slices.ContainsFunc(p.victims, func(t *tenant) bool { return t.from.After(l.now) }) {
			p.outlook = later
		}
	} else if s.first {
		p.spot, p.victims, _ = s.cheapest(func(*tenant) bool { return true })
		p.outgrown = len(p.victims) == 0 && s.outgrown(l.OneNamespace)
	}
	if p.spot.pools == nil && len(s.spots) > 0 {
		p.spot = s.spots[0]
	}
	for _, one := range p.spot.pools {
		if short := one.short(s.pod, absence{}); len(short) > 0 && p.short == nil {
			p.short, p.quota = slices.Sorted(slices.Values(short)), one.quota
		}
	}
	if p.short == nil && s.lacksDevices(p.spot, absence{}) {
		p.short = []corev1.ResourceName{model.Devices}
	}
	return p
}

// outgrown reports whether the waiter's group is too large for every spot that the waiter alone would fit. The limits of
// nodes are not known to an install that sees one namespace.
func (s search) outgrown(guessed bool) bool {
	if s.tenant == nil || len(s.tenant.Members) < 2 {
		return false
	}
	exceeds := func(at spot, own absence) bool {
		return slices.ContainsFunc(at.pools, func(p *pool) bool { return (p.quota != nil || !guessed) && p.exceededBy(s.pod, own) })
	}
	return slices.ContainsFunc(s.spots, func(at spot) bool { return !exceeds(at, absence{}) }) &&
		!slices.ContainsFunc(s.spots, func(at spot) bool { return !exceeds(at, absence{tenants: []*tenant{s.tenant}}) })
}

func (p *plan) booked() bool { return p.outlook != hopeless && p.outlook != passedOver && !p.dormant }

// queue finds the waiter's place among the earlier ones that are after the same room. An app counts once.
func (s search) queue(p *plan, earlier []*plan) {
	short := map[*pool][]corev1.ResourceName{}
	for _, at := range s.spots {
		for _, one := range at.pools {
			short[one] = one.short(s.pod, absence{})
		}
	}
	ahead := map[string]bool{}
	for _, other := range earlier {
		rival := slices.ContainsFunc(other.spot.pools, func(one *pool) bool {
			return slices.ContainsFunc(short[one], func(name corev1.ResourceName) bool { return one.cost(other.pod)[name] > 0 })
		})
		rival = rival || other.takesDevices && slices.ContainsFunc(s.spots, func(at spot) bool {
			return at.node == other.spot.node && s.lacksDevices(at, absence{})
		})
		if rival && other.tenant != s.tenant && (other.booked() || other.place > 0) {
			ahead[other.Namespace+" "+other.nameFor(other.Namespace)], p.behind = true, p.behind || other.booked()
		}
	}
	if !p.dormant && (p.booked() || p.behind || len(p.victims) > 0) {
		p.place = 1 + len(ahead)
	}
}

// book enters a plan in the ledger.
func (l *ledger) book(p *plan) {
	for _, t := range p.victims {
		t.booked = true
	}
	if p.spot.node != nil {
		l.bookDevices(p)
		l.place(p.pod, p.spot.node)
	}
	if p.outlook == later {
		// Its victims stay for now, so it takes only what it needs beyond theirs.
		for _, one := range p.spot.pools {
			for name, amount := range one.cost(p.pod) {
				one.used[name] += max(amount-one.freed(name, absence{tenants: p.victims}), 0)
			}
		}
		return
	}
	for _, t := range p.victims {
		for _, gone := range slices.DeleteFunc(slices.Clone(t.pods), func(one *pod) bool { return one.leaving }) {
			gone.leaving = true
			for _, one := range gone.pools {
				one.leaving.Add(one.cost(gone))
			}
		}
	}
	for _, one := range p.spot.pools {
		one.used.Add(one.cost(p.pod))
	}
}
