package install

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/stored"
)

func TestReportIsReadByTheReadersClock(t *testing.T) {
	t.Parallel()
	here := time.Unix(1e9, 0)
	for _, skew := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		there := here.Add(-skew)
		written := stored.Report{Started: there.Add(-time.Hour), Apps: map[types.UID]stored.AppUse{"used": {LastUse: there.Add(-time.Second)}, "unused": {Open: 1}}}
		got, behind := ReadReport(ReportLease(written, "torpor", "dlx", there), here)
		if behind != skew || here.Sub(got.Started) != time.Hour || here.Sub(got.Use("used").LastUse) != time.Second || !got.Use("unused").LastUse.IsZero() {
			t.Errorf("from a clock that is %s behind, the report is %+v", behind, got)
		}
	}
}
