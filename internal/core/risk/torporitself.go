package risk

import "github.com/torpor/torpor/internal/core/model"

type torporItself struct{}

func (torporItself) Traits() Traits {
	return Traits{Name: "torpor-itself", Meaning: "It is a part of Torpor"}
}

func (torporItself) Find(app App) string {
	if model.IsTorpor(app.Workload.PodLabels) {
		return "it is a part of Torpor"
	}
	return ""
}
