package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/savings"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestSinceIsReadAsPeopleTypeIt(t *testing.T) {
	t.Parallel()
	now := time.Date(2031, 3, 10, 15, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"7d": "2031-03-04", " 7 Days ": "2031-03-04", "1w": "2031-03-04", "168h": "2031-03-04", "1d": "2031-03-10", "today": "2031-03-10", "2h": "2031-03-10",
		"1mo": "2031-02-11", "3 months": "2030-12-11", "1y": "2030-03-11", "5y": "2030-02-10", `"2031-1-5"`: "2031-01-05",
		"3m": "minutes or months", "7": "no span of time", "-7d": "no span of time", "2031-03-11": "yet to come", "1/2/2031": "no span of time",
	} {
		if got, err := ParseSince(text, now); err == nil && got.Format(time.DateOnly) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s and %v, want %s", text, got, err, want)
		}
	}
}

func TestDailyCSVHasDatesAndGroupsAndNoFormula(t *testing.T) {
	t.Parallel()
	day := time.Date(2031, 3, 10, 0, 0, 0, 0, time.UTC)
	row := func(team string, cpu float64) stored.Row {
		return stored.Row{Labels: labels.Set{"team": team}, Totals: stored.Totals{Seconds: 100, Asleep: 50, Wakes: 2, Saved: model.Requests{CPU: cpu}}}
	}
	daily := SumUp([]stored.Sheet{{First: day, Last: day, Rows: []stored.Row{row("=1+1", 1), row("web", 2), row("web", 2)}}},
		savings.Query{Since: day, By: "team", Selector: labels.Everything()}, &Prices{Requests: model.Requests{CPU: 0.5}, Currency: "@EUR"}, day)
	const want = "[[2031-03-10 team '=1+1 false 100 50 0.5 2 0 1 0 0 0.5 '@EUR] [2031-03-10 team web false 200 100 0.5 4 0 4 0 0 2 '@EUR]]"
	if diff := cmp.Diff(want, fmt.Sprint(daily.CSV()[1:])); diff != "" || daily.Items[0].Group != "web" || *daily.Total.Money != 2.5 {
		t.Errorf("%+v\n%s", daily, diff)
	}
}

func TestReportByALabelThatNoAppHasSaysSo(t *testing.T) {
	t.Parallel()
	day := time.Date(2031, 3, 10, 0, 0, 0, 0, time.UTC)
	sheets := []stored.Sheet{{First: day, Last: day, Rows: []stored.Row{{Labels: labels.Set{"team": "web"}, Totals: stored.Totals{Seconds: 100}}, {Totals: stored.Totals{Seconds: 100}}}}}
	for by, want := range map[string]bool{"team": false, "tema": true} {
		notes := SumUp(sheets, savings.Query{Since: day, By: by, Selector: labels.Everything()}, nil, day).Notes
		if strings.Contains(fmt.Sprint(notes), "none of these apps has the label") != want {
			t.Errorf("by %s, the notes are %q", by, notes)
		}
	}
}

func TestTimelineIsOfOneWeekAndEndsInThePresent(t *testing.T) {
	t.Parallel()
	now := time.Unix(2e9, 0).UTC()
	ago := func(days time.Duration) time.Time { return now.Add(-days * savings.Day) }
	history := stored.History("").With(stored.Up, ago(9)).With(stored.FailedImage, ago(3)).With(stored.Up, ago(2)).With(stored.Sleeping, ago(1))
	r := lifecycle.FromStored(stored.Record{Phase: stored.PhaseAsleep, Since: ago(1), Savings: stored.Savings{History: history}})
	want := []Span{{ago(7), ago(3), stored.PhaseAwake, ""}, {ago(3), ago(2), PhaseFailed, "image"}, {ago(2), ago(1), stored.PhaseAwake, ""}, {ago(1), now, stored.PhaseAsleep, ""}}
	if diff := cmp.Diff(want, timeline(&r, now)); diff != "" {
		t.Error(diff)
	}
}
