package room

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
)

// stuckAfter is how long after its grace period a pod that is being deleted stops counting as on its way out.
const stuckAfter = 30 * time.Second

// A pod is one that takes room, or wants some.
type pod struct {
	*model.Pod
	needs  *model.Needs
	charge model.Amounts
	// tenant is nil unless the pod is an app's.
	tenant *tenant
	// node is nil until it has one, or is booked onto one. pools are those that it counts in.
	node  *node
	pools []*pool
	// leaving means that its room will be free without any further decision.
	leaving bool
}

// A pool is a node's resources, or a quota's.
type pool struct {
	// quota is nil for a node's.
	quota *Quota
	limit model.Amounts
	// asDevices are the resources of a node's that the stock counts instead.
	asDevices []corev1.ResourceName
	// open means that there is enough of whatever limit does not name.
	open bool
	// used counts the pods that are leaving too.
	used, leaving model.Amounts
	tenants       []*tenant
}

func newPool(limit model.Amounts) *pool {
	return &pool{limit: limit, used: model.Amounts{}, leaving: model.Amounts{}}
}

// cost returns what a pod counts for in the pool.
func (p *pool) cost(of *pod) model.Amounts {
	if p.quota != nil {
		return of.charge
	}
	return of.needs.Requests
}

func (p *pool) add(one *pod) {
	one.pools = append(one.pools, p)
	p.used.Add(p.cost(one))
	if one.leaving {
		p.leaving.Add(p.cost(one))
	} else if one.tenant != nil && !slices.Contains(p.tenants, one.tenant) {
		p.tenants = append(p.tenants, one.tenant)
	}
}

// An absence is the pods that a plan does without.
type absence struct {
	leaving bool
	tenants []*tenant
}

func (a absence) covers(p *pod) bool {
	return a.leaving && p.leaving || slices.Contains(a.tenants, p.tenant)
}

// freed returns how much of a resource the absent pods have in the pool.
func (p *pool) freed(name corev1.ResourceName, gone absence) (sum int64) {
	if gone.leaving {
		sum = p.leaving[name]
	}
	for _, t := range gone.tenants {
		for _, one := range t.pods {
			if !one.leaving && slices.Contains(one.pools, p) {
				sum += p.cost(one)[name]
			}
		}
	}
	return sum
}

func (p *pool) limits(name corev1.ResourceName) bool {
	_, limited := p.limit[name]
	return (limited || !p.open) && !slices.Contains(p.asDevices, name)
}

// short returns the resources of which the pool has too little for a pod.
func (p *pool) short(newcomer *pod, gone absence) (names []corev1.ResourceName) {
	for name, amount := range p.cost(newcomer) {
		if amount > 0 && p.limits(name) && p.used[name]-p.freed(name, gone)+amount > p.limit[name] {
			names = append(names, name)
		}
	}
	return names
}

// exceededBy reports whether the pool is too small for a pod beside some others, even if it had nothing else.
func (p *pool) exceededBy(newcomer *pod, beside absence) bool {
	for name, amount := range p.cost(newcomer) {
		if amount > 0 && p.limits(name) && p.freed(name, beside)+amount > p.limit[name] {
			return true
		}
	}
	return false
}

// A node is a Node with what it holds.
type node struct {
	*Node
	pool *pool
	pods []*pod
	// unread means that only its name is known.
	unread bool
}

// A ledger has what each node and quota holds, and what the plans so far have booked.
type ledger struct {
	Cluster
	memory *Memory
	now    time.Time
	nodes  []*node
	quotas map[string][]*pool
	// pods finds each of all.
	all  []pod
	pods map[types.UID]*pod
	// placed are the pods that have a node, and repelling those of them that keep others away.
	placed, repelling []*pod
	tenants           []*tenant
	stock             *stock
}

func newLedger(cluster Cluster, memory *Memory, now time.Time) *ledger {
	l := &ledger{Cluster: cluster, memory: memory, now: now, quotas: map[string][]*pool{}}
	byName := map[string]*node{}
	for _, n := range cluster.Nodes {
		byName[n.Name] = &node{Node: n, pool: newPool(n.Allocatable)}
	}
	for _, q := range cluster.Quotas {
		p := newPool(q.Hard)
		p.quota, p.open, l.quotas[q.Namespace] = q, true, append(l.quotas[q.Namespace], p)
	}
	// One block of memory is gone through in a fraction of the time that a map takes.
	l.all, l.pods = make([]pod, 0, len(cluster.Pods)), make(map[types.UID]*pod, len(cluster.Pods))
	for _, given := range cluster.Pods {
		if !given.Ended {
			l.all = append(l.all, l.newPod(given))
			l.pods[given.UID] = &l.all[len(l.all)-1]
		}
	}
	l.stock = newStock(cluster.Devices, l.pods)
	for _, n := range byName {
		for name := range l.stock.extended {
			if l.stock.asDevices(name, n.Node) {
				n.pool.asDevices = append(n.pool.asDevices, name)
			}
		}
	}
	for _, group := range cluster.Groups {
		l.tenants = append(l.tenants, l.newTenant(group))
	}
	for i := range l.all {
		p := &l.all[i]
		for _, quota := range l.quotasOf(p) {
			quota.add(p)
		}
		name := l.nodeOf(p)
		if name != "" && byName[name] == nil && len(cluster.Nodes) == 0 {
			byName[name] = unreadNode(name)
		}
		if n := byName[name]; n != nil {
			n.pool.add(p)
			l.place(p, n)
		}
	}
	if cluster.OneNamespace {
		memory.guessLimits(byName, cluster, now)
	}
	l.nodes = slices.SortedFunc(maps.Values(byName), func(a, b *node) int { return cmp.Compare(a.Name, b.Name) })
	return l
}

// nodeOf names the node that a pod has, or that the scheduler keeps for it while other pods are preempted or a volume is made.
func (l *ledger) nodeOf(p *pod) string {
	if p.Unscheduled == nil {
		return p.Node
	}
	for _, name := range p.needs.Claims {
		if claim := l.Volumes.Claim(p.Namespace, name); claim != nil && claim.Volume == "" && claim.Node != "" {
			return claim.Node
		}
	}
	return p.Unscheduled.Nominated
}

func unreadNode(name string) *node {
	n := &node{Node: &Node{}, pool: newPool(nil), unread: true}
	n.Name, n.Labels, n.pool.open = name, map[string]string{corev1.LabelHostname: name}, true
	return n
}

func (l *ledger) newPod(given *model.Pod) pod {
	unpacked := l.memory.unpack(given.Needs)
	deleted := given.DeletionTimestamp
	return pod{Pod: given, needs: unpacked.needs, charge: unpacked.charge, leaving: deleted != nil && l.now.Sub(deleted.Time) < stuckAfter}
}

func (l *ledger) quotasOf(p *pod) []*pool {
	return slices.DeleteFunc(slices.Clone(l.quotas[p.Namespace]), func(one *pool) bool { return !one.quota.covers(p) })
}

func (l *ledger) place(p *pod, n *node) {
	p.node, n.pods, l.placed = n, append(n.pods, p), append(l.placed, p)
	if len(p.needs.Apart) > 0 {
		l.repelling = append(l.repelling, p)
	}
}

// suitable returns the nodes that a pod could run on if they were empty. One that cannot be read counts if a pod with the
// same rules runs there, and no volume could be elsewhere.
func (l *ledger) suitable(p *waiter) []*node {
	rules, claims := p.needs.Nodes, p.needs.Claims
	if p.unmade {
		// The claim of an ephemeral volume comes and goes with its pod.
		claims = slices.DeleteFunc(slices.Clone(claims), func(name string) bool { return l.Volumes.Claim(p.Namespace, name) == nil })
	}
	chosen := chosenBy(rules.Selector, rules.Affinity)
	return slices.DeleteFunc(slices.Clone(l.nodes), func(n *node) bool {
		if n.unread {
			return len(claims) > 0 ||
				!slices.ContainsFunc(n.pods, func(other *pod) bool { return reflect.DeepEqual(other.needs.Nodes, rules) })
		}
		return !chosen(n.Node) || !n.toleratedBy(rules) ||
			slices.ContainsFunc(claims, func(claim string) bool { return !l.Volumes.reach(p.Namespace, claim, n.Node) })
	})
}
