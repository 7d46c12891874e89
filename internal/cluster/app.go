package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/object"
	"github.com/torpor/torpor/internal/route"
	"github.com/torpor/torpor/pkg/workload"
)

// An App is a workload with its settings and its record. It need not be enrolled.
type App struct {
	Workload *object.Workload
	Settings app.Settings
	// Record is nil if there is none, and if Unreadable says that a newer Torpor wrote it.
	Record     *app.Record
	Unreadable error
}

// ReadApp reads a workload's settings, with the defaults of its namespace, and its record. kinds are those whose
// objects can be apps.
func ReadApp(w *object.Workload, namespace metav1.ObjectMeta, kinds []object.Kind) *App {
	a := &App{Workload: w, Settings: app.ReadSettings(w.ObjectMeta, namespace)}
	a.Record, a.Unreadable = app.ReadRecord(w.ObjectMeta)
	// A Namespace enrols no Job, since they come and go, and no part of Torpor or of an app of a further kind.
	if (w.Job != nil || app.IsTorpor(w.PodLabels) || isPart(w, kinds)) && !metav1.HasLabel(w.ObjectMeta, app.EnabledKey) && !metav1.HasAnnotation(w.ObjectMeta, app.EnabledKey) {
		a.Settings.Enabled = false
	}
	return a
}

func isPart(w *object.Workload, kinds []object.Kind) bool {
	owner := metav1.GetControllerOfNoCopy(w)
	return owner != nil && slices.ContainsFunc(kinds, func(kind object.Kind) bool {
		return !kind.Known() && kind.Name == owner.Kind && strings.HasPrefix(owner.APIVersion, kind.Resource.Group+"/")
	})
}

// Known reports whether the app is enrolled, or was and is not restored yet.
func (a *App) Known() bool {
	return a.Settings.Enabled && !a.Workload.Finished() || a.Record != nil || a.Unreadable != nil
}

// Ref names the workload for package workload.
func Ref(w *object.Workload) workload.Ref {
	return workload.Ref{Kind: w.Kind.Spelling(), Namespace: w.Namespace, Name: w.Name}
}

// App returns the app with this workload, or nil.
func (c *Cache) App(uid types.UID) *App {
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

// A reading is an app, with the version of its Namespace that it was read under.
type reading struct {
	app      *App
	defaults string
}

// read reads each version of a workload once.
func (c *Cache) read(w *object.Workload) *App {
	defaults := c.defaults(w.Namespace)
	c.reading.Lock()
	defer c.reading.Unlock()
	if last := c.readings[w.UID]; last.app != nil && last.app.Workload == w && last.defaults == defaults.ResourceVersion {
		return last.app
	}
	a := ReadApp(w, defaults, c.kinds)
	if a.Known() && c.workloads[w.Kind].Get(w.Namespace, w.Name) == w {
		c.readings[w.UID] = reading{a, defaults.ResourceVersion}
	}
	return a
}

func (c *Cache) forget(w *object.Workload) {
	c.reading.Lock()
	defer c.reading.Unlock()
	delete(c.readings, w.UID)
}

// Apps returns the known apps that this install manages.
func (c *Cache) Apps(now time.Time) []*App {
	var apps []*App
	for _, m := range c.workloads {
		for _, w := range m.All() {
			if a := c.read(w); a.Known() && c.Manages(a, now) {
				apps = append(apps, a)
			}
		}
	}
	return apps
}

// Named returns the known apps that NAME or KIND/NAME means in a namespace.
func (c *Cache) Named(namespace, name string) []*App {
	var apps []*App
	for _, kind := range c.kinds {
		w := c.workloads[kind].Get(namespace, strings.TrimPrefix(name, strings.ToLower(kind.Name)+"/"))
		if w != nil && c.read(w).Known() {
			apps = append(apps, c.read(w))
		}
	}
	return apps
}

// ShortName returns NAME, or KIND/NAME where two of the namespace's apps share one.
func (c *Cache) ShortName(w *object.Workload) string {
	if len(c.Named(w.Namespace, w.Name)) > 1 {
		return w.String()
	}
	return w.Name
}

// Pods returns a workload's pods, by name.
func (c *Cache) Pods(w *object.Workload) []*object.Pod {
	if w.Kind.Known() {
		return object.SortPods(c.pods.Lookup(ownerKey(w.Namespace, w.String())))
	}
	return object.SortPods(slices.DeleteFunc(c.pods.Lookup(namespaceKey(w.Namespace)), func(pod *object.Pod) bool { return !w.Runs(pod) }))
}

// Services returns the workload's Services that can be redirected, as their owner wrote them.
func (c *Cache) Services(w *object.Workload) []*corev1.Service {
	var services []*corev1.Service
	for _, service := range c.selecting(w.Namespace, w.PodLabels) {
		if app.CanRedirect(service) {
			services = append(services, route.Original(service))
		}
	}
	return services
}

// Claims returns the Service ports of a workload that need a DLX port.
func (c *Cache) Claims(w *object.Workload) []route.Claim {
	var claims []route.Claim
	for _, service := range c.Services(w) {
		for _, port := range service.Spec.Ports {
			if app.IsTCP(port) {
				claims = append(claims, route.Claim{Workload: w.UID, Service: service.Name, Port: port.Name})
			}
		}
	}
	return claims
}

// Concerned returns all that may need a step: the known apps, CronJobs, and the owners of redirects, gone or not.
func (c *Cache) Concerned() []types.UID {
	var uids []types.UID
	for _, m := range c.workloads {
		for _, w := range m.All() {
			if w.Owned || w.Annotations[app.RecordKey] != "" || c.read(w).Known() {
				uids = append(uids, w.UID)
			}
		}
	}
	for _, cron := range c.cronJobs.All() {
		uids = append(uids, cron.UID)
	}
	for _, service := range c.services.Lookup(markedKey) {
		uids = append(uids, route.ServiceOwner(service))
	}
	for _, slice := range c.slices.Lookup(markedKey) {
		uids = append(uids, route.Owner(slice))
	}
	for _, ingress := range c.ingresses.Lookup(markedKey) {
		uids = append(uids, route.Owner(ingress))
	}
	slices.Sort(uids)
	return slices.Compact(uids)
}
