package savings

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
)

// hour counts from the midnight at which 2031-01-01 begins.
func hour(n float64) time.Time {
	return time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(n * float64(time.Hour)))
}

// sleeper has one core, and has slept since it was enrolled.
func sleeper(namespace, team string, since time.Time) *app.App {
	w := scaling.ReadObject(scaling.BuiltInKinds()[0], &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}})
	a := app.Read(w, metav1.ObjectMeta{Labels: map[string]string{"team": team}}, nil)
	a.Record = &lifecycle.Record{Savings: stored.Savings{Since: since}.Open(since, model.Requests{CPU: 1})}
	return a
}

func book(books stored.Books, now time.Time, apps ...*app.App) stored.Books {
	var entries []Entry
	for _, a := range apps {
		entries = append(entries, Read(a, now))
	}
	return Book(books, entries, now)
}

func cpuHours(sheets []stored.Sheet, q Query) string {
	if q.Selector == nil {
		q.Selector = labels.Everything()
	}
	var cells []string
	for _, cell := range Ask(sheets, q).Cells {
		cells = append(cells, fmt.Sprintf("%d %s %.4g", cell.Day.Day(), cell.Group, cell.Saved.CPU))
	}
	return strings.Join(cells, ", ")
}

func want(t *testing.T, what string, books stored.Books, q Query, wanted string) {
	t.Helper()
	if diff := cmp.Diff(wanted, cpuHours(books.Sheets, q)); diff != "" {
		t.Error(what, diff)
	}
}

func TestSavingsOutlastTheirAppAndAreCountedOnce(t *testing.T) {
	t.Parallel()
	shop, preview, byTeam := sleeper("shop", "red", hour(20)), sleeper("pr-1", "blue", hour(22)), Query{By: "team"}
	books := book(book(stored.Books{}, hour(21), shop), hour(23), shop, preview)
	for range 2 {
		books = Book(books, []Entry{Read(preview, hour(23.5)), Read(shop, hour(25))}, hour(25))
		want(t, "with the preview deleted", books, byTeam, "1 blue 1.5, 1 red 4, 2 red 1")
	}
	books = book(book(books, hour(26), shop), hour(27), shop, preview)
	want(t, "with it restored from a backup", books, byTeam, "1 blue 1.5, 1 red 4, 2 red 3")

	rolledBack := sleeper("shop", "red", hour(20))
	rolledBack.Record.Savings = rolledBack.Record.Savings.Close(hour(21))
	books = book(book(books, hour(28), rolledBack), hour(29), shop, preview)
	want(t, "with a record set back for a while", books, Query{By: "namespace", Namespace: "shop"}, "1 shop 4, 2 shop 5")
	want(t, "by a label that none has", books, Query{By: "owner", Since: hour(24)}, "2 (none) 5")
	want(t, "by a selector", books, Query{By: "workload", Selector: labels.Set{"team": "blue"}.AsSelector()}, "1 pr-1/deployment/web 1.5")
}

func TestRecordsAreCarriedOverAndAnOutageIsSpread(t *testing.T) {
	t.Parallel()
	old, young := sleeper("a", "red", hour(0)), sleeper("b", "blue", hour(48))
	books := book(stored.Books{}, hour(78), old, young)
	want(t, "at the first booking", books, Query{By: "team"}, "1 red 24, 2 red 24, 3 blue 24, 3 red 24, 4 blue 6, 4 red 6")
	want(t, "of the last days", books, Query{By: "month", Since: hour(48)}, "3 2031-01 48, 4 2031-01 12")
	books = book(books, hour(121), old)
	want(t, "after an outage", books, Query{By: "team", Namespace: "a", Since: hour(72)}, "4 red 27, 5 red 21, 6 red 1")
	if got := Ask(books.Sheets, Query{By: "team", Selector: labels.Everything()}).Spread; got != 5 {
		t.Error("days that are marked as spread: ", got)
	}
}

func TestCrowdedSheetLosesNamesAndKeepsTeamsAndSums(t *testing.T) {
	t.Parallel()
	var apps []*app.App
	for i := range 3000 {
		apps = append(apps, sleeper(rand.Text(), []string{"red", "blue"}[i%2], hour(1)))
	}
	books := book(stored.Books{}, hour(2), apps...)
	books.Sheets[0] = Fit(books.Sheets[0])
	books = book(books, hour(3), apps...)
	if size := len(stored.Pack(nil, books.Sheets[0])); size > SheetBytes {
		t.Errorf("the sheet has %d bytes", size)
	}
	want(t, "by team", books, Query{By: "team"}, "1 blue 3000, 1 red 3000")
	want(t, "by name", books, Query{By: "workload"}, "1 (not kept) 6000")
	if got := Ask(books.Sheets, Query{By: "team", Namespace: "a", Selector: labels.Everything()}); got.Unmatched != 1 || len(got.Cells) > 0 {
		t.Errorf("for one namespace: %+v", got)
	}
}

func TestBooksThatAreKeptNeverHaveARowForEachOfThousands(t *testing.T) {
	t.Parallel()
	var entries []Entry
	for i := range 4 * mostRows {
		// The first ones are the youngest, so the earlier sheet begins before any that it has when it is first thinned.
		since := hour(24 * float64(1-i/(2*mostRows)))
		entries = append(entries, Read(sleeper(rand.Text(), []string{"red", "blue"}[i%2], since), hour(50)))
	}
	kept, whole := Keep(stored.Books{}, entries, hour(50)), Book(stored.Books{}, entries, hour(50))
	for _, sheet := range kept.Sheets {
		if len(sheet.Rows) > 2*mostRows {
			t.Errorf("the sheet of %s has %d rows", sheet.Last, len(sheet.Rows))
		}
	}
	want(t, "by team", kept, Query{By: "team"}, cpuHours(whole.Sheets, Query{By: "team"}))
	want(t, "by name", kept, Query{By: "workload"}, "1 (not kept) 7.2e+04, 2 (not kept) 1.44e+05, 3 (not kept) 1.2e+04")
}

func TestSheetFitsThoughEachAppHasKeysOfItsOwn(t *testing.T) {
	t.Parallel()
	sheet := stored.Sheet{First: hour(0), Last: hour(0)}
	for range 2000 {
		sheet.Rows = append(sheet.Rows, stored.Row{Labels: labels.Set{rand.Text(): rand.Text()}, Totals: stored.Totals{Saved: model.Requests{CPU: 1}}})
	}
	if sheet = Fit(sheet); len(stored.Pack(nil, sheet)) > SheetBytes || cpuHours([]stored.Sheet{sheet}, Query{By: "team"}) != "1 (not kept) 2000" {
		t.Errorf("it has %d rows", len(sheet.Rows))
	}
}
