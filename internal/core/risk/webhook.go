package risk

import "github.com/torpor/torpor/internal/core/addon"

type webhook struct{}

func (webhook) Traits() Traits {
	return Traits{Name: "webhook", Acceptable: true, Meaning: "It serves an admission webhook or an APIService. The API server does not wait for a wake, and may need the app in order to start it"}
}

func (webhook) Find(app App) string {
	for _, hook := range app.addons(addon.Hook) {
		return "the API server calls it for " + hook.String() + ", and does not wait for a wake: opt it out with torpor disable"
	}
	return ""
}
