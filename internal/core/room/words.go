package room

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/settings"
)

// This file has what an app's owner is told. None of it names anything of another namespace, or holds a time that would
// have to be written again.

// mostNamed is how many of the apps in a waiter's way are named.
const mostNamed = 3

// nameFor names the waiter to the apps of a namespace.
func (w *waiter) nameFor(namespace string) string {
	switch {
	case w.Namespace != namespace:
		return "a pod of another namespace"
	case w.owner != nil:
		return w.owner.Workload.String()
	}
	return cmp.Or(w.Workload, "pod/"+w.Name)
}

// explain says what a waiter lacks, and what is in its way.
func (l *ledger) explain(p *plan) string {
	if p.outlook == passedOver {
		return "something other than resources: room was made for it, and its pod was still not scheduled"
	}
	return p.lack() + ": " + l.obstacle(p)
}

func (p *plan) lack() string {
	short := p.short
	if short == nil && p.Unscheduled != nil {
		short = p.Unscheduled.Lacks
	}
	names := []string{}
	for _, name := range short {
		if name != corev1.ResourcePods {
			names = append(names, string(name))
		}
	}
	text := cmp.Or(strings.Join(names, " and "), "room")
	if p.quota != nil {
		text += " within resourcequota/" + p.quota.Name
	}
	return text
}

func (l *ledger) obstacle(p *plan) string {
	switch {
	case p.outlook == soon:
		return "room is being made for it"
	case p.outgrown:
		return "its own group has all that there is, and starts as one: take some apps out of its torpor/group, so that they can take turns"
	case p.behind:
		return "others have waited longer"
	case len(p.victims) == 0 && len(l.Nodes) == 0 && !p.unknown:
		return "this install may not read nodes, and sees no app with the same node rules whose sleep is sure to make room: " +
			"set the chart's clusterObjects to true"
	case len(p.victims) == 0:
		return "no app's sleep would make room on a node that suits it, or within its quota"
	}
	var parts []string
	for _, t := range p.victims {
		if t.stance != warm && (p.outlook == later || t.stance == stays) {
			parts = append(parts, l.describe(t, p.Namespace))
		}
	}
	parts = slices.Compact(parts)
	return cmp.Or(strings.Join(parts[:min(len(parts), mostNamed)], "; "), "an app that has waited longer is using a part of what it needs")
}

// describe tells a namespace why a tenant does not go now, and what would change that.
func (l *ledger) describe(t *tenant, namespace string) string {
	own := t.running[0].Workload.Namespace == namespace
	name := func(m Member) string {
		if own {
			return m.Workload.String()
		}
		return "an app of another namespace"
	}
	first := t.running[0]
	keptUp := slices.IndexFunc(t.running, func(m Member) bool { return m.keptUp(l.now) != "" })
	noTurn := t.running[max(slices.IndexFunc(t.running, func(m Member) bool { return m.Settings.Turn == 0 }), 0)]
	switch {
	case t.stance == takesTurns && !t.all(Member.serves):
		return name(first) + " is starting, and has its turn after that"
	case t.stance == takesTurns:
		return name(first) + " has its turn"
	case keptUp >= 0 && own:
		return name(t.running[keptUp]) + " has the room, and stays up: " + t.running[keptUp].keptUp(l.now)
	case keptUp >= 0 || t.HasJob:
		return name(first) + " has the room, and is kept up by a rule or by a Job of its group"
	case t.all(func(m Member) bool { return m.Settings.KeepWarm == 0 }):
		return name(noTurn) + " has the room, and no torpor/keep-warm: " +
			"give it that and a short torpor/idle-after, or torpor/turn if it is busy"
	case own && first.Settings.IdleAfter != settings.Never:
		return name(noTurn) + " has the room until it has been idle for " + settings.FormatDuration(first.Settings.IdleAfter) +
			": give it torpor/turn if it is always busy"
	}
	return name(noTurn) + " has the room until it is idle: give it torpor/turn if it is always busy"
}
