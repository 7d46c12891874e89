package observe

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/placeholder"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Snapshot is an app's observation, with the objects behind each of its routes.
type Snapshot struct {
	lifecycle.Observation
	// Objects and Goals have one entry for each of the observation's Routes. A goal lacks only its position.
	Objects []routing.Route
	Goals   []routing.Goal
	// Helpers must be written before its headless Services can be redirected.
	Helpers []*corev1.Service
	// Sets are its placeholders, and Review says what is to do about them.
	Sets   []*placeholder.Set
	Review placeholder.Review
	lag    time.Duration
	// Claims are the ports that it needs of the DLX.
	Claims []stored.PortClaim
	// Unreadable is set if a newer Torpor wrote a part of the app, which must then be left alone.
	Unreadable error
}

// Snapshot observes an app. refusal, if not empty, says why the server has refused to redirect it.
func (c *Cluster) Snapshot(a *app.App, refusal string, now time.Time) *Snapshot {
	w, in, replicas, ports := a.Workload, c.Install(), c.replicas(), c.Ports()
	services, group := c.Services(a), c.GroupOf(a)
	chosen := c.choose(a, services)
	around := c.surroundings(a, services, group, chosen)
	s := &Snapshot{Unreadable: cmp.Or(a.Unreadable, ports.Unreadable, in.Unreadable), Observation: lifecycle.Observation{
		Install: in.Namespace, Settle: in.Settle.Duration, DNSCache: in.DNSLag(), Workload: w, Record: a.Record, Settings: a.Settings,
		Enrolled: a.Settings.Enabled && !in.Restoring && !w.Finished() && w.DeletionTimestamp == nil,
		Risks:    risk.Find(around, a.Settings.Accept), Companions: c.companionsOf(w), Pods: c.Pods(w),
		Leaving: in.Restoring, Unread: c.Unread(), ForeignPort: in.ForeignPort,
		LendsTemplate: len(c.lookup(borrowersKey(w.Namespace, w.String()))) > 0,
		Group:         c.observeGroup(group, a, replicas), HasAffinity: c.Affinity(a) != routing.NoAffinity,
		PastHours: slices.ContainsFunc(append([]*app.App{a}, group.Apps...), func(member *app.App) bool {
			return lifecycle.PastHours(member.Settings, member.Record, now)
		}),
	}}
	for _, one := range s.Companions {
		s.MinSize, s.Unreadable = max(s.MinSize, one.MinSize), cmp.Or(s.Unreadable, one.Unreadable)
	}
	if slices.ContainsFunc(s.Pods, (*model.Pod).HasCrashed) {
		s.Neighbours = slices.DeleteFunc(c.Objects.Pods.Lookup(namespaceKey(w.Namespace)), w.Runs)
	}
	if !slices.Contains(a.Settings.Accept, risk.NetworkPolicy) {
		s.MissingPolicies = around.MissingPolicies
	}
	for _, r := range replicas {
		s.Replicas = append(s.Replicas, r.about(w.UID))
	}
	s.Claims, s.Defaults = claimsOf(a, services), c.inheritance(w.Namespace).given
	s.Pool = c.Rivals(c.PoolOf(a))
	c.observeCallers(s, a, group)
	c.addWay(s, a, chosen)
	s.Stranded = c.stranded(w)
	s.RedirectedForIt = c.Objects.Services.Count(uidKey(w.UID))+c.Objects.Slices.Count(uidKey(w.UID))+len(s.Sets) > 0
	c.addRoutes(s, a, services, replicas, refusal)
	s.LacksHelper = len(s.Helpers) > 0
	return s
}
