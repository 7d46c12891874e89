package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/fault"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/lifecycle"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/routing"
	"github.com/torpor/torpor/internal/stored"
)

const (
	// refusalLasts is how long a redirect that the server has refused is not tried again, unless someone asks anew.
	refusalLasts = 10 * time.Minute
	// mostMutations is how many writes in a row may change the pod template, before the next has to wait as long.
	mostMutations = 3
	// soon is when to look again at something that no watch reports.
	soon = 100 * time.Millisecond
)

// memory is what the controller remembers of one app.
type memory struct {
	lifecycle.Memory
	warned []string

	// refusal is of a redirect, and switchRefusal of a companion's switch.
	refusal, switchRefusal string
	refusedAt              time.Time
	// refusedRequest is the request that was under way at the refusal.
	refusedRequest string
	turn           turn
	heard          *hearsay
	wakeRefusal    kube.Refusal
	// mutations counts Torpor's writes in a row with which the pod template has changed, and mutatedAt is the last.
	mutations int
	mutatedAt time.Time
}

func (c *controller) memory(uid types.UID) *memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.memories[uid] == nil {
		c.memories[uid] = &memory{}
	}
	return c.memories[uid]
}

func (c *controller) forget(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.memories, uid)
}

// drop is forget for what is no app of the install's any more.
func (c *controller) drop(uid types.UID) {
	c.forget(uid)
	c.ports.forget(uid)
	c.metrics.note(uid, nil, time.Now())
}

func requestID(a *app.App) string {
	if a.Record == nil {
		return ""
	}
	return a.Record.Request.ID
}

// step makes an app's next step. A write comes back through the cache, and so brings the step after it.
func (c *controller) step(ctx context.Context, a *app.App) (_ time.Duration, err error) {
	w, now := a.Workload, time.Now()
	if !c.cache.Manages(a, now) {
		c.drop(w.UID)
		return 0, nil
	}
	if !a.Known() && len(c.cache.Leftovers(w.UID, nil)) == 0 {
		c.drop(w.UID)
		return 0, c.disown(ctx, a, nil)
	}
	c.metrics.note(w.UID, a, now)
	m := c.memory(w.UID)
	if mend := c.cache.Remarking(a); mend != nil {
		return soon, c.remark(ctx, a, *mend)
	}
	defer c.lookAgain(w.UID, m)
	if request := requestID(a); now.Sub(m.refusedAt) > refusalLasts || request != "" && request != m.refusedRequest {
		m.refusal, m.switchRefusal = "", ""
	}
	snapshot := c.cache.Snapshot(a, m.refusal)
	newNeed := c.ports.note(a, snapshot.Claims)
	c.warn(m, snapshot)
	if snapshot.Unreadable != nil {
		return 0, nil // It has been reported, and trying again cannot help.
	}
	if a.Record != nil && slices.ContainsFunc(snapshot.Routes, func(r lifecycle.Route) bool { return r.Wanted && r.LacksPort }) {
		if snapshot.NoPort = c.ports.whyNoPort(w.UID); snapshot.NoPort == "" || newNeed {
			c.ports.ask()
		}
	}
	snapshot.NextClosingID, snapshot.CannotSwitch = rand.Text()[:12], m.switchRefusal
	m.Fill(&snapshot.Observation, now)

	if after := c.hear(ctx, m, &snapshot.Observation, now); after > 0 {
		c.queue.AddAfter(w.UID, after)
	}
	step := lifecycle.Next(snapshot.Observation, now)
	if wait := m.turn.wait(c.pace, step.Paced, now); wait > 0 {
		// Its callers cannot wait for its turn.
		step = lifecycle.WhileWaiting(snapshot.Observation, wait, now)
	}
	switch step.Action {
	case lifecycle.Wait:
		if len(snapshot.Helpers) > 0 && snapshot.Enrolled && !a.Settings.DryRun && m.refusal == "" {
			return soon, m.noteRefusal(a, c.cache.SaveHelper(ctx, snapshot.Helpers[0]))
		}
		if step.Quiet {
			return step.After, nil
		}
		return step.After, c.disown(ctx, a, snapshot.Objects)
	case lifecycle.ConfirmOldPods:
		return soon, c.confirmOldPods(ctx, w)
	case lifecycle.Reroute:
		return soon, c.reroute(ctx, a, m, snapshot, step)
	case lifecycle.SetSwitch:
		return soon, c.setSwitch(ctx, a, m, snapshot.Companions[step.Companion])
	case lifecycle.RestoreSwitch:
		return soon, c.restoreSwitch(ctx, snapshot.Companions[step.Companion])
	case lifecycle.ResumeRelease:
		err = c.resumeSets(ctx, w, step.From)
		if err != nil {
			return 0, err
		}
	case lifecycle.Forget:
		if err := c.disownRoutes(ctx, snapshot.Objects); err != nil {
			return 0, err
		}
	case lifecycle.Save:
		// A busy app has something to save at each step, and so has one whose writes fail. Neither may keep a Service at a DLX
		// that is leaving.
		if repair := lifecycle.Readdress(snapshot.Observation); repair.Action == lifecycle.Reroute {
			defer func() { err = cmp.Or(err, c.reroute(ctx, a, m, snapshot, repair)) }()
		}
	}
	if m.mutations >= mostMutations && now.Sub(m.mutatedAt) < refusalLasts && w.Size > 0 && step.Action == lifecycle.Save {
		return 0, nil
	}
	if err = c.cache.Save(ctx, w, step); err != nil {
		if kube.IsRefusal(err) && a.Record != nil && step.Size != nil && *step.Size > 0 && m.wakeRefusal.Lasts(err, now) {
			c.saveRefusal(ctx, snapshot.Observation, err)
		}
		return 0, err
	}
	if saved := c.cache.App(w.UID); saved != nil && saved.Record != nil {
		m.Saved(saved.Workload)
	}
	c.noteMutation(m, w)
	if a.Record == nil || a.Record.Phase() != step.Record.Phase() {
		c.log.InfoWith("Phase changed", "app", w.Title(), "phase", string(step.Record.Phase()))
	}
	c.metrics.countWake(a.Record, step)
	c.events.Publish(w, step.Event)
	return 0, nil
}

// lookAgain has an app looked at when a refusal or a pause that the controller remembers has run out.
func (c *controller) lookAgain(uid types.UID, m *memory) {
	if m.refusal != "" || m.switchRefusal != "" {
		c.queue.AddAfter(uid, time.Until(m.refusedAt.Add(refusalLasts))+time.Second)
	}
	if left := time.Until(m.mutatedAt.Add(refusalLasts)); m.mutations >= mostMutations && left > 0 {
		c.queue.AddAfter(uid, left+time.Second)
	}
}

// remark puts back the annotation of a Service that selects the DLX, from the copy in the app's record.
func (c *controller) remark(ctx context.Context, a *app.App, write routing.Write) error {
	err := c.cache.Reroute(ctx, write)
	if err == nil {
		c.events.Publish(a.Workload, lifecycle.Event{Reason: "Repaired", Warning: true,
			Message: "service/" + write.Service.After.Name + " had lost its " + stored.RedirectKey + ", which is back: have tools leave that annotation alone"})
	}
	return err
}

func (c *controller) reroute(ctx context.Context, a *app.App, m *memory, snapshot *cache.Snapshot, step lifecycle.Step) error {
	goal := snapshot.Goals[step.Route]
	goal.Position = step.To
	writes := snapshot.Objects[step.Route].Writes(goal)
	if len(writes) == 0 {
		return nil
	}
	err := c.cache.Reroute(ctx, writes[0])
	if err == nil {
		m.Rerouted(snapshot.Routes[step.Route], step.To)
		c.log.DebugWith("Rerouted", "app", a.Workload.Title(), "service", snapshot.Routes[step.Route].Service, "toward", step.To.String())
	} else if step.To != routing.PodsOnly {
		return m.noteRefusal(a, err)
	}
	return err
}

// noteMutation follows a write to a workload. A webhook that changes the pod template each time would make every write a
// release, and each release another write.
func (c *controller) noteMutation(m *memory, before *model.Workload) {
	if after := c.cache.App(before.UID); after == nil || after.Workload.Template == before.Template {
		m.mutations = 0
		return
	}
	if m.mutations, m.mutatedAt = m.mutations+1, time.Now(); m.mutations >= mostMutations {
		c.events.Publish(before, lifecycle.Event{Reason: "TemplateMutated", Warning: true,
			Message: "It stays up: a mutating webhook changes its pod template at each of Torpor's writes: have that leave Torpor's accounts alone"})
	}
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// noteRefusal remembers an error that says that the server will not have the app redirected, and returns any.
func (m *memory) noteRefusal(a *app.App, err error) error {
	if m.refusal == "" && isRefusal(err) {
		m.refusal, m.refusedAt, m.refusedRequest = "its redirect was refused: "+fault.Cut(err.Error(), 500), time.Now(), requestID(a)
	}
	return err
}

// disown comes when nothing else is left to do, so that it delays no wake.
func (c *controller) disown(ctx context.Context, a *app.App, routes []routing.Route) error {
	if err := kube.DisownWorkload(ctx, c.cache.Clients, a.Workload); err != nil {
		return err
	}
	return c.disownRoutes(ctx, routes)
}

func (c *controller) disownRoutes(ctx context.Context, routes []routing.Route) error {
	for _, objects := range routes {
		if err := c.cache.Disown(ctx, objects); err != nil {
			return err
		}
	}
	return nil
}

// warn publishes what is wrong with an app's settings, once.
func (c *controller) warn(m *memory, snapshot *cache.Snapshot) {
	var current []string
	say := func(reason, message string) {
		if message == "" {
			return
		}
		if current = append(current, message); !slices.Contains(m.warned, message) {
			c.events.Publish(snapshot.Workload, lifecycle.Event{Reason: reason, Message: message, Warning: true})
		}
	}
	say("BadSetting", snapshot.Settings.Invalid)
	say("CannotRedirect", snapshot.CannotRedirect)
	for _, message := range snapshot.Settings.Unknown {
		say("UnknownSetting", message)
	}
	if snapshot.Unreadable != nil {
		say("NewerFormat", snapshot.Unreadable.Error())
	}
	m.warned = current
}
