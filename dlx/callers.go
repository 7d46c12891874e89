package dlx

import (
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file tells an app's gate who its callers are, and the record what the gate has seen of them.

// visitLasts is how long a record keeps its last caller, unless that is over half of the app's idle-after.
const visitLasts = 5 * time.Minute

// A directory is for one app.
type directory struct {
	*observe.Cluster
	callee *app.App
}

func (d directory) Identify(address netip.Addr, ended bool) (observe.Identity, bool) {
	return d.Cluster.Identify(address, d.callee, ended)
}

func (d directory) Stack() lifecycle.Stack { return d.StackOf(d.callee) }

// withCallers adds to a record those that are news.
func (s *served) withCallers(r lifecycle.Record, current *app.App) lifecycle.Record {
	calls, visit := s.gate.Calls()
	for uid, called := range calls {
		var caller lifecycle.Record
		if a := s.cache.App(uid); a != nil && a.Record != nil {
			caller = *a.Record
		} else if a == nil && s.cache.CronJob(uid, time.Now()) == nil {
			s.gate.ForgetCaller(uid)
			continue
		}
		if uid != current.Workload.UID && time.Since(called) < visitLasts {
			r.Callers = lifecycle.NoteCall(r.Callers, uid, caller, called, time.Now())
		}
	}
	// A record names one caller as soon as the app is Drowsy, and another only now and then.
	news := r.LastVisit.At.Before(r.Since) ||
		visit.By != r.LastVisit.By && visit.At.Sub(r.LastVisit.At) > min(visitLasts, current.Settings.IdleAfter/2)
	if news && r.Phase() == stored.PhaseDrowsy && visit.At.After(r.Since) && !r.Request.Exists() && current.Settings.IdleAfter > 0 {
		r.LastVisit = visit
	}
	return r
}

// hasNewCallers reports whether the app's record lacks some.
func (s *served) hasNewCallers(uid types.UID) bool {
	if !s.gate.CalledLately() {
		return false
	}
	current := s.cache.App(uid)
	if current == nil || current.Record == nil {
		return false
	}
	r := s.withCallers(*current.Record, current)
	return r.LastVisit != current.Record.LastVisit || !slices.Equal(r.Callers, current.Record.Callers)
}
