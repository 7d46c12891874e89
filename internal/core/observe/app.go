package observe

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// App returns the app with this workload, or nil.
func (c *Cluster) App(uid types.UID) *app.App {
	for _, w := range c.lookup(uidKey(uid)) {
		return c.Read(w)
	}
	return nil
}

// Has reports whether a workload exists.
func (c *Cluster) Has(uid types.UID) bool { return len(c.lookup(uidKey(uid))) > 0 }

// A reading is an app, with the version of its Namespace that it was read under. Most apps sleep, and their records take
// more memory when they are read than all else about them, so a reading lasts only until the next garbage collection.
type reading struct {
	app      weak.Pointer[app.App]
	defaults *inheritance
}

// Read returns a workload as an app, which need not be enrolled.
func (c *Cluster) Read(w *model.Workload) *app.App {
	defaults := c.inheritance(w.Namespace)
	c.reading.Lock()
	defer c.reading.Unlock()
	last := c.readings[w.UID]
	if a := last.app.Value(); a != nil && a.Workload == w && last.defaults == defaults {
		return a
	}
	read := app.Read
	if c.first.Namespace == "" {
		read = app.ReadAsRecorded // A command knows no install.
	}
	a := read(w, defaults.ObjectMeta, c.customKinds())
	if c.pretends != nil && !a.Settings.Enabled && a.PartOf == "" && c.pretends(a) {
		a.Settings.Enabled, a.Settings.OptedOut = true, false
	}
	if m := c.tableOf(w.Kind); a.Known() && m != nil && m.Get(w.Namespace, w.Name) == w {
		c.readings[w.UID] = reading{weak.Make(a), defaults}
	}
	return a
}

// Pretend takes the workloads that chosen picks for enrolled. It is for a command that writes nothing, and comes before the
// cluster is filled.
func (c *Cluster) Pretend(chosen func(*app.App) bool) {
	c.pretends = chosen
}

// PretendSettings gives a workload more annotations, until it next changes.
func (c *Cluster) PretendSettings(w *model.Workload, annotations labels.Set) {
	changed := *w
	changed.Annotations = labels.Merge(w.Annotations, annotations)
	c.tableOf(w.Kind).Set(&changed)
}

func (c *Cluster) forget(w *model.Workload) {
	c.reading.Lock()
	defer c.reading.Unlock()
	delete(c.readings, w.UID)
}

// Apps yields the known apps that this install manages.
func (c *Cluster) Apps(now time.Time) iter.Seq[*app.App] {
	return func(yield func(*app.App) bool) {
		for _, m := range c.Kinds() {
			for _, w := range m.All() {
				if a := c.Read(w); a.Known() && c.Manages(a, now) && !yield(a) {
					return
				}
			}
		}
	}
}

// Named returns the known apps that NAME or KIND/NAME means in a namespace.
func (c *Cluster) Named(namespace, name string) []*app.App {
	var apps []*app.App
	for _, m := range c.Kinds() {
		w := m.Get(namespace, strings.TrimPrefix(name, strings.ToLower(m.Kind.Name)+"/"))
		if w != nil && c.Read(w).Known() {
			apps = append(apps, c.Read(w))
		}
	}
	return apps
}

// ShortName returns NAME, or KIND/NAME where two of the namespace's apps share one.
func (c *Cluster) ShortName(w *model.Workload) string {
	if len(c.Named(w.Namespace, w.Name)) > 1 {
		return w.String()
	}
	return w.Name
}

// NeedingAttention returns the workloads that may need a step: the known apps, and the owners of redirects, gone or not.
func (c *Cluster) NeedingAttention() []types.UID {
	var uids []types.UID
	for _, m := range c.Kinds() {
		for _, w := range m.All() {
			if w.ManagedByTorpor || w.Annotations[stored.RecordKey] != "" || c.Read(w).Known() {
				uids = append(uids, w.UID)
			}
		}
	}
	for service := range c.Objects.Services.Each(markedKey) {
		uids = append(uids, routing.ServiceOwner(service))
	}
	for slice := range c.Objects.Slices.Each(markedKey) {
		uids = append(uids, routing.Owner(slice))
	}
	for _, ingress := range c.Objects.Ingresses.Lookup(markedKey) {
		uids = append(uids, routing.Owner(ingress))
	}
	for _, set := range c.Objects.Placeholders.All() {
		uids = append(uids, set.Workload)
	}
	uids = append(uids, c.ModelServices()...)
	slices.Sort(uids)
	return slices.Compact(uids)
}

func (c *Cluster) noteDeparture(before, after *model.Workload) {
	hasRecord := func(w *model.Workload) bool { return w != nil && w.Annotations[stored.RecordKey] != "" }
	if !hasRecord(before) || hasRecord(after) && after.UID == before.UID {
		return
	}
	if a := app.Read(before, c.defaults(before.Namespace), c.customKinds()); a.Record != nil && c.Manages(a, c.now()) {
		c.Changes.Departure.Publish(a)
	}
}

const mostDoubts = 50000

// A Subset has the apps with some quality. To list them costs nothing for the others, unless those have changed.
type Subset struct {
	cluster *Cluster
	has     func(*app.App) bool
	// Close stops its following of changes.
	Close func()

	mu sync.Mutex
	// doubtful has its members, and the apps that have changed since it was last listed.
	doubtful map[types.UID]struct{}
	// doubtsAll means that any other app may be one too.
	doubtsAll atomic.Bool
}

// NewSubset follows the apps for which has holds. That must depend on nothing but the app.
func (c *Cluster) NewSubset(has func(*app.App) bool) *Subset {
	s := &Subset{cluster: c, has: has, doubtful: map[types.UID]struct{}{}}
	s.doubtsAll.Store(true)
	one, all := c.Changes.Workload.Subscribe(s.doubt), c.Changes.Everything.Subscribe(func() { s.doubtsAll.Store(true) })
	s.Close = func() { one(); all() }
	return s
}

func (s *Subset) doubt(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// One that is seldom listed would otherwise remember every Job that has ever run.
	s.doubtful[uid] = struct{}{}
	if len(s.doubtful) > mostDoubts {
		s.doubtful = map[types.UID]struct{}{}
		s.doubtsAll.Store(true)
	}
}

// Apps returns the members that are known, and that this install manages. It is for one goroutine at a time.
func (s *Subset) Apps(now time.Time) (apps []*app.App) {
	s.mu.Lock()
	uids := s.doubtful
	s.doubtful = map[types.UID]struct{}{}
	s.mu.Unlock()
	if s.doubtsAll.Swap(false) {
		for _, uid := range s.cluster.Workloads() {
			uids[uid] = struct{}{}
		}
	}
	for uid := range uids {
		if a := s.cluster.App(uid); a != nil && a.Known() && s.has(a) {
			s.doubt(uid)
			if s.cluster.Manages(a, now) {
				apps = append(apps, a)
			}
		}
	}
	return apps
}

// Workloads returns the UIDs of all, enrolled or not.
func (c *Cluster) Workloads() (all []types.UID) {
	for _, m := range c.Kinds() {
		all = append(all, uids(m.All())...)
	}
	return all
}
