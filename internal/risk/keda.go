package risk

import "github.com/torpor/torpor/internal/addon"

type keda struct{}

func (keda) Traits() Traits {
	return Traits{Name: "keda", Meaning: "A KEDA ScaledObject already scales it"}
}

func (keda) Find(app App) string {
	for _, scaler := range app.addons(addon.Scaler) {
		return "KEDA's ScaledObject " + scaler.Name + " already scales it"
	}
	return ""
}
