package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/cluster/savingsstore"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/savings"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// DailySavings is what torpor report shows with --since or --by. Its JSON is a part of the CLI's contract.
type DailySavings struct {
	// Since and Until are the first and the last day, in UTC.
	Since    string `json:"since"`
	Until    string `json:"until"`
	By       string `json:"by"`
	Currency string `json:"currency,omitempty"`
	// Items have the sums of each group, the largest first, and Days those of each day and group.
	Items    []GroupSaving `json:"items"`
	Days     []GroupSaving `json:"days"`
	Total    Saving        `json:"total"`
	Estimate *Saving       `json:"estimate,omitempty"`
	// Month is left out until there are figures of a second day.
	Month *Month `json:"month,omitempty"`
	// Notes say what is missing from the figures, or not exact.
	Notes []string `json:"notes"`
}

// A GroupSaving is that of the apps with one value of a label.
type GroupSaving struct {
	Date   string `json:"date,omitempty"`
	Group  string `json:"group"`
	DryRun bool   `json:"dryRun"`
	Saving
}

// ParseSince returns the first day of a report. It takes a date, or a span of days that ends with today.
func ParseSince(text string, now time.Time) (time.Time, error) {
	const forms = "give a number of days, weeks or months, such as 7d, 2w or 3mo, or a date, such as 2031-01-31"
	text, today := strings.ToLower(strings.Trim(text, " \t\"'")), savings.Midnight(now)
	var count int
	var unit string
	_, _ = fmt.Sscanf(text, "%d%s", &count, &unit) // What it cannot read is tried in the other forms.
	first, notDate := time.Parse("2006-1-2", text)
	span, notSpan := settings.ParseDuration(text)
	switch months := map[string]int{"mo": 1, "month": 1, "months": 1, "y": 12, "year": 12, "years": 12}[unit]; {
	case text == "today":
		first = today
	case notDate == nil && first.After(today):
		return first, fmt.Errorf("%s is yet to come: %s", text, forms)
	case notDate == nil:
	case months > 0 && count > 0:
		first = today.AddDate(0, -min(count, 2*savings.Months)*months, 1)
	case unit == "m":
		return first, fmt.Errorf("%q can mean minutes or months: %s", text, forms)
	case notSpan != nil:
		return first, fmt.Errorf("%q is no span of time: %s", text, forms)
	default:
		first = today.Add(-(span - 1).Truncate(savings.Day))
	}
	return slices.MaxFunc([]time.Time{first, savings.Oldest(now)}, time.Time.Compare), nil
}

// An Archive is the installs whose totals and prices a report draws on, each with its apps.
type Archive struct {
	clients *kube.Clients
	homes   map[string][]*app.App
	// unseen means that there may be other installs, which the account may not look for.
	unseen bool
}

// OpenArchive finds the installs that serve a namespace, or all for an empty one. apps are those of that namespace.
func OpenArchive(ctx context.Context, clients *kube.Clients, namespace string, apps []*app.App) (*Archive, error) {
	installs, complete, err := leases.ListVisible(ctx, clients, namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	archive := &Archive{clients, map[string][]*app.App{}, !complete}
	for _, in := range installs {
		if namespace == "" || in.Covers(namespace) {
			archive.homes[in.Namespace] = nil
		}
	}
	for _, a := range apps {
		if a.Record != nil {
			archive.homes[a.Record.Install] = append(archive.homes[a.Record.Install], a)
		}
	}
	if len(archive.homes) > 0 {
		return archive, nil
	}
	// The totals outlast an uninstall.
	left, err := savingsstore.Homes(ctx, clients)
	for _, home := range left {
		archive.homes[home] = nil
	}
	if apierrors.IsForbidden(err) {
		archive.unseen, err = true, nil
	}
	return archive, err
}

// Prices returns those of the installs, or the zero value. A note says why there are none, if some have been set.
func (archive *Archive) Prices(ctx context.Context) (prices Prices, note string, err error) {
	for home := range archive.homes {
		own, err := (savingsstore.Store{Clients: archive.clients, Home: home}).Prices(ctx)
		switch {
		case apierrors.IsForbidden(err):
			note = "this account may not read the prices of the install in " + home + ": add it to the chart's savings.readers"
		case err != nil:
			return Prices{}, "", err
		case own != Prices{} && prices != Prices{} && own != prices:
			return Prices{}, "the installs have different prices, so none is used: report on one namespace, or give prices", nil
		default:
			prices = cmp.Or(own, prices)
		}
	}
	return prices, note, nil
}

// Unseen reports whether the account has found no install, and may not look everywhere.
func (archive *Archive) Unseen() bool { return archive.unseen && len(archive.homes) == 0 }

// Daily answers a query. prices may be nil.
func (archive *Archive) Daily(ctx context.Context, q savings.Query, prices *Prices, now time.Time) (DailySavings, error) {
	var sheets []stored.Sheet
	notes := []string{}
	if archive.Unseen() {
		notes = append(notes, "this account may not look for the install, so what deleted apps have saved is left out")
	}
	for _, home := range slices.Sorted(maps.Keys(archive.homes)) {
		var entries []savings.Entry
		for _, a := range archive.homes[home] {
			entries = append(entries, savings.Read(a, now))
		}
		own, faults, err := savingsstore.Store{Clients: archive.clients, Home: home}.Sheets(ctx, entries, q.Since, now)
		if apierrors.IsForbidden(err) {
			own = savings.Book(stored.Books{}, entries, now).Sheets
			notes = append(notes, "this account may not read the daily totals in "+home+
				", so what deleted apps have saved is left out: add it to the chart's savings.readers")
		} else if err != nil {
			return DailySavings{}, err
		}
		for _, fault := range faults {
			notes = append(notes, "some days are left out: "+fault.Error())
		}
		sheets = append(sheets, own...)
	}
	daily := SumUp(sheets, q, prices, now)
	daily.Notes = append(notes, daily.Notes...)
	return daily, nil
}

// dailyRate returns what is saved in an hour. It leaves out the first day, of which the figures may cover only a part.
func dailyRate(cells []savings.Cell, now time.Time) (rate model.Requests) {
	if len(cells) == 0 {
		return rate
	}
	from := slices.MinFunc(cells, func(a, b savings.Cell) int { return a.Day.Compare(b.Day) }).Day.Add(savings.Day)
	for _, cell := range cells {
		if !cell.Day.Before(from) {
			rate = rate.Plus(cell.Saved.Times(1 / max(now.Sub(from).Hours(), 1)))
		}
	}
	return rate
}

// SumUp answers a query from sheets. prices may be nil.
func SumUp(sheets []stored.Sheet, q savings.Query, prices *Prices, now time.Time) DailySavings {
	saving := func(t stored.Totals) Saving {
		return tally{stored.Savings{Seconds: t.Asleep, Saved: t.Saved, Wakes: int(math.Round(t.Wakes)),
			Avoided: int(math.Round(t.Avoided))}, max(t.Seconds, t.Asleep)}.saving(prices)
	}
	daily := DailySavings{Since: q.Since.Format(time.DateOnly), Until: now.UTC().Format(time.DateOnly), By: q.By,
		Items: []GroupSaving{}, Days: []GroupSaving{}}
	answer, groups, totals := savings.Ask(sheets, q), map[GroupSaving]stored.Totals{}, map[bool]stored.Totals{}
	for _, cell := range answer.Cells {
		key := GroupSaving{Group: cell.Group, DryRun: cell.DryRun}
		if _, seen := groups[key]; !seen {
			daily.Items = append(daily.Items, key)
		}
		groups[key], totals[cell.DryRun] = savings.Sum(groups[key], cell.Totals), savings.Sum(totals[cell.DryRun], cell.Totals)
		daily.Days = append(daily.Days, GroupSaving{cell.Day.Format(time.DateOnly), cell.Group, cell.DryRun, saving(cell.Totals)})
	}
	for i, key := range daily.Items {
		daily.Items[i].Saving = saving(groups[key])
	}
	if !q.ByTime() {
		slices.SortStableFunc(daily.Items, func(a, b GroupSaving) int {
			return cmp.Or(cmp.Compare(ptr.Deref(b.Money, 0), ptr.Deref(a.Money, 0)), cmp.Compare(b.CPUHours, a.CPUHours),
				cmp.Compare(b.AsleepSeconds, a.AsleepSeconds))
		})
	}
	daily.Total, daily.Month = saving(totals[false]), monthOf(dailyRate(answer.Cells, now), prices)
	if prices != nil {
		daily.Currency = prices.Currency
	}
	if estimate, found := totals[true]; found {
		daily.Estimate = new(saving(estimate))
	}
	if len(daily.Items) > 0 && !slices.ContainsFunc(daily.Items, func(item GroupSaving) bool { return item.Group != savings.None }) {
		daily.Notes = append(daily.Notes, fmt.Sprintf("none of these apps has the label %q, on its workload or on its Namespace", q.By))
	}
	if answer.Spread > 0 {
		daily.Notes = append(daily.Notes,
			fmt.Sprintf("%d of the days show an average, since the savings were not added up each day", answer.Spread))
	}
	if answer.Unmatched > 0 {
		daily.Notes = append(daily.Notes, fmt.Sprintf("%d of the days are left out: "+
			"they had too many apps to keep the label or the name that selects these", answer.Unmatched))
	}
	return daily
}
