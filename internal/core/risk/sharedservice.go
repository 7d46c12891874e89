package risk

type sharedService struct{}

func (sharedService) Traits() Traits {
	return Traits{Name: "shared-service", Meaning: "One of its Services also selects pods that are not enrolled, or whose app has `torpor/metrics`"}
}

func (sharedService) Find(app App) string {
	if len(app.Sharers) > 0 {
		return "service/" + app.Sharers[0].Service + " also selects " + app.Sharers[0].Other + ", which would not sleep and wake with it: enrol that too, without torpor/metrics, or narrow the selector"
	}
	return ""
}
