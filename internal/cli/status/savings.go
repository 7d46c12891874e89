package status

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/cluster/savingsstore"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// Prices are for one hour of a core, a GiB and a GPU.
type Prices = savingsstore.Prices

// Savings is all that torpor report shows. Its JSON is a part of the CLI's contract.
type Savings struct {
	Items []AppSaving `json:"items"`
	// Total is of the apps that sleep, and Estimate of those in a dry run.
	Total    Saving  `json:"total"`
	Estimate *Saving `json:"estimate,omitempty"`
	// Month is left out while nothing has been saved.
	Month    *Month    `json:"month,omitempty"`
	Until    time.Time `json:"until"`
	Currency string    `json:"currency,omitempty"`
}

// An AppSaving is one app's.
type AppSaving struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Kind      string    `json:"kind"`
	Group     string    `json:"group,omitempty"`
	Since     time.Time `json:"since"`
	DryRun    bool      `json:"dryRun"`
	Saving
}

// A Saving is what sleep has saved.
type Saving struct {
	Seconds       float64 `json:"seconds"`
	AsleepSeconds float64 `json:"asleepSeconds"`
	// AsleepShare is from 0 to 1.
	AsleepShare float64 `json:"asleepShare"`
	Wakes       int     `json:"wakes"`
	// AvoidedColdStarts counts the times that a caller has found the app warm.
	AvoidedColdStarts int `json:"avoidedColdStarts"`
	// MedianWakeSeconds is of the last starts, and 0 if there was none.
	MedianWakeSeconds float64 `json:"medianWakeSeconds"`
	CPUHours          float64 `json:"cpuHours"`
	MemoryGiBHours    float64 `json:"memoryGiBHours"`
	GPUHours          float64 `json:"gpuHours"`
	// Money is nil without prices.
	Money *float64 `json:"money,omitempty"`
}

// A Month is what 730 hours save at the rate so far, with the estimates of dry runs.
type Month struct {
	CPUHours       float64  `json:"cpuHours"`
	MemoryGiBHours float64  `json:"memoryGiBHours"`
	GPUHours       float64  `json:"gpuHours"`
	Money          *float64 `json:"money,omitempty"`
}

// monthOf takes the hours of each resource that are saved in an hour.
func monthOf(rate model.Requests, prices *Prices) *Month {
	if rate == (model.Requests{}) {
		return nil
	}
	saved := rate.Times(hoursInMonth)
	month := &Month{CPUHours: saved.CPU, MemoryGiBHours: saved.Memory, GPUHours: saved.GPU}
	if prices != nil {
		month.Money = new(prices.Of(saved))
	}
	return month
}

// A tally is the savings of one app until now, or of several, with the seconds that it covers.
type tally struct {
	stored.Savings
	span float64
}

func (t tally) plus(more tally) tally {
	t.span, t.Seconds, t.Wakes = t.span+more.span, t.Seconds+more.Seconds, t.Wakes+more.Wakes
	t.Saved, t.Starts, t.Avoided = t.Saved.Plus(more.Saved), slices.Concat(t.Starts, more.Starts), t.Avoided+more.Avoided
	return t
}

func (t tally) saving(prices *Prices) Saving {
	s := Saving{
		Seconds: t.span, AsleepSeconds: t.Seconds, Wakes: t.Wakes, AvoidedColdStarts: t.Avoided,
		MedianWakeSeconds: t.MedianStart().Seconds(),
		CPUHours:          t.Saved.CPU, MemoryGiBHours: t.Saved.Memory, GPUHours: t.Saved.GPU,
	}
	if t.span > 0 {
		s.AsleepShare = t.Seconds / t.span
	}
	if prices != nil {
		s.Money = new(prices.Of(t.Saved))
	}
	return s
}

// Tally adds up the savings of apps until now. prices may be nil.
func Tally(apps []*app.App, prices *Prices, now time.Time) Savings {
	all := Savings{Items: []AppSaving{}, Until: now}
	if prices != nil {
		all.Currency = prices.Currency
	}
	sums := map[bool]tally{}
	var rate model.Requests
	for _, a := range apps {
		if a.Record == nil {
			continue
		}
		w, dry, saved := a.Workload, a.Settings.DryRun, a.Savings(now)
		one := tally{Savings: saved}
		one.span = max(now.Sub(saved.Since).Seconds(), one.Seconds) // Clocks differ.
		all.Items = append(all.Items, AppSaving{w.Namespace, w.Name, w.Kind.Name, a.Settings.Group, saved.Since, dry, one.saving(prices)})
		sums[dry] = sums[dry].plus(one)
		rate = rate.Plus(saved.Saved.Times(time.Hour.Seconds() / max(one.span, 1)))
	}
	all.Month = monthOf(rate, prices)
	all.Total = sums[false].saving(prices)
	if estimate, found := sums[true]; found {
		all.Estimate = new(estimate.saving(prices))
	}
	return all
}

// The rest of this file lays savings out for a spreadsheet.

// cell keeps a text from being taken for a formula.
func cell(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n") == 0 {
		return "'" + text
	}
	return text
}

func number(value float64) string { return strconv.FormatFloat(math.Round(value*1e6)/1e6, 'f', -1, 64) }

func (s Saving) money() string {
	if s.Money == nil {
		return ""
	}
	return number(*s.Money)
}

// WithTotals returns the apps, and after them each total as an app without a kind.
func (s Savings) WithTotals() []AppSaving {
	rows := slices.Clone(s.Items)
	if s.Estimate == nil || slices.ContainsFunc(s.Items, func(item AppSaving) bool { return !item.DryRun }) {
		rows = append(rows, AppSaving{Name: "TOTAL", Saving: s.Total})
	}
	if s.Estimate != nil {
		rows = append(rows, AppSaving{Name: "TOTAL", DryRun: true, Saving: *s.Estimate})
	}
	return rows
}

// CSV returns a row for each app and each total. Programs count on the order of its columns.
func (s Savings) CSV() [][]string {
	rows := [][]string{strings.Fields("namespace kind name dryRun seconds asleepSeconds asleepShare wakes " +
		"medianWakeSeconds cpuHours memoryGiBHours gpuHours money avoidedColdStarts group since until currency")}
	for _, item := range s.WithTotals() {
		var since string
		if !item.Since.IsZero() {
			since = item.Since.UTC().Format(time.DateOnly)
		}
		rows = append(rows, []string{
			cell(item.Namespace), cell(item.Kind), cell(item.Name), strconv.FormatBool(item.DryRun),
			number(item.Seconds), number(item.AsleepSeconds), number(item.AsleepShare),
			strconv.Itoa(item.Wakes), number(item.MedianWakeSeconds), number(item.CPUHours), number(item.MemoryGiBHours),
			number(item.GPUHours), item.money(),
			strconv.Itoa(item.AvoidedColdStarts), cell(item.Group), since, s.Until.UTC().Format(time.DateOnly), cell(s.Currency),
		})
	}
	return rows
}

// CSV returns a row for each day and group. It has no totals, which a sum over a column would count twice.
func (s DailySavings) CSV() [][]string {
	rows := [][]string{strings.Fields("date by group dryRun seconds asleepSeconds asleepShare wakes avoidedColdStarts " +
		"cpuHours memoryGiBHours gpuHours money currency")}
	for _, day := range s.Days {
		rows = append(rows, []string{
			day.Date, cell(s.By), cell(day.Group), strconv.FormatBool(day.DryRun), number(day.Seconds),
			number(day.AsleepSeconds), number(day.AsleepShare),
			strconv.Itoa(day.Wakes), strconv.Itoa(day.AvoidedColdStarts), number(day.CPUHours),
			number(day.MemoryGiBHours), number(day.GPUHours), day.money(), cell(s.Currency),
		})
	}
	return rows
}
