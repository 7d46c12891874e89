package cluster

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/object"
)

func TestNamespaceGroupsItsAppsAndTheirJobsButNotTorpor(t *testing.T) {
	t.Parallel()
	namespace := metav1.ObjectMeta{Labels: map[string]string{app.EnabledKey: "true"}, Annotations: map[string]string{app.GroupKey: "preview"}}
	optedOut := map[string]string{app.EnabledKey: "false"}
	cron := &object.CronJob{Workload: object.Workload{ObjectMeta: metav1.ObjectMeta{UID: "cron", Labels: optedOut}}}
	herd := object.Kind{Name: "Herd"}
	herd.Resource.Group = "example.com"
	var all []*App
	for name, change := range map[string]func(*object.Workload){
		"web":       func(*object.Workload) {},
		"opted-out": func(w *object.Workload) { w.Labels = optedOut },
		"alone":     func(w *object.Workload) { w.Annotations = map[string]string{app.GroupKey: ""} },
		"dlx":       func(w *object.Workload) { w.PodLabels = map[string]string{"app": "scaler", "component": "dlx"} },
		"part": func(w *object.Workload) {
			w.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Herd", Controller: new(true)}}
		},
		"running":   func(w *object.Workload) { w.Job = &object.JobState{} },
		"finished":  func(w *object.Workload) { w.Job = &object.JobState{End: "Complete"} },
		"suspended": func(w *object.Workload) { w.Job = &object.JobState{Suspended: true} },
		"of-an-opted-out-cronjob": func(w *object.Workload) {
			w.Job, w.OwnerReferences = &object.JobState{}, []metav1.OwnerReference{{UID: "cron", Controller: new(true)}}
		},
	} {
		w := &object.Workload{ObjectMeta: metav1.ObjectMeta{Name: name}, Size: 1}
		change(w)
		all = append(all, ReadApp(w, namespace, []object.Kind{herd}))
	}
	g := Gather("preview", all, namespace, func(string) *object.CronJob { return cron })
	if len(g.Apps) != 1 || g.Apps[0].Workload.Name != "web" || fmt.Sprint(g.Jobs) != "[/running]" {
		t.Errorf("the group has %d apps, and the Jobs %v", len(g.Apps), g.Jobs)
	}
}
