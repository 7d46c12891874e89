package risk

type job struct{}

func (job) Traits() Traits {
	return Traits{Name: "job", Acceptable: true, Meaning: "It is a Job, which may be at work without any traffic"}
}

func (job) Find(app App) string {
	if app.Workload.Job != nil {
		return "it is a Job, which may be at work without any traffic"
	}
	return ""
}
