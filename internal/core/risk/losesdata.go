package risk

import (
	"slices"

	"github.com/torpor/torpor/internal/core/model"
)

// LosesData is the risk that torpor sleep accepts only when it is told to, since no wake undoes the harm.
const LosesData Name = "loses-data"

type losesData struct{}

func (losesData) Traits() Traits {
	return Traits{Name: LosesData, Acceptable: true, Meaning: "It keeps [data that ends with its pod](#data-that-ends-with-a-pod)"}
}

// An app at zero has nothing left to lose, so this risk wakes none.
func (losesData) Find(app App) string {
	if app.Workload.Size == 0 {
		return ""
	}
	lasting := slices.DeleteFunc(slices.Clone(app.Parts), func(part *model.Workload) bool { return part.Job != nil })
	for _, w := range append(lasting, app.Workload) {
		if w.PassingData != "" {
			return "a sleep would delete its data: " + w.PassingData
		}
	}
	return ""
}
