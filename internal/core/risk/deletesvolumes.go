package risk

type deletesVolumes struct{}

func (deletesVolumes) Traits() Traits {
	return Traits{Name: "deletes-volumes", Meaning: "It is, or its operator has made, a StatefulSet that deletes its volumes when it is scaled down"}
}

func (deletesVolumes) Find(app App) string {
	if app.Workload.DeletesVolumes {
		return "its persistentVolumeClaimRetentionPolicy deletes volumes when it is scaled"
	}
	for _, part := range app.Parts {
		if part.DeletesVolumes {
			return "the persistentVolumeClaimRetentionPolicy of its " + part.String() + " deletes volumes when it is scaled"
		}
	}
	return ""
}
