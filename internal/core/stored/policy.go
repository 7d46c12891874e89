package stored

// A MissingPolicy is a NetworkPolicy that must be added before the DLX can stand in for an app.
type MissingPolicy struct {
	Namespace string `json:"namespace"`
	// Pods is its selector, as text. It is that of the policy Beside, so that it isolates no pod that was not isolated.
	Pods   string `json:"pods,omitempty"`
	Beside string `json:"beside"`
	// Ingress admits Torpor to those pods, and Egress lets them reach the DLX.
	Ingress bool `json:"ingress,omitempty"`
	Egress  bool `json:"egress,omitempty"`
	// OfTorpor means that it selects a part of Torpor instead. Ingress then admits callers, and Egress lets it reach apps.
	OfTorpor bool `json:"ofTorpor,omitempty"`
	// AllPorts means that the app has a DLX port outside the main range.
	AllPorts bool `json:"allPorts,omitempty"`
}
