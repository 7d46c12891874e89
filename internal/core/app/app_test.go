package app

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

func TestPrometheusStaysInThePathUnlessItsOwnerSaysOtherwise(t *testing.T) {
	t.Parallel()
	off := metav1.ObjectMeta{Annotations: map[string]string{settings.StayInPathKey: "false"}}
	stays := func(own, namespace metav1.ObjectMeta) bool {
		return Read(&model.Workload{Scrapes: true, ObjectMeta: own}, namespace, nil).Settings.StayInPath
	}
	if none := (metav1.ObjectMeta{}); !stays(none, none) || stays(off, none) || stays(none, off) {
		t.Error("its scrapes would keep it up, or its owner is overruled")
	}
}
