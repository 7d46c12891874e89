package risk

// NetworkPolicy is the risk whose acceptance also keeps the DLX from enforcing the app's policies.
const NetworkPolicy Name = "network-policy"

type networkPolicy struct{}

func (networkPolicy) Traits() Traits {
	return Traits{Name: NetworkPolicy, Acceptable: true, Meaning: "A [NetworkPolicy](security.md#networkpolicies) would cut off the way through the DLX. `torpor why` prints the policy to add"}
}

func (networkPolicy) Find(app App) string {
	if app.BlindTo != "" {
		return "networkpolicy/" + app.BlindTo + " admits pods of other namespaces, which a Torpor for one namespace cannot tell apart: install one for the cluster"
	}
	if len(app.MissingPolicies) == 0 {
		return ""
	}
	missing, harm := app.MissingPolicies[0], "keeps its callers from the DLX"
	if missing.Ingress != missing.OfTorpor {
		harm = "keeps Torpor from its pods"
	}
	return "networkpolicy/" + missing.Beside + " in " + missing.Namespace + " " + harm + ": add the policy that torpor why prints"
}
