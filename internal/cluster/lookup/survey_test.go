package lookup

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/scaling"
)

func TestEachSurveyKnowsWhetherAnAppStillHasAService(t *testing.T) {
	t.Parallel()
	r, last := newReading(nil), new(Survey)
	meta := metav1.ObjectMeta{Namespace: "dev", Name: "shop", UID: "shop", Labels: labels.Set{"torpor/enabled": "true"}}
	deploy := func(name string) {
		pods, table := labels.Set{"app": name}, r.cluster.Kinds()[0]
		table.Set(scaling.ReadObject(table.Kind, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pods}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pods}},
		}}))
	}
	serve := func(name string) {
		r.cluster.Objects.Services.Set(index.Pack(&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: labels.Set{"app": name}}}))
	}
	for i, step := range []struct {
		change func(name string)
		name   string
		lacks  bool
	}{{deploy, "a", true}, {serve, "a", false}, {serve, "b", true}, {deploy, "b", false}, {deploy, "c", true}} {
		step.change(step.name)
		for range 2 {
			last = r.survey(last)
			if got := last.LacksService(last.Workloads[0]); got != step.lacks {
				t.Errorf("after step %d, LacksService is %t", i, got)
			}
		}
	}
}
