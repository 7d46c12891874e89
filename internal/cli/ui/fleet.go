package ui

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/lookup"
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
	Namespace string   `json:"namespace"`
	Changed   []member `json:"changed"`
	Gone      []string `json:"gone"`
	Live      bool     `json:"live"`
	Notes     []string `json:"notes"`
}

// fleet streams the apps of the namespace that is asked for, else of all, else of the server's own.
func (s *Server) fleet(x *exchange) error {
	namespace := x.request.URL.Query().Get("namespace")
	if s.OnlyNamespace {
		namespace = cmp.Or(namespace, s.Namespace)
	}
	err := stream(x, namespace)
	if namespace == metav1.NamespaceAll && apierrors.IsForbidden(err) && !x.begun && !s.BehindProxy {
		return stream(x, s.Namespace)
	}
	return err
}

func stream(x *exchange, namespace string) error {
	const mostNotes = 5
	ctx, sent := x.request.Context(), map[string]member{}
	return x.Watch(ctx, namespace, func(survey *lookup.Survey, live bool) error {
		apps, now := survey.Apps(labels.Everything()), map[string]member{}
		next := update{Namespace: namespace, Changed: []member{}, Gone: []string{}, Live: live, Notes: []string{}}
		for i, glance := range status.Describe(ctx, x.Clients, survey, apps) {
			m := member{glance, apps[i].ID(), lookup.Ref(apps[i].Workload).String(), apps[i].Labels()}
			now[m.ID] = m
			if !reflect.DeepEqual(sent[m.ID], m) {
				next.Changed = append(next.Changed, m)
			}
		}
		for id := range sent {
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
		sent = now
		return send(x, next)
	})
}

// details explain one app, or each of a group.
type details struct {
	Apps []status.Explanation `json:"apps"`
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
	return send(x, details{all})
}

func target(namespace, name string) (workload.Ref, error) {
	if namespace == "" || name == "" {
		return workload.Ref{}, badRequest(errors.New("give a namespace and a target"))
	}
	return workload.ParseRef(namespace, name), nil
}
