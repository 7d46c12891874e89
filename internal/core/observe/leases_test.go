package observe

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/install"
)

func TestInstallOutlastsItsLeaseLongEnoughToMakeItAgain(t *testing.T) {
	t.Parallel()
	leases, now := lastLeases{last: map[string]lastLease{}}, time.Now()
	in := &install.Install{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: install.LeaseName}}
	leases.note(nil, in, now)
	leases.note(in, nil, now)
	if leases.of("dev", now.Add(leaseGrace)) != in || leases.of("dev", now.Add(leaseGrace+time.Second)) != nil || leases.of("other", now) != nil {
		t.Error("an install whose Lease is deleted is not known for the grace, and only for that")
	}
	if leases.note(nil, in, now); leases.of("dev", now.Add(time.Hour)) != in {
		t.Error("an install whose Lease is back is forgotten")
	}
}
