package install

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestClusterWideInstallIsWithinNoSingleNamespace(t *testing.T) {
	t.Parallel()
	all, dev := DefaultSpec(AllNamespaces), DefaultSpec("dev")
	if all.Within("dev") || dev.Within("other") || !dev.Within("dev") || !dev.Within(AllNamespaces) || !all.Within(AllNamespaces) {
		t.Error("a scaler would make room for apps that it does not judge, or none for those that it does")
	}
}

func TestRestoringEndsByItselfUnlessItHasSucceeded(t *testing.T) {
	t.Parallel()
	for lapse, want := range map[string]bool{"": true, "2030-01-01T00:00:01Z": true, "2029-12-31T23:59:59Z": false} {
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{RestoringKey: "true", LapseKey: lapse}}}
		lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
		if Read(lease).Restoring != want {
			t.Errorf("with the lapse %q, restoring should be %t", lapse, want)
		}
	}
}
