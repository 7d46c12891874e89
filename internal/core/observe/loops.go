package observe

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file finds the apps of a namespace that need each other, and so are a group although nobody has named one. A worker
// needs what it calls, and is needed by that too: its work comes from there.

// isWorker reports whether nothing would wake an app but those that it calls.
func (c *Cluster) isWorker(a *app.App) bool {
	return a.Settings.Group == "" && !c.wakesItself(a) && !slices.ContainsFunc(c.ServicesOf(a.Workload), takesCallers)
}

// takesCallers is false for a Service that is there only for monitors.
func takesCallers(service *corev1.Service) bool {
	return len(service.Spec.Ports) == 0 || slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return !slices.ContainsFunc([]string{"metrics", "prometheus", "monitor", "health", "probe"},
			func(word string) bool {
				return strings.Contains(port.Name, word) || strings.HasSuffix(service.Name, "-"+word)
			})
	})
}

// dependants returns the apps of its namespace that cannot do without an app.
func (c *Cluster) dependants(a *app.App) (all []*app.App) {
	for _, call := range c.CallersOf(a) {
		if call.Seen && call.Needs || a.Workload.IsStore || c.isWorker(call.Caller) {
			all = append(all, call.Caller)
		}
	}
	for _, call := range c.CalleesOf(a) {
		if c.isWorker(a) {
			all = append(all, call.Callee)
		}
	}
	return slices.DeleteFunc(all, func(other *app.App) bool { return other.Workload.Namespace != a.Workload.Namespace })
}

// loopOf returns the other apps that an app needs and is needed by, by way of any others. It searches against the calls, so
// that the many callers of one database do not each come upon all the others.
func (c *Cluster) loopOf(own *app.App) (mates []*app.App) {
	uids, version, known := c.loops.of(own.Workload.UID)
	if !known && inGraph(own) {
		needs := map[types.UID][]*app.App{}
		reach([]*app.App{own}, func(a *app.App) []*app.App {
			dependants := c.dependants(a)
			for _, other := range dependants {
				needs[other.Workload.UID] = append(needs[other.Workload.UID], a)
			}
			return dependants
		})
		for _, a := range reach([]*app.App{own}, func(a *app.App) []*app.App { return needs[a.Workload.UID] })[1:] {
			uids = append(uids, a.Workload.UID)
		}
		c.loops.keep(own.Workload.UID, uids, version)
	}
	for _, uid := range uids {
		if a := c.App(uid); a != nil {
			mates = append(mates, a)
		}
	}
	return mates
}

// matesOf returns the apps with which an app is a group, whatever its torpor/group.
func (c *Cluster) matesOf(a *app.App) []*app.App { return append(c.besideOf(a), c.loopOf(a)...) }

// knownLoops remembers what loopOf has found, until the graph changes.
type knownLoops struct {
	mu      sync.Mutex
	version uint64
	mates   map[types.UID][]types.UID
}

func (k *knownLoops) of(uid types.UID) (mates []types.UID, version uint64, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	mates, known = k.mates[uid]
	return mates, k.version, known
}

func (k *knownLoops) keep(uid types.UID, mates []types.UID, version uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.mates == nil {
		k.mates = map[types.UID][]types.UID{}
	}
	if version == k.version {
		k.mates[uid] = mates
	}
}

func (k *knownLoops) outdate() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.version, k.mates = k.version+1, nil
}

// noteGraph outdates the loops if a change of a workload may bear on them, and tells those that were in its own.
func (c *Cluster) noteGraph(before, after *model.Workload) {
	if concernTheSame(before, after) && before.Template == after.Template &&
		slices.EqualFunc(stored.ReadCallers(before.ObjectMeta), stored.ReadCallers(after.ObjectMeta),
			func(a, b stored.Caller) bool { return a.UID == b.UID && a.Debt == b.Debt && a.Unseen == b.Unseen }) {
		return
	}
	var mates []types.UID
	if before != nil {
		mates, _, _ = c.loops.of(before.UID)
	}
	c.loops.outdate()
	for _, uid := range mates {
		c.notify(uid)
	}
}
