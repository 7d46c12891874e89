package ui

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// reportKept outlasts the pauses of a tab in the background.
const actionTimeout, reportKept = 30 * time.Minute, 10 * time.Minute

// longestOrder has room for ten thousand targets.
const longestOrder = 4 << 20

// An order is the body of a request to act.
type order struct {
	Targets []struct{ Namespace, Target string }
	// Action is wake, hold, unhold or sleep. For is the length of a hold.
	Action, For string
	// LosesData has a sleep accept that risk. Overrules is the end of the longest hold that the person has agreed to cut short.
	LosesData bool
	Overrules time.Time
}

// A report says how an order stands. The page asks for it again and again, since a browser has few connections to a host.
type report struct {
	// ID is known only to whoever has given the order.
	ID string `json:"id"`
	// Steps has one for each target, in their order.
	Steps []step `json:"steps"`
}

// A step is what has come of an order for one target.
type step struct {
	// State is busy, done, failed, or asks. Text is what it waits for, its outcome, why it has failed, or what is in the way.
	State string `json:"state"`
	Text  string `json:"text"`
	// Warnings are in the first step, for all.
	Warnings []string `json:"warnings,omitempty"`
	// With one of these, the person may give the order again and accept that.
	LosesData bool      `json:"losesData,omitempty"`
	Overrules time.Time `json:"overrules,omitzero"`

	// subjects are those of its waits.
	subjects []string
}

const busy, done, failed, asks = "busy", "done", "failed", "asks"

// A task is an order that is being carried out.
type task struct {
	order
	*actions.Client
	// until is the end of the hold to set.
	until time.Time

	mu    sync.Mutex
	steps []step
}

// tasks has those that are under way or have just ended, by the IDs of their reports.
type tasks struct {
	mu   sync.Mutex
	byID map[string]*task
}

// set forgets a task for nil.
func (all *tasks) set(id string, t *task) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[id] = t; t == nil {
		delete(all.byID, id)
	}
}

func (all *tasks) serve(x *exchange) error {
	id := x.request.URL.Query().Get("id")
	all.mu.Lock()
	t := all.byID[id]
	all.mu.Unlock()
	if t == nil {
		return refusal{http.StatusNotFound, "the server no longer knows how that has ended: see the app's phase"}
	}
	return send(x, t.report(id))
}

func (t *task) report(id string) report {
	waits := map[string]string{}
	for _, one := range t.Waits.All() {
		waits[one.Subject] = one.Text
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	steps := slices.Clone(t.steps)
	for i, one := range steps {
		for _, subject := range one.subjects {
			if steps[i].Text == "" && waits[subject] != "" {
				steps[i].Text = fault.Text(subject + ": " + waits[subject])
			}
		}
		// Its row or its screen names the target.
		target := t.Targets[i]
		steps[i].Text = strings.TrimPrefix(steps[i].Text, target.Target+" in "+target.Namespace+": ")
	}
	return report{id, steps}
}

func (t *task) edit(i int, change func(*step)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.steps[i])
}

func (s *Server) act(x *exchange) error {
	t, refs, err := readOrder(x)
	if err != nil {
		return err
	}
	failures := make([]error, len(refs))
	var looking sync.WaitGroup
	for i, ref := range refs {
		looking.Go(func() { t.steps[i], failures[i] = t.begin(x.request.Context(), ref) })
	}
	looking.Wait()
	// Whoever may not see the apps gets no place among the tasks.
	if !slices.Contains(failures, nil) {
		return failures[0]
	}
	id := rand.Text()
	s.tasks.set(id, t)
	t.Warn = func(text string) { t.edit(0, func(s *step) { s.Warnings = append(s.Warnings, fault.Text(text)) }) }
	begun := t.report(id)
	s.acting.Go(func() {
		ctx, cancel := context.WithTimeout(s.serving, actionTimeout)
		defer cancel()
		var working sync.WaitGroup
		for i, ref := range refs {
			if begun.Steps[i].State == busy {
				ended := t.Admit(ctx, len(begun.Steps[i].subjects))
				working.Go(func() {
					defer ended()
					t.carryOut(ctx, i, ref)
				})
			}
		}
		working.Wait()
		time.AfterFunc(reportKept, func() { s.tasks.set(id, nil) })
	})
	return send(x, begun)
}

func readOrder(x *exchange) (t *task, refs []workload.Ref, err error) {
	t = &task{Client: x.Client}
	err = json.NewDecoder(http.MaxBytesReader(x.response, x.request.Body, longestOrder)).Decode(&t.order)
	switch {
	case err != nil:
	case len(t.Targets) == 0:
		err = errors.New("give one target or more")
	case t.Action == "hold":
		var span time.Duration
		span, err = settings.ParseDuration(t.For)
		t.until = time.Now().Add(span).Truncate(time.Second)
	case !slices.Contains([]string{"wake", "unhold", "sleep"}, t.Action):
		err = fmt.Errorf("%q is no action: give wake, hold, unhold or sleep", t.Action)
	}
	if err != nil {
		return nil, nil, badRequest(err)
	}
	t.steps, refs = make([]step, len(t.Targets)), make([]workload.Ref, len(t.Targets))
	for i := 0; err == nil && i < len(refs); i++ {
		refs[i], err = target(t.Targets[i].Namespace, t.Targets[i].Target)
	}
	return t, refs, err
}

// begin returns the first state of a target's step. One that would cut a hold short asks first, since that may be a colleague's.
func (t *task) begin(ctx context.Context, ref workload.Ref) (step, error) {
	apps, err := t.Resolve(ctx, ref)
	if err == nil && t.Action == "sleep" {
		var group []*app.App
		group, err = t.GroupOf(ctx, apps[0])
		apps = append(apps, group...)
	}
	if err != nil {
		return step{State: failed, Text: brief(err)}, err
	}
	first := step{State: busy}
	for _, a := range apps {
		first.subjects = append(first.subjects, a.Workload.Title())
	}
	longest := slices.MaxFunc(apps, func(a, b *app.App) int { return a.Settings.AwakeUntil.Compare(b.Settings.AwakeUntil) })
	if held := longest.Settings.AwakeUntil; (t.Action == "sleep" || t.Action == "hold") &&
		held.After(cmp.Or(t.until, time.Now())) && held.After(t.Overrules) {
		text := "held until " + held.UTC().Format(time.RFC3339) + ", by " + longest.Workload.String()
		return step{State: asks, Text: text, Overrules: held}, nil
	}
	return first, nil
}

func (t *task) carryOut(ctx context.Context, i int, ref workload.Ref) {
	apps, err := t.EachMember(ctx, ref, func(ctx context.Context, member workload.Ref) (*app.App, error) {
		switch t.Action {
		case "sleep":
			return t.Sleep(ctx, member, actions.SleepOptions{Manual: true, LosesData: t.LosesData})
		case "unhold":
			return t.EndHold(ctx, member)
		}
		return t.Wake(ctx, member, actions.WakeOptions{By: "torpor ui", Until: t.until})
	})
	t.edit(i, func(s *step) {
		switch {
		case err == nil:
			s.State, s.Text = done, t.outcome(apps)
		case errors.Is(err, actions.ErrLosesData) && !t.LosesData:
			s.State, s.Text, s.LosesData, s.Overrules = asks, brief(err), true, t.Overrules
		default:
			s.State, s.Text = failed, brief(err)
		}
	})
}

func (t *task) outcome(apps []*app.App) string {
	switch {
	case t.Action == "hold":
		return "it is kept awake until " + t.until.UTC().Format(time.RFC3339)
	case t.Action == "unhold":
		return "the hold has ended"
	case t.Action == "wake":
		return "it is awake"
	case slices.ContainsFunc(apps, func(a *app.App) bool { return a.Record.Phase() != stored.PhaseStopped }):
		return "it is asleep"
	}
	return "it is stopped: it was scaled to zero by hand, so traffic does not wake it"
}
