package status

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestRefusalHoldsOnlyWhileItIsRepeatedAndNoWriteHasLanded(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0)
	for ages, want := range map[[2]time.Duration]bool{{time.Minute, time.Hour}: true, {3 * time.Minute, time.Hour}: false, {time.Minute, time.Second}: false} {
		refusals := Refusals{"": corev1.Event{LastTimestamp: metav1.NewTime(now.Add(-ages[0]))}}
		a := &app.App{Workload: &model.Workload{}, Record: new(lifecycle.FromStored(stored.Record{Since: now.Add(-ages[1])}))}
		if got := refusals.Of(a, now); got.Exists() != want {
			t.Errorf("an Event of %s ago, in a phase of %s ago, gives %q", ages[0], ages[1], got.Message)
		}
	}
}
