// Package savings keeps the daily totals of savings. An app's record has its totals since it was enrolled, and Book moves what
// has been added to them onto the sheet of the day. It does no I/O.
package savings

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// Day is the length of a sheet.
const Day = 24 * time.Hour

// Months is how long sheets are kept.
const Months = 13

// cacheLag is how long before a booking an app may have been enrolled, and still have been missed by it.
const cacheLag = 10 * time.Minute

// An Entry is an app's totals since it was enrolled.
type Entry struct {
	key          string
	labels       func() labels.Set
	dryRun       bool
	since, until time.Time
	totals       stored.Totals
}

// Read returns an app's entry at now, which for one that is gone is when it went. The app must have a record.
func Read(a *app.App, now time.Time) Entry {
	saved := a.Savings(now)
	digest := sha256.Sum256(fmt.Append(nil, a.Workload.Title(), saved.Since.UnixNano(), a.Settings.DryRun))
	return Entry{
		key: base64.RawStdEncoding.EncodeToString(digest[:9]), labels: a.Tags().Labels, dryRun: a.Settings.DryRun,
		since: saved.Since, until: now,
		totals: combine(stored.Totals{
			Seconds: max(now.Sub(saved.Since).Seconds(), saved.Seconds), // Clocks differ.
			Asleep:  saved.Seconds, Wakes: float64(saved.Wakes), Avoided: float64(saved.Avoided), Saved: saved.Saved,
		}, stored.Totals{}, add),
	}
}

func add(a, b float64) float64 { return a + b }

// combine applies f to each pair of figures. It rounds, since digits are most of what is stored.
func combine(a, b stored.Totals, f func(a, b float64) float64) stored.Totals {
	to := func(unit, a, b float64) float64 { return math.Round(f(a, b)*unit) / unit }
	return stored.Totals{
		Seconds: to(1, a.Seconds, b.Seconds), Asleep: to(1, a.Asleep, b.Asleep), Wakes: to(1e3, a.Wakes, b.Wakes),
		Avoided: to(1e3, a.Avoided, b.Avoided),
		Saved: model.Requests{CPU: to(1e5, a.Saved.CPU, b.Saved.CPU), Memory: to(1e5, a.Saved.Memory, b.Saved.Memory),
			GPU: to(1e5, a.Saved.GPU, b.Saved.GPU)},
	}
}

// split returns a share of some totals, and the rest.
func split(t stored.Totals, share float64) (part, rest stored.Totals) {
	part = combine(t, t, func(a, _ float64) float64 { return a * share })
	return part, combine(t, part, func(a, b float64) float64 { return a - b })
}

// Midnight returns the beginning of a moment's day in UTC.
func Midnight(at time.Time) time.Time { return at.UTC().Truncate(Day) }

// Book returns the books with all that the entries have gained since the last booking. To book an entry twice adds nothing.
// Empty books take over all that the entries have.
func Book(books stored.Books, entries []Entry, now time.Time) stored.Books {
	return bookAll(books, entries, now, func(sheet stored.Sheet) stored.Sheet { return sheet })
}

// Keep is Book for books that will be stored. It drops labels as it goes, so its memory does not grow with the entries.
func Keep(books stored.Books, entries []Entry, now time.Time) stored.Books {
	return bookAll(books, entries, now, func(sheet stored.Sheet) stored.Sheet {
		if len(sheet.Rows) < 2*mostRows {
			return sheet
		}
		return dropWhile(merge(sheet), func(sheet stored.Sheet) bool { return len(sheet.Rows) > mostRows })
	})
}

// bookAll passes each new sheet through thin whenever that has got a row.
func bookAll(books stored.Books, entries []Entry, now time.Time, thin func(stored.Sheet) stored.Sheet) stored.Books {
	today := Midnight(slices.MaxFunc([]time.Time{now, books.Until}, time.Time.Compare))
	next := stored.Books{Version: stored.BooksVersion, Until: now, Booked: make(map[string]stored.Totals, len(entries)),
		Sheets: slices.Clone(books.Sheets)}
	earlier, current := stored.Sheet{First: today, Last: today.Add(-Day)}, stored.Sheet{First: today, Last: today}
	begins := func(e Entry) (from time.Time, beforeToday bool) {
		from = slices.MaxFunc([]time.Time{e.since, books.Until}, time.Time.Compare)
		return from, from.Before(today) && from.Before(e.until)
	}
	for _, e := range entries {
		if from, before := begins(e); before && from.Before(earlier.First) {
			earlier.First = Midnight(from)
		}
	}
	for _, e := range entries {
		booked, known := next.Booked[e.key]
		if !known {
			booked, known = books.Booked[e.key]
		}
		if !known && e.since.Before(books.Until.Add(-cacheLag)) {
			booked = e.totals // It has been restored from a backup or taken over, and its past is on some sheet already.
		}
		// A rollback can set a record back.
		next.Booked[e.key] = combine(booked, e.totals, math.Max)
		gained := combine(next.Booked[e.key], booked, func(a, b float64) float64 { return a - b })
		if from, before := begins(e); before {
			row := stored.Row{Labels: e.labels(), DryRun: e.dryRun, From: Midnight(from)}
			row.Totals, gained = split(gained, min(today.Sub(from).Seconds()/e.until.Sub(from).Seconds(), 1))
			earlier.Rows = append(earlier.Rows, row)
		}
		current.Rows = append(current.Rows, stored.Row{Labels: e.labels(), DryRun: e.dryRun, Totals: gained})
		earlier, current = thin(earlier), thin(current)
	}
	for _, sheet := range []stored.Sheet{earlier, current} {
		if at := slices.IndexFunc(next.Sheets, func(s stored.Sheet) bool { return s.Last.Equal(sheet.Last) }); at >= 0 {
			next.Sheets[at].Rows = slices.Concat(next.Sheets[at].Rows, sheet.Rows)
			next.Sheets[at].Dropped = slices.Concat(next.Sheets[at].Dropped,
				slices.DeleteFunc(sheet.Dropped, func(key string) bool { return dropped(next.Sheets[at], key) }))
			next.Sheets[at] = merge(next.Sheets[at])
		} else if sheet = merge(sheet); len(sheet.Rows) > 0 {
			next.Sheets = append(next.Sheets, sheet)
		}
	}
	return next
}

// merge returns a sheet without its dropped labels, and with one row for each set of the others.
func merge(sheet stored.Sheet) stored.Sheet {
	rows := map[string]stored.Row{}
	for _, row := range sheet.Rows {
		if row.Totals == (stored.Totals{}) {
			continue
		}
		if !row.From.After(sheet.First) {
			row.From = time.Time{}
		}
		if len(sheet.Dropped) > 0 {
			row.Labels = maps.Clone(row.Labels)
			maps.DeleteFunc(row.Labels, func(key, _ string) bool { return dropped(sheet, key) })
		}
		key := fmt.Sprint(row.Labels.String(), row.DryRun, row.From.Unix())
		row.Totals = combine(rows[key].Totals, row.Totals, add)
		rows[key] = row
	}
	sheet.Version, sheet.Rows = stored.BooksVersion, nil
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		sheet.Rows = append(sheet.Rows, rows[key])
	}
	return sheet
}

// SheetBytes is the most that a sheet takes when it is stored, so that a month fits into one ConfigMap.
const SheetBytes = 32 << 10

const (
	mostDropped = 50
	// mostRows is more than fit into SheetBytes, unless nearly all have the same figures.
	mostRows = 1500
	// everyLabel is the one that a sheet names as dropped if it has no labels at all.
	everyLabel = "*"
)

func dropped(sheet stored.Sheet, key string) bool {
	return slices.Contains(sheet.Dropped, key) || slices.Contains(sheet.Dropped, everyLabel)
}

// Fit returns a sheet that takes at most SheetBytes. It drops the labels that have the most values first, and so keeps
// such as a team's for longest. The sums stay as they are.
func Fit(sheet stored.Sheet) stored.Sheet {
	return dropWhile(sheet, func(sheet stored.Sheet) bool { return len(stored.Pack(nil, sheet)) > SheetBytes })
}

func dropWhile(sheet stored.Sheet, tooLarge func(stored.Sheet) bool) stored.Sheet {
	for tooLarge(sheet) {
		values := map[string]sets.Set[string]{}
		for _, row := range sheet.Rows {
			for key, value := range row.Labels {
				if values[key] == nil {
					values[key] = sets.New[string]()
				}
				values[key].Insert(value)
			}
		}
		if len(values) == 0 {
			break
		}
		keys := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
			return cmp.Or(len(values[b])-len(values[a]), rank(a)-rank(b), cmp.Compare(a, b))
		})
		// Apps may have keys of their own, and to name thousands of those would not fit either.
		sheet.Dropped = slices.Concat(sheet.Dropped, keys[:1])
		if len(sheet.Dropped) > mostDropped {
			sheet.Dropped = []string{everyLabel}
		}
		sheet = merge(sheet)
	}
	return sheet
}

// rank is higher for the labels that reports use by themselves.
func rank(key string) int { return slices.Index([]string{app.WorkloadLabel, app.NamespaceLabel}, key) }
