package reconcile

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/route"
)

const (
	// refusalLasts is how long a redirect that the server has refused is not tried again, unless someone asks anew.
	refusalLasts = 10 * time.Minute
	// soon is when to look again at something that no watch reports.
	soon = 100 * time.Millisecond
)

// memory is what the reconciler remembers of one app.
type memory struct {
	lifecycle.Memory
	warned []string

	refusal   string
	refusedAt time.Time
	// refusedWish is the wish that was under way at the refusal.
	refusedWish string
	// asleepAt is the time of the last look, if the app slept then.
	asleepAt time.Time
	turn     turn
}

func (r *reconciler) memory(uid types.UID) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memories[uid] == nil {
		r.memories[uid] = &memory{}
	}
	return r.memories[uid]
}

func (r *reconciler) forget(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, uid)
}

func wishOf(a *cluster.App) string {
	if a.Record == nil {
		return ""
	}
	return a.Record.Wish.ID
}

// step makes an app's next step. A write comes back through the cache, and so brings the step after it.
func (r *reconciler) step(ctx context.Context, a *cluster.App) (time.Duration, error) {
	w, now := a.Workload, time.Now()
	if !r.cache.Manages(a, now) {
		r.forget(w.UID)
		return 0, nil
	}
	if !a.Known() && len(r.cache.Leftovers(w.UID, nil)) == 0 {
		r.forget(w.UID)
		return 0, r.disown(ctx, a, nil)
	}
	m := r.memory(w.UID)
	m.asleepAt = r.metrics.countSleep(m.asleepAt, a.Record, now)
	if wish := wishOf(a); now.Sub(m.refusedAt) > refusalLasts || wish != "" && wish != m.refusedWish {
		m.refusal = ""
	}
	survey := r.cache.Survey(a, m.refusal)
	r.warn(m, survey)
	if survey.Unreadable != nil {
		return 0, nil //nolint:nilerr // It has been reported, and trying again cannot help.
	}
	if a.Record != nil && slices.ContainsFunc(survey.Routes, func(r lifecycle.Route) bool { return r.Wanted && !r.Allocated }) {
		r.queue.Add(portsKey)
	}
	survey.Token = rand.Text()[:12]
	m.Date(&survey.Observation, now)

	step := lifecycle.Next(survey.Observation, now)
	if wait := m.turn.wait(r.pace, step.Paced, now); wait > 0 {
		return wait, nil
	}
	switch step.Action {
	case lifecycle.Wait:
		return step.After, r.disown(ctx, a, survey.Objects)
	case lifecycle.Vouch:
		return soon, r.vouch(ctx, w)
	case lifecycle.Reroute:
		return soon, r.reroute(ctx, a, m, survey, step)
	case lifecycle.Forget:
		if err := r.disownRoutes(ctx, survey.Objects); err != nil {
			return 0, err
		}
	case lifecycle.Save:
	}
	if err := r.cache.Save(ctx, w, step); err != nil {
		return 0, err
	}
	if a.Record == nil || a.Record.Phase != step.Record.Phase {
		r.log.InfoWith("Phase changed", "app", w.Title(), "phase", string(step.Record.Phase))
	}
	r.metrics.countWake(a.Record, step)
	r.events.publish(w, step.Event)
	return 0, nil
}

func (r *reconciler) reroute(ctx context.Context, a *cluster.App, m *memory, survey *cluster.Survey, step lifecycle.Step) error {
	goal := survey.Goals[step.Route]
	goal.Position = step.To
	writes := survey.Objects[step.Route].Writes(goal)
	if len(writes) == 0 {
		return nil
	}
	err := r.cache.Reroute(ctx, writes[0])
	switch {
	case err == nil:
		r.log.DebugWith("Rerouted", "app", a.Workload.Title(), "service", survey.Routes[step.Route].Service, "toward", step.To.String())
	case step.To != route.Direct && m.refusal == "" && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)):
		m.refusal, m.refusedAt, m.refusedWish = "its redirect was refused: "+fault.Cut(err.Error(), 500), time.Now(), wishOf(a)
	}
	return err
}

// disown comes when nothing else is left to do, so that it delays no wake.
func (r *reconciler) disown(ctx context.Context, a *cluster.App, routes []route.Route) error {
	if err := cluster.DisownWorkload(ctx, r.cache.Clients, a.Workload); err != nil {
		return err
	}
	return r.disownRoutes(ctx, routes)
}

func (r *reconciler) disownRoutes(ctx context.Context, routes []route.Route) error {
	for _, objects := range routes {
		if err := r.cache.Disown(ctx, objects); err != nil {
			return err
		}
	}
	return nil
}

// warn publishes what is wrong with an app's settings, once.
func (r *reconciler) warn(m *memory, survey *cluster.Survey) {
	var current []string
	say := func(reason, message string) {
		if message == "" {
			return
		}
		if current = append(current, message); !slices.Contains(m.warned, message) {
			r.events.publish(survey.Workload, lifecycle.Event{Reason: reason, Message: message, Warning: true})
		}
	}
	say("BadSetting", survey.Settings.Fault)
	say("CannotRedirect", survey.Fault)
	for _, message := range survey.Settings.Unknown {
		say("UnknownSetting", message)
	}
	if survey.Unreadable != nil {
		say("NewerFormat", survey.Unreadable.Error())
	}
	m.warned = current
}
