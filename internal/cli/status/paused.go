package status

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the outlook of an app in light sleep, and who has the places of a device or waits for one.

// mostHolders is how many of the apps that have the places are named.
const mostHolders = 3

func whilePaused(a *app.App, now time.Time) string {
	r, keepWarm := a.Record, a.Settings.KeepWarm
	switch {
	case r.Seat.Tenure == "":
		return "its pods are being paused, and callers are held"
	case r.AwaitsStart():
		return "callers are held until its pods have resumed"
	}
	text := "resumes on a request, and goes to zero if its room is needed"
	if keepWarm != settings.Forever {
		text += ", or in " + settings.FormatDuration(max(r.Since.Add(keepWarm).Sub(now), time.Second))
	}
	if r.GaveWay.At.Equal(r.Since) {
		text += "; it gave way " + r.GaveWay.Describe()
	}
	return text
}

// placeQueue returns the app's wait in its pool, or the zero value.
func placeQueue(a *app.App, pool lifecycle.Pool) stored.Queue {
	place := pool.Queue().Index(a.Workload.UID) + 1
	if place == 0 {
		return stored.Queue{}
	}
	var holders []string
	for _, v := range pool.With(lifecycle.Rival.Occupies) {
		if v.UID != a.Workload.UID && len(holders) < mostHolders {
			holders = append(holders, v.Name+" "+holding(v))
		}
	}
	text := "a place"
	if len(holders) > 0 {
		text += ": " + strings.Join(holders, "; ")
	}
	return stored.Queue{Place: place, For: text}
}

// holding says what an app does with its place.
func holding(v lifecycle.Rival) string {
	switch r := v.Record; {
	case r.State() == nil:
		return "is not enrolled, and so never gives way"
	case r.Seat.Tenure == stored.Claimed || r.Starting():
		return "is starting, and has its turn after that"
	case v.Size == 0 || r.IsPaused():
		return "is giving way"
	case r.Request.Exists():
		return "gives way once its open work has ended"
	case r.Rule.Exists():
		return "stays up: " + r.Rule.Message
	case v.Settings.PlaceTurn == 0:
		return "has it until it is idle, since its torpor/turn is 0"
	}
	return "has its turn"
}

// A Pool is the apps that share the places of one device. Each name is KIND/NAME.
type Pool struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Places    int      `json:"places"`
	Holders   []Holder `json:"holders"`
	// Queue begins with the app that is next. Others neither have a place nor want one.
	Queue  []string `json:"queue"`
	Others []string `json:"others"`
}

// A Holder has a place.
type Holder struct {
	Name  string `json:"name"`
	Doing string `json:"doing"`
}

// Pools returns those of some apps.
func Pools(cluster *observe.Cluster, apps []*app.App) []Pool {
	all, done := []Pool{}, map[types.UID]bool{}
	for _, a := range apps {
		if !a.Settings.Places.Exists() || done[a.Workload.UID] {
			continue
		}
		rivals := cluster.Rivals(cluster.PoolOf(a))
		pool := Pool{a.Workload.Namespace, a.Settings.Places.Pool, rivals.Places(), []Holder{}, []string{}, []string{}}
		for _, v := range rivals.Queue() {
			pool.Queue = append(pool.Queue, v.Name)
		}
		for _, v := range rivals {
			if done[v.UID] = true; v.Occupies() {
				pool.Holders = append(pool.Holders, Holder{v.Name, fault.Text(holding(v))})
			} else if !v.Record.WaitsForPlace() {
				pool.Others = append(pool.Others, v.Name)
			}
		}
		all = append(all, pool)
	}
	return all
}
