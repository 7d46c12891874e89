package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cli/doctor"
	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/pkg/workload"
)

// A member is one app of the fleet.
type member struct {
	status.App
	ID string `json:"id"`
	// Target names it in a request, where two kinds can have one name.
	Target string     `json:"target"`
	Labels labels.Set `json:"labels"`
}

// An update has what has changed in the fleet since the last. The first has every app.
type update struct {
	// Namespace is empty if the fleet is of all.
	Namespace string        `json:"namespace"`
	Changed   []member      `json:"changed"`
	Gone      []string      `json:"gone"`
	Pools     []status.Pool `json:"pools"`
	Notes     []string      `json:"notes"`
	// Down names each part of Torpor that has no ready pod.
	Down []string `json:"down"`
	// Live is false while the API server does not answer. Such an update has nothing else.
	Live bool `json:"live"`
}

// Parts of Torpor are looked at every checkPartsEvery. A look at the fleet has lookPatience for its own requests. The page
// is told that the fleet is not live once no look has ended for longestSilence, whatever holds it up.
const checkPartsEvery, lookPatience, longestSilence = 4 * time.Second, 5 * time.Second, 10 * time.Second

// fleet streams the apps of the namespace that is asked for, else of all, else of the server's own.
func (s *Server) fleet(x *exchange) error {
	namespace := x.request.URL.Query().Get("namespace")
	if s.OnlyNamespace {
		namespace = cmp.Or(namespace, s.Namespace)
	}
	ctx, stop := context.WithCancel(x.request.Context())
	defer stop()
	f, ended := &feed{Client: x.Client, updates: make(chan update)}, make(chan error, 1)
	go func() {
		err := f.follow(ctx, namespace)
		if namespace == metav1.NamespaceAll && apierrors.IsForbidden(err) && !s.BehindProxy {
			err = f.follow(ctx, s.Namespace)
		}
		if apierrors.IsNotFound(err) {
			err = refusal{http.StatusNotFound, err.Error()} // This name may have been typed.
		}
		ended <- err
	}()
	for {
		var next update
		select {
		case next = <-f.updates:
		case <-time.After(longestSilence):
		case err := <-ended:
			return err
		}
		if err := send(x, next); err != nil {
			return err
		}
	}
}

// A feed makes the updates for one page.
type feed struct {
	*actions.Client
	updates chan update
	sent    map[string]member
	down    []string
	checked time.Time
}

func (f *feed) follow(ctx context.Context, namespace string) error {
	return f.Watch(ctx, namespace, func(survey *lookup.Survey, live bool) error {
		var next update
		if live {
			next = f.look(ctx, namespace, survey)
		}
		select {
		case f.updates <- next:
		case <-ctx.Done():
		}
		return nil
	})
}

func (f *feed) look(ctx context.Context, namespace string, survey *lookup.Survey) update {
	const mostNotes = 5
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	apps, now := survey.Apps(labels.Everything()), map[string]member{}
	if time.Since(f.checked) > checkPartsEvery {
		f.down, f.checked = partsDown(ctx, f.Clients, apps), time.Now()
	}
	next := update{
		Namespace: namespace, Changed: []member{}, Gone: []string{}, Pools: status.Pools(survey.Cluster(), apps), Notes: []string{},
		Down: f.down, Live: true,
	}
	for i, glance := range status.Describe(ctx, f.Clients, survey, apps) {
		m := member{glance, apps[i].ID(), lookup.Ref(apps[i].Workload).String(), apps[i].Labels()}
		now[m.ID] = m
		if !reflect.DeepEqual(f.sent[m.ID], m) {
			next.Changed = append(next.Changed, m)
		}
	}
	if ctx.Err() != nil {
		return update{}
	}
	for id := range f.sent {
		if _, stays := now[id]; !stays {
			next.Gone = append(next.Gone, id)
		}
	}
	if unseen := survey.Unseen(); unseen != "" {
		next.Notes = append(next.Notes, unseen)
	}
	overlooked := survey.Overlooked()
	for _, one := range overlooked[:min(len(overlooked), mostNotes)] {
		next.Notes = append(next.Notes, one.Workload+": "+one.Detail)
	}
	if len(overlooked) > mostNotes {
		next.Notes = append(next.Notes, fmt.Sprintf("torpor doctor names %d more like these", len(overlooked)-mostNotes))
	}
	f.sent = now
	return next
}

// partsDown looks at the installs of some apps. An account that may not list their pods finds none.
func partsDown(ctx context.Context, clients *kube.Clients, apps []*app.App) []string {
	homes, down := sets.New[string](), []string{}
	for _, a := range apps {
		if a.Record != nil {
			homes.Insert(a.Record.Install)
		}
	}
	for _, home := range sets.List(homes) {
		for _, finding := range doctor.PartsDown(ctx, clients, home) {
			down = append(down, "Torpor's "+finding.Subject+" is down: "+finding.Detail)
		}
	}
	return down
}

// details explain one app, or each of a group.
type details struct {
	Apps  []status.Explanation `json:"apps"`
	Graph status.Graph         `json:"graph"`
}

func detail(x *exchange) error {
	ctx, query := x.request.Context(), x.request.URL.Query()
	ref, err := target(query.Get("namespace"), query.Get("target"))
	if err != nil {
		return err
	}
	apps, survey, err := x.Members(ctx, ref)
	if err != nil {
		return err
	}
	all, err := status.Why(ctx, x.Finder, survey, apps)
	if err != nil {
		return err
	}
	for i := range all {
		all[i].Warnings = append([]diagnose.Warning{}, all[i].News()...)
	}
	return send(x, details{all, status.GraphOf(survey.Cluster(), apps)})
}

func target(namespace, name string) (workload.Ref, error) {
	if namespace == "" || name == "" {
		return workload.Ref{}, badRequest(errors.New("give a namespace and a target"))
	}
	return workload.ParseRef(namespace, name), nil
}
