//go:build cluster

// Package bench measures Torpor beside its baselines. Run it with make bench; docs/performance.md has the method.
package bench

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// A series is one quantity, measured once in each round.
type series []float64

// quantile is by nearest rank.
func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(int(math.Ceil(q*float64(len(s))))-1, 0)]
}

func (s series) median() float64 { return s.quantile(0.5) }

func (s series) String() string {
	digits := func(value float64) string {
		if value >= 100 {
			return fmt.Sprintf("%.0f", value)
		}
		return fmt.Sprintf("%.3g", value)
	}
	if len(s) == 1 {
		return digits(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", digits(s.median()), digits(slices.Min(s)), digits(slices.Max(s)))
}

// interleave measures each subject once in every round, and starts each round with another.
func interleave(rounds int, subjects ...func() float64) []series {
	all := make([]series, len(subjects))
	for round := range rounds {
		for i := range subjects {
			at := (round + i) % len(subjects)
			all[at] = append(all[at], subjects[at]())
		}
	}
	return all
}

// compare prints a figure beside its baseline: medians with their range, and the ratio of the medians.
func compare(figure string, own series, name string, baseline series) {
	fmt.Printf("| %s | %s | %s: %s | %.2f |\n", figure, own, name, baseline, own.median()/baseline.median())
}

// state prints a figure that no ratio describes.
func state(figure string, own series, beside string) {
	fmt.Printf("| %s | %s | %s | |\n", figure, own, beside)
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
