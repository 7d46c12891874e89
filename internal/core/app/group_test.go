package app

import (
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

func TestNamespaceGroupsItsAppsAndTheirJobsButNotTorpor(t *testing.T) {
	t.Parallel()
	namespace := metav1.ObjectMeta{Labels: map[string]string{settings.EnabledKey: "true"}, Annotations: map[string]string{settings.GroupKey: "preview"}}
	optedOut := map[string]string{settings.EnabledKey: "false"}
	cron := &model.CronJob{Workload: model.Workload{ObjectMeta: metav1.ObjectMeta{UID: "cron", Labels: optedOut}}}
	herd := model.Kind{Name: "Herd"}
	herd.Resource.Group = "example.com"
	var all []*App
	for name, change := range map[string]func(*model.Workload){
		"web":       func(*model.Workload) {},
		"opted-out": func(w *model.Workload) { w.Labels = optedOut },
		"alone":     func(w *model.Workload) { w.Annotations = map[string]string{settings.GroupKey: ""} },
		"dlx":       func(w *model.Workload) { w.PodLabels = map[string]string{"app": "scaler", "component": "dlx"} },
		"part": func(w *model.Workload) {
			w.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Herd", Controller: new(true)}}
		},
		"running":   func(w *model.Workload) { w.Job = &model.JobState{} },
		"finished":  func(w *model.Workload) { w.Job = &model.JobState{End: "Complete"} },
		"suspended": func(w *model.Workload) { w.Job = &model.JobState{Suspended: true} },
		"of-an-opted-out-cronjob": func(w *model.Workload) {
			w.Job, w.OwnerReferences = &model.JobState{}, []metav1.OwnerReference{{UID: "cron", Controller: new(true)}}
		},
	} {
		w := &model.Workload{ObjectMeta: metav1.ObjectMeta{Name: name}, Size: 1}
		change(w)
		all = append(all, Read(w, namespace, []model.Kind{herd}))
	}
	g := Gather("preview", all, namespace, func(string) *model.CronJob { return cron })
	if len(g.Apps) != 1 || g.Apps[0].Workload.Name != "web" || fmt.Sprint(g.Jobs) != "[/running]" {
		t.Errorf("the group has %d apps, and the Jobs %v", len(g.Apps), g.Jobs)
	}
}

func TestAppsBehindOneServiceBringTheirGroupsTogether(t *testing.T) {
	t.Parallel()
	var all []*App
	apps := map[string]*App{}
	for name, own := range map[string]map[string]string{
		"v1": nil, "v2": {settings.GroupKey: "env"}, "db": {settings.GroupKey: "env"}, "alone": nil, "opted-out": {settings.EnabledKey: "false"},
	} {
		w := &model.Workload{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Annotations: own}, Size: 1}
		apps[name] = Read(w, metav1.ObjectMeta{Labels: map[string]string{settings.EnabledKey: "true"}}, nil)
		all = append(all, apps[name])
	}
	named := func(name string) Group { return Gather(name, all, metav1.ObjectMeta{}, nil) }
	behind := func(a *App) []*App {
		if shared := []*App{apps["v1"], apps["v2"], apps["opted-out"]}; slices.Contains(shared, a) {
			return shared
		}
		return nil
	}
	for name, want := range map[string]string{"v1": "db v1 v2 ", "v2": "db v1 v2 ", "db": "db v1 v2 ", "alone": "", "opted-out": ""} {
		var got string
		for _, a := range apps[name].Company(named, behind).Apps {
			got += a.Workload.Name + " "
		}
		if got != want {
			t.Errorf("%s sleeps with %q, want %q", name, got, want)
		}
	}

	leader := func(owner types.UID) string {
		shared := []*App{apps["v2"], apps["v1"]}
		LeaderFirst(shared, owner)
		return shared[0].Workload.Name
	}
	first, kept := leader(""), leader("v2")
	apps["v2"].Workload.Size = 0
	if afterStop := leader("v2"); first != "v1" || kept != "v2" || afterStop != "v1" {
		t.Errorf("%s leads at first, %s if v2 has the redirect, and %s once v2 is stopped", first, kept, afterStop)
	}
}
