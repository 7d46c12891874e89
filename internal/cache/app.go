package cache

import (
	"iter"
	"slices"
	"strings"
	"time"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

// App returns the app with this workload, or nil.
func (c *Cache) App(uid types.UID) *app.App {
	for _, w := range c.lookup(uidKey(uid)) {
		return c.read(w)
	}
	return nil
}

func (c *Cache) defaults(namespace string) metav1.ObjectMeta {
	if n := c.namespaces.Get("", namespace); n != nil {
		return n.ObjectMeta
	}
	return metav1.ObjectMeta{}
}

// A reading is an app, with the version of its Namespace that it was read under. Most apps sleep, and their records take
// more memory when they are read than all else about them, so a reading lasts only until the next garbage collection.
type reading struct {
	app      weak.Pointer[app.App]
	defaults string
}

func (c *Cache) read(w *model.Workload) *app.App {
	defaults := c.defaults(w.Namespace)
	c.reading.Lock()
	defer c.reading.Unlock()
	last := c.readings[w.UID]
	if a := last.app.Value(); a != nil && a.Workload == w && last.defaults == defaults.ResourceVersion {
		return a
	}
	a := app.Read(w, defaults, c.customKinds())
	if m := c.mirrorOf(w.Kind); a.Known() && m != nil && m.Get(w.Namespace, w.Name) == w {
		c.readings[w.UID] = reading{weak.Make(a), defaults.ResourceVersion}
	}
	return a
}

func (c *Cache) forget(w *model.Workload) {
	c.reading.Lock()
	defer c.reading.Unlock()
	delete(c.readings, w.UID)
}

// Apps yields the known apps that this install manages.
func (c *Cache) Apps(now time.Time) iter.Seq[*app.App] {
	return func(yield func(*app.App) bool) {
		for _, m := range c.workloads() {
			for _, w := range m.All() {
				if a := c.read(w); a.Known() && c.Manages(a, now) && !yield(a) {
					return
				}
			}
		}
	}
}

// Named returns the known apps that NAME or KIND/NAME means in a namespace.
func (c *Cache) Named(namespace, name string) []*app.App {
	var apps []*app.App
	for _, m := range c.workloads() {
		w := m.Get(namespace, strings.TrimPrefix(name, strings.ToLower(m.kind.Name)+"/"))
		if w != nil && c.read(w).Known() {
			apps = append(apps, c.read(w))
		}
	}
	return apps
}

// ShortName returns NAME, or KIND/NAME where two of the namespace's apps share one.
func (c *Cache) ShortName(w *model.Workload) string {
	if len(c.Named(w.Namespace, w.Name)) > 1 {
		return w.String()
	}
	return w.Name
}

// NeedingAttention returns all that may need a step: the known apps, CronJobs, companions that Torpor has changed, and
// the owners of redirects, gone or not.
func (c *Cache) NeedingAttention() []types.UID {
	var uids []types.UID
	for _, m := range c.workloads() {
		for _, w := range m.All() {
			if w.ManagedByTorpor || w.Annotations[stored.RecordKey] != "" || c.read(w).Known() {
				uids = append(uids, w.UID)
			}
		}
	}
	for _, cron := range c.cronJobs.All() {
		uids = append(uids, cron.UID)
	}
	for _, one := range c.lookupCompanions(markedKey) {
		uids = append(uids, one.UID)
	}
	for service := range c.services.Each(markedKey) {
		uids = append(uids, routing.ServiceOwner(service))
	}
	for slice := range c.slices.Each(markedKey) {
		uids = append(uids, routing.Owner(slice))
	}
	for _, ingress := range c.ingresses.Lookup(markedKey) {
		uids = append(uids, routing.Owner(ingress))
	}
	slices.Sort(uids)
	return slices.Compact(uids)
}
