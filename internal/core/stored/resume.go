package stored

// A Resume is in the record from a sleep until the app runs again. While it is, the chart's admission policy lets no new
// release roll out. The policy looks for the key, so that must never be written for nothing.
type Resume struct {
	// Revision is that of the release with which the app fell asleep.
	Revision string `json:"revision"`
	// Served means that this release has worked, and so must go on serving until another does.
	Served bool `json:"served,omitempty"`
}

// Exists reports whether releases are held back.
func (r Resume) Exists() bool { return r.Revision != "" }

// A Partition is the one that Torpor has given a StatefulSet, so that its lower pods start with the last release.
type Partition struct {
	Set int32 `json:"set"`
	// Was is the owner's, or nil if the StatefulSet had no rollingUpdate.
	Was *int32 `json:"was,omitempty"`
}

// Exists reports whether Torpor has set one.
func (p Partition) Exists() bool { return p.Set > 0 }
