package risk

type podLabel struct{}

func (podLabel) Traits() Traits {
	return Traits{
		Name: "pod-label", Acceptable: true,
		Meaning: "A Service selects its pods by [a label that they get as they run](traffic.md#which-services-are-an-apps), so callers of that wake nothing",
	}
}

func (podLabel) Find(app App) string {
	if len(app.ByPodLabel) == 0 {
		return ""
	}
	return "the callers of service/" + app.ByPodLabel[0] + " would wake nothing, since it selects by a label that the pod template lacks"
}
