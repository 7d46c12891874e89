package observe

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file finds the apps that share the places of a device.

func poolKey(namespace string) string { return "may have places in " + namespace }

const everyPoolKey = "may have places"

// poolKeys goes by the record for an app whose settings are its Namespace's.
func poolKeys(w *model.Workload) []string {
	for _, key := range []string{settings.PauseKey, settings.PlacesKey} {
		if metav1.HasAnnotation(w.ObjectMeta, key) || metav1.HasLabel(w.ObjectMeta, key) || stored.HasSeat(w.ObjectMeta) {
			return []string{everyPoolKey, poolKey(w.Namespace)}
		}
	}
	return nil
}

// PoolOf returns the apps of an app's pool, by name.
func (c *Cluster) PoolOf(a *app.App) []*app.App {
	if !a.Settings.Places.Exists() {
		return nil
	}
	others := slices.DeleteFunc(c.readAll(c.lookup(poolKey(a.Workload.Namespace))), func(other *app.App) bool {
		places := other.Settings.Places
		return !places.Exists() || places.Pool != a.Settings.Places.Pool || other.Workload.UID == a.Workload.UID
	})
	return slices.SortedFunc(slices.Values(append(others, a)), func(a, b *app.App) int { return model.Compare(a.Workload, b.Workload) })
}

// Rivals returns the pool that some apps form.
func (c *Cluster) Rivals(apps []*app.App) (pool lifecycle.Pool) {
	if len(apps) == 0 {
		return nil
	}
	replicas := c.replicas()
	for _, a := range apps {
		w := a.Workload
		rival := lifecycle.Rival{UID: w.UID, Name: w.String(), Size: w.Size, Pods: c.Pods(w), Settings: &a.Settings}
		if a.Record != nil {
			rival.Record = *a.Record
		}
		for _, r := range replicas {
			seen := r.about(w.UID)
			rival.Busy, rival.LastUse = rival.Busy || seen.Open > 0, lifecycle.Latest(rival.LastUse, seen.LastUse)
		}
		pool = append(pool, rival)
	}
	return pool
}

func (c *Cluster) notifyPool(w *model.Workload) {
	if len(poolKeys(w)) > 0 {
		for _, other := range c.lookup(poolKey(w.Namespace)) {
			c.notify(other.UID)
		}
	}
}

// notifyBusy tells the pools in which a DLX pod has got its first work for an app, or has ended its last.
func (c *Cluster) notifyBusy(before, after stored.Report) {
	for _, w := range c.lookup(everyPoolKey) {
		if (before.Use(w.UID).Open > 0) != (after.Use(w.UID).Open > 0) {
			c.notifyPool(w)
		}
	}
}
