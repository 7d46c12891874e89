package actions

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/pkg/workload"
)

// This file spares a change to many apps the same reads for each. What it keeps may be out of date: a write is made on the
// version that was read, and so finds that out.

// installsLast is for how long a list of the installs is used again.
const installsLast = 2 * time.Second

type findings struct {
	// mu is held for any use of a survey.
	mu sync.Mutex
	// surveys are by namespace, and each is made when it is first needed. apps has their workloads, until an action takes them.
	surveys map[string]func() (*lookup.Survey, error)
	apps    map[workload.Ref]finding
	chores  map[chore]bool

	listing  sync.Mutex
	installs []*install.Install
	listErr  error
	listed   time.Time
}

type finding struct {
	app       *app.App
	namespace *metav1.ObjectMeta
}

func newFindings() *findings {
	return &findings{surveys: map[string]func() (*lookup.Survey, error){}, apps: map[workload.Ref]finding{}, chores: map[chore]bool{}}
}

// Remember has the actions begin with what a survey has found. It is for a client that serves one command.
func (c *Client) Remember(survey *lookup.Survey) {
	f, known := c.found, func() (*lookup.Survey, error) { return survey, nil }
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range survey.Workloads {
		namespace := cmp.Or(survey.Cluster().Objects.Namespaces.Get("", a.Workload.Namespace), &metav1.ObjectMeta{})
		f.surveys[a.Workload.Namespace], f.apps[lookup.Ref(a.Workload)] = known, finding{a, namespace}
	}
}

// survey returns the command's survey of a namespace.
func (c *Client) survey(ctx context.Context, namespace string) (*lookup.Survey, error) {
	f := c.found
	f.mu.Lock()
	if f.surveys[namespace] == nil {
		f.surveys[namespace] = sync.OnceValues(func() (survey *lookup.Survey, err error) {
			err = c.inTurn(ctx, func() error {
				survey, err = c.Survey(ctx, namespace)
				return err
			})
			if err == nil {
				c.Remember(survey)
			}
			return survey, err
		})
	}
	get := f.surveys[namespace]
	f.mu.Unlock()
	return get()
}

// take returns a copy of an app with its Namespace, or nil.
func (f *findings) take(ref workload.Ref) (*app.App, metav1.ObjectMeta) {
	f.mu.Lock()
	defer f.mu.Unlock()
	found, known := f.apps[ref]
	if !known {
		return nil, metav1.ObjectMeta{}
	}
	delete(f.apps, ref)
	return new(*found.app), *found.namespace
}

// Resolve returns the enrolled apps that a reference names. It is for a client that serves one command.
func (c *Client) Resolve(ctx context.Context, ref workload.Ref) ([]*app.App, error) {
	if ref.Name == "" {
		apps, _, err := c.Members(ctx, ref)
		return apps, err
	}
	survey, err := c.survey(ctx, lookup.Scope(ref))
	c.found.mu.Lock()
	apps := []*app.App{c.found.apps[ref].app}
	if err == nil && lookup.IsWhole(ref) {
		apps, err = survey.Members(ref)
	}
	c.found.mu.Unlock()
	if !lookup.IsWhole(ref) && (apps[0] == nil || !apps[0].Known()) {
		apps[0], err = c.Enrolled(ctx, ref)
	}
	return apps, err
}

// A chore is something to do about a workload's hold, which each member of its group comes across.
type chore struct {
	what string
	uid  types.UID
}

const describing, replacing = "describing", "replacing"

// isFirst reports whether nobody has taken on a chore before.
func (f *findings) isFirst(what string, w *model.Workload) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	taken := f.chores[chore{what, w.UID}]
	f.chores[chore{what, w.UID}] = true
	return !taken
}

// GroupOf returns an app, and after it those that sleep and wake with it. It is for a client that serves one command.
func (c *Client) GroupOf(ctx context.Context, a *app.App) ([]*app.App, error) {
	all := []*app.App{a}
	survey, err := c.survey(ctx, a.Workload.Namespace)
	if apierrors.IsForbidden(err) {
		return all, nil
	} else if err != nil {
		return all, err
	}
	c.found.mu.Lock()
	defer c.found.mu.Unlock()
	for _, other := range survey.GroupOf(a).Apps {
		if other.Workload.UID != a.Workload.UID {
			all = append(all, other)
		}
	}
	return all, nil
}

// unserved returns an error if it is certain that no install serves the app.
func (c *Client) unserved(ctx context.Context, w *model.Workload) error {
	f := c.found
	f.listing.Lock()
	defer f.listing.Unlock()
	if time.Since(f.listed) > installsLast {
		f.installs, f.listErr = leases.List(ctx, c.Clients)
		f.listed = time.Now()
	}
	if f.listErr == nil && install.Serving(f.installs, w.Namespace, time.Now()) == nil {
		return fmt.Errorf("%s: no Torpor serves that namespace: install the chart", w.Title())
	}
	return nil
}
