package status

import (
	"slices"
	"time"

	"github.com/torpor/torpor/internal/cluster/savingsstore"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/stored"
)

// Prices are for one hour of a core, a GiB and a GPU.
type Prices = savingsstore.Prices

// Savings is all that torpor report shows. Its JSON is a part of the CLI's contract.
type Savings struct {
	Items []AppSaving `json:"items"`
	// Total is of the apps that sleep, and Estimate of those in a dry run.
	Total    Saving    `json:"total"`
	Estimate *Saving   `json:"estimate,omitempty"`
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
		Seconds: t.span, AsleepSeconds: t.Seconds, Wakes: t.Wakes, AvoidedColdStarts: t.Avoided, MedianWakeSeconds: t.MedianStart().Seconds(),
		CPUHours: t.Saved.CPU, MemoryGiBHours: t.Saved.Memory, GPUHours: t.Saved.GPU,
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
	for _, a := range apps {
		if a.Record == nil {
			continue
		}
		w, dry, saved := a.Workload, a.Settings.DryRun, a.Savings(now)
		one := tally{Savings: saved}
		one.span = max(now.Sub(saved.Since).Seconds(), one.Seconds) // Clocks differ.
		all.Items, sums[dry] = append(all.Items, AppSaving{w.Namespace, w.Name, w.Kind.Name, a.Settings.Group, saved.Since, dry, one.saving(prices)}), sums[dry].plus(one)
	}
	all.Total = sums[false].saving(prices)
	if estimate, found := sums[true]; found {
		all.Estimate = new(estimate.saving(prices))
	}
	return all
}
