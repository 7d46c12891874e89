package dlx

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

const (
	lookEvery = time.Second
	heartbeat = 10 * time.Second
	// reportPause follows each report past a burst. It gathers the agreements of apps that go to sleep together.
	reportPause, reportBurst = 20 * time.Millisecond, 3
	reportTimeout            = 5 * time.Second
)

// A reporter publishes the replica's report: at once for ports and agreements, soon for use, and as a heartbeat.
type reporter struct {
	*replica
	urgent              kube.Signal
	pace                *rate.Limiter
	published, draining atomic.Bool

	started, lastAt time.Time
	last            stored.Report
}

func newReporter(r *replica) *reporter {
	return &reporter{replica: r, urgent: kube.NewSignal(), pace: rate.NewLimiter(rate.Every(reportPause), reportBurst), started: time.Now()}
}

func (r *reporter) run(ctx context.Context) {
	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	warned := false
	for {
		if pod := r.cache.DLXPod(r.options.PodName); pod != nil {
			r.update(ctx, pod)
		} else if !warned {
			warned = true
			r.log.WarnWith("No pod of this name has the DLX's labels, so no Service will lead here",
				"pod", r.options.PodName, "namespace", r.cache.Install().Namespace)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-r.urgent:
			time.Sleep(time.Duration(max(1-r.pace.Tokens(), 0) * float64(reportPause)))
		}
	}
}

func (r *reporter) update(ctx context.Context, pod *model.Pod) {
	defer r.cache.Work.Begin("the report")()
	report, news := r.compose(pod)
	if news || time.Since(r.lastAt) >= heartbeat {
		r.pace.Allow()
		err := r.publish(ctx, pod, report)
		if err == nil {
			r.last, r.lastAt = report, time.Now()
			r.published.Store(true)
			r.noteBusy(report)
		} else if ctx.Err() == nil {
			r.log.WarnWith("Cannot publish the report, and will try again", "error", err.Error())
		}
	}
	// A replica that nobody hears keeps no connection alive, so that it soon has none once it gets no new ones.
	r.relay.Retire(r.draining.Load() || time.Since(r.lastAt) > lifecycle.FenceAfter)
}

// compose returns the report as it is now, and whether others need it before the next heartbeat.
func (r *reporter) compose(pod *model.Pod) (report stored.Report, news bool) {
	report = stored.Report{Pod: pod.UID, Started: r.started, Ports: r.ports.bound(), Apps: map[types.UID]stored.AppUse{}}
	news = report.Pod != r.last.Pod || !slices.Equal(report.Ports, r.last.Ports)
	for uid, s := range r.apps.all() {
		view := s.gate.View()
		if view.Record == nil || !view.Record.Runs() || view.Record.IsPaused() {
			continue
		}
		use, agreed := s.gate.Use()
		if s.hasNewCallers(uid) {
			s.notify()
		}
		now, before := stored.AppUse{LastUse: use.Last, Open: use.Held + use.Active, IgnoredBytes: s.gate.IgnoredBytes(),
			Agreed: agreed}, r.last.Apps[uid]
		if now != (stored.AppUse{}) {
			report.Apps[uid] = now
		}
		matters := view.Record.Phase() == stored.PhaseDrowsy && view.Settings.IdleAfter != settings.Never &&
			now.LastUse.Sub(before.LastUse).Abs() > view.Settings.IdleAfter/10
		news = news || now.Agreed != before.Agreed || matters || s.busyIsNews()
	}
	return report, news
}

// busyIsNews reports whether the app's pool must hear at once that it has work, or none any more.
func (s *served) busyIsNews() bool {
	view := s.gate.View()
	if _, watched := cmp.Or(view.Record, &lifecycle.Record{}).Watch(); !watched || !view.Settings.Places.Exists() {
		return false
	}
	use, _ := s.gate.Use()
	busy := use.Held+use.Active > 0
	return busy != s.reportedBusy.Load() && (!busy || s.contested.Load())
}

func (r *reporter) noteBusy(report stored.Report) {
	for uid, s := range r.apps.all() {
		s.reportedBusy.Store(report.Apps[uid].Open > 0)
		if s.busyIsNews() {
			r.urgent.Raise() // It has changed during the write.
		}
	}
}

func (r *reporter) publish(ctx context.Context, pod *model.Pod, report stored.Report) error {
	lease := install.ReportLease(report, pod.Namespace, pod.Name, time.Now())
	lease.SetGroupVersionKind(coordinationv1.SchemeGroupVersion.WithKind("Lease"))
	body, err := json.Marshal(lease)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	_, err = r.cache.Clients.Typed.Coordination.Leases(pod.Namespace).
		Patch(ctx, lease.Name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: ownership.FieldManager, Force: new(true)})
	return err
}
