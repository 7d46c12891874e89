package ui

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/pkg/workload"
)

// reportKept outlasts the pauses of a tab in the background.
const actionTimeout, reportKept = 30 * time.Minute, 10 * time.Minute

// An order is the body of a request to act.
type order struct {
	Namespace, Target string
	// Action is wake, hold, unhold or sleep. For is the length of a hold.
	Action, For string
	// LosesData has a sleep accept that risk.
	LosesData bool
}

// A report says how an action stands. The page asks for it again and again, since a browser has few connections to a host.
type report struct {
	// ID is known only to whoever has ordered the action.
	ID       string    `json:"id"`
	Progress string    `json:"progress,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	Done     bool      `json:"done,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Failure is why an action that is done has failed.
	Failure string `json:"failure,omitempty"`
	// LosesData means that a sleep has been refused for that risk, which the person may now accept.
	LosesData bool `json:"losesData,omitempty"`
}

// reports has those of the actions that are under way, or have just ended.
type reports struct {
	mu   sync.Mutex
	byID map[string]report
}

func (r *reports) edit(id string, change func(*report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	one := r.byID[id]
	change(&one)
	r.byID[id] = one
}

func (r *reports) forget(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byID, id)
}

func (r *reports) serve(x *exchange) error {
	r.mu.Lock()
	one, found := r.byID[x.request.URL.Query().Get("id")]
	r.mu.Unlock()
	if !found {
		return refusal{http.StatusNotFound, "the server no longer knows how that has ended: see the app's phase"}
	}
	return send(x, one)
}

func (s *Server) act(x *exchange) error {
	var given order
	if err := json.NewDecoder(http.MaxBytesReader(x.response, x.request.Body, 4<<10)).Decode(&given); err != nil {
		return badRequest(err)
	}
	ref, err := target(given.Namespace, given.Target)
	if err != nil {
		return err
	}
	wake := actions.WakeOptions{By: "torpor ui"}
	do := func(ctx context.Context, member workload.Ref) (*app.App, error) { return x.Wake(ctx, member, wake) }
	switch given.Action {
	case "wake":
	case "hold":
		span, err := settings.ParseDuration(given.For)
		if err != nil {
			return badRequest(err)
		}
		wake.Until = time.Now().Add(span).Truncate(time.Second)
	case "unhold":
		do = x.EndHold
	case "sleep":
		do = func(ctx context.Context, member workload.Ref) (*app.App, error) {
			return x.Sleep(ctx, member, actions.SleepOptions{Manual: true, LosesData: given.LosesData})
		}
	default:
		return badRequest(fmt.Errorf("%q is no action: give wake, hold, unhold or sleep", given.Action))
	}
	// Whoever may not see the apps gets no place among the reports.
	_, _, err = x.Members(x.request.Context(), ref)
	if err != nil {
		return err
	}
	begun := report{ID: rand.Text(), Until: wake.Until}
	s.reports.edit(begun.ID, func(r *report) { *r = begun })
	x.Progress = func(text string) { s.reports.edit(begun.ID, func(r *report) { r.Progress = fault.Text(text) }) }
	x.Warn = func(text string) {
		s.reports.edit(begun.ID, func(r *report) { r.Warnings = append(r.Warnings, fault.Text(text)) })
	}
	s.acting.Go(func() {
		ctx, cancel := context.WithTimeout(s.serving, actionTimeout)
		defer cancel()
		_, err := x.EachMember(ctx, ref, do)
		s.reports.edit(begun.ID, func(r *report) {
			r.Done = true
			if err != nil {
				r.Failure, r.LosesData = fault.Joined(err.Error()), !given.LosesData && errors.Is(err, actions.ErrLosesData)
			}
		})
		time.AfterFunc(reportKept, func() { s.reports.forget(begun.ID) })
	})
	return send(x, begun)
}
