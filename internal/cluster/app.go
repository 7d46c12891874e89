package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/live"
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

// ReadApp reads a workload's settings, with the defaults of its namespace, and its record.
func ReadApp(w *object.Workload, namespace metav1.ObjectMeta) *App {
	a := &App{Workload: w, Settings: app.ReadSettings(w.ObjectMeta, namespace)}
	a.Record, a.Unreadable = app.ReadRecord(w.ObjectMeta)
	return a
}

// Known reports whether the app is enrolled, or was and is not restored yet.
func (a *App) Known() bool {
	return a.Settings.Enabled && !a.Workload.Finished() || a.Record != nil || a.Unreadable != nil
}

// Ref names the workload for package workload.
func Ref(w *object.Workload) workload.Ref {
	return workload.Ref{Kind: strings.ToLower(w.Kind.Name), Namespace: w.Namespace, Name: w.Name}
}

// Save makes a Save or Forget step on the version of the workload that it was decided on, and returns the new version.
func Save(ctx context.Context, client *workload.Client, w *object.Workload, step lifecycle.Step) (*object.Workload, error) {
	write := workload.Write{ResourceVersion: w.ResourceVersion, Size: step.Size, Annotations: map[string]*string{app.RecordKey: nil}}
	if step.Action == lifecycle.Save {
		write.Annotations[app.RecordKey] = new(step.Record.String())
	}
	raw, err := client.Write(ctx, Ref(w), write)
	if err != nil {
		return nil, err
	}
	return object.ReadWorkload(w.Kind, raw), nil
}

// Save makes a step, and shows its result in the cache at once. After a conflict it shows what was in the way.
func (c *Cache) Save(ctx context.Context, w *object.Workload, step lifecycle.Step) error {
	saved, err := Save(ctx, c.Workloads, w, step)
	if apierrors.IsConflict(err) {
		saved, _ = live.Get(ctx, c.Clients, w.Kind, w.Namespace, w.Name) // If this fails too, the watch will bring it.
	}
	if saved != nil {
		c.workloads[w.Kind.Name].Put(saved)
	}
	return err
}

// App returns the app with this workload, or nil.
func (c *Cache) App(uid types.UID) *App {
	for _, w := range c.lookup(uidKey(uid)) {
		return c.read(w)
	}
	return nil
}

func (c *Cache) read(w *object.Workload) *App {
	var defaults metav1.ObjectMeta
	if n := c.namespaces.Get("", w.Namespace); n != nil {
		defaults = n.ObjectMeta
	}
	return ReadApp(w, defaults)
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
	for _, kind := range object.Kinds() {
		w := c.workloads[kind.Name].Get(namespace, strings.TrimPrefix(name, strings.ToLower(kind.Name)+"/"))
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
	return object.SortPods(c.pods.Lookup(ownerKey(w.Namespace, w.String())))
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

// Concerned returns every workload that may need a step: the known apps, and the owners of redirects, gone or not.
func (c *Cache) Concerned() []types.UID {
	var uids []types.UID
	for _, m := range c.workloads {
		for _, w := range m.All() {
			if w.Owned || w.Annotations[app.RecordKey] != "" || c.read(w).Known() {
				uids = append(uids, w.UID)
			}
		}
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
