package ui

import (
	"errors"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/pkg/workload"
)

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
