package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestReportAddsUpSleepsAndKeepsEstimatesApart(t *testing.T) {
	t.Parallel()
	hour := func(n time.Duration) time.Time { return time.Unix(1e9, 0).Add(n * time.Hour) }
	named := func(name string, record lifecycle.Record, dry bool) *app.App {
		w := &model.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: name}, Kind: scaling.BuiltInKinds()[0]}
		return &app.App{Workload: w, Record: &record, Settings: settings.Settings{DryRun: dry}}
	}
	fresh, web := stored.Savings{Since: hour(0)}, model.Requests{CPU: 0.5, Memory: 1}
	savings := status.Tally([]*app.App{
		named("model", lifecycle.Record{Savings: fresh.Open(hour(1), model.Requests{CPU: 4, GPU: 1})}, false),
		named("trial", lifecycle.Record{DryRun: fresh.Open(hour(5), web)}, true),
		named("web", lifecycle.Record{Savings: fresh.Open(hour(1), web).Wake(hour(3)).Started(4*time.Second).Open(hour(4), web).Wake(hour(5)).Started(5 * time.Second)}, false),
	}, &status.Prices{Requests: model.Requests{CPU: 0.1, Memory: 0.01, GPU: 2}}, hour(10))

	const want = `APP                           ASLEEP            WAKES   MEDIAN WAKE   CPU h   MEMORY GiB h   GPU h   SAVED
deployment/model              █████████░  90%   0       -             36.00   0.00           9.00    21.60
deployment/trial (estimate)   █████░░░░░  50%   0       -             2.50    5.00           0.00    0.30
deployment/web                ███░░░░░░░  30%   2       4.5s          1.50    3.00           0.00    0.18
TOTAL                         ██████░░░░  60%   2       4.5s          37.50   3.00           9.00    21.78
TOTAL (estimate)              █████░░░░░  50%   0       -             2.50    5.00           0.00    0.30

An estimate can be too high: ` + status.DryRunLimit + `.

At this rate, a month saves 2920 CPU h, 584 GiB h and 657 GPU h, or 1611.84.`
	if diff := cmp.Diff(want, savingsTable(savings, false)); diff != "" {
		t.Error(diff)
	}
	if got := strings.Join(savings.CSV()[3], ","); got != "dev,Deployment,web,false,36000,10800,0.3,2,4.5,1.5,3,0,0.18,0,,2001-09-09,2001-09-09," {
		t.Error("the CSV has ", got)
	}
}

func TestReportCountsAvoidedColdStarts(t *testing.T) {
	t.Parallel()
	now := time.Unix(1e9, 0)
	warm := func(name string, saved stored.Savings) *app.App {
		return &app.App{Workload: &model.Workload{ObjectMeta: metav1.ObjectMeta{Name: name}, Kind: scaling.BuiltInKinds()[0]}, Record: &lifecycle.Record{Savings: saved}}
	}
	savings := status.Tally([]*app.App{warm("llama", stored.Savings{}.Avoid().Avoid()), warm("qwen", stored.Savings{}.Avoid())}, nil, now)
	const want = `APP                ASLEEP            WAKES   COLD STARTS AVOIDED   MEDIAN WAKE   CPU h   MEMORY GiB h   GPU h
deployment/llama   ░░░░░░░░░░   0%   0       2                     -             0.00    0.00           0.00
deployment/qwen    ░░░░░░░░░░   0%   0       1                     -             0.00    0.00           0.00
TOTAL              ░░░░░░░░░░   0%   0       3                     -             0.00    0.00           0.00`
	if diff := cmp.Diff(want, savingsTable(savings, false)); diff != "" {
		t.Error(diff)
	}
	if rows := savings.CSV(); rows[0][13] != "avoidedColdStarts" || rows[3][13] != "3" {
		t.Error("the CSV is ", rows)
	}
}
