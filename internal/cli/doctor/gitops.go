package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/gitops"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
)

// checkGitOps gives one setting for each tool that has been seen to end a sleep.
func (f *findings) checkGitOps(ctx context.Context, find *lookup.Finder, apps []*app.App) error {
	woken := map[gitops.Tool][]*app.App{}
	for _, a := range apps {
		if a.Record == nil {
			continue
		}
		if tool := gitops.ByManager(a.Record.ScaleConflict.By); tool != "" {
			woken[tool] = append(woken[tool], a)
		}
	}
	if len(woken) == 0 {
		return nil
	}
	enrolment, err := enrolmentOf(ctx, find, apps)
	for _, tool := range slices.Sorted(maps.Keys(woken)) {
		level, titles := Warning, []string{}
		for _, a := range woken[tool] {
			titles = append(titles, a.Workload.Title())
			if a.Record.Rule.Code == keepawake.ScaleConflict {
				level = Problem
			}
		}
		where, setting := tool.Advice(enrolment)
		f.addCoded(keepawake.ScaleConflict, level, string(tool),
			"it has reset replicas to the value in git, and so woken "+fault.Cut(strings.Join(titles, ", "), 300),
			"leave the size out of git, or add this to "+where)
		(*f)[len(*f)-1].Setting = setting
	}
	return err
}

func enrolmentOf(ctx context.Context, find *lookup.Finder, apps []*app.App) (e gitops.Enrolment, err error) {
	for i, a := range apps {
		w := a.Workload
		if !scaling.IsBuiltIn(w.Kind) && !slices.Contains(e.CustomKinds, w.Kind) {
			e.CustomKinds = append(e.CustomKinds, w.Kind)
		}
		if i > 0 && apps[i-1].Workload.Namespace == w.Namespace {
			continue
		}
		defaults, err := find.Defaults(ctx, w.Namespace)
		if err != nil {
			return e, err
		}
		if settings.Read(metav1.ObjectMeta{}, defaults).Enabled {
			e.Namespaces = append(e.Namespaces, w.Namespace)
		}
	}
	return e, nil
}
