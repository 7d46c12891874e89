package stored

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Caller is another app, or a CronJob, that calls the app in whose record it is. It has no name, since it may be of another
// namespace. To lose one costs the speed of a wake.
type Caller struct {
	UID types.UID `json:"uid"`
	// At is when this was last noted.
	At time.Time `json:"at"`
	// Debt is in how many more of its starts it must call before the app is started with it.
	Debt int `json:"debt,omitempty"`
	// Unseen means that it names the app's Service, and did not call when the app was started for it.
	Unseen bool `json:"unseen,omitempty"`
}

// Callers are sorted by UID.
type Callers []Caller

// MostCallers is how many a record has. The calls of others count all the same, and wake the app as they come.
const MostCallers = 100

// Find returns the one with a UID.
func (all Callers) Find(uid types.UID) (Caller, bool) {
	at, found := all.search(uid)
	if !found {
		return Caller{UID: uid}, false
	}
	return all[at], true
}

func (all Callers) search(uid types.UID) (int, bool) {
	return slices.BinarySearchFunc(all, uid, func(c Caller, uid types.UID) int { return strings.Compare(string(c.UID), string(uid)) })
}

// With returns a copy that has a caller, if there is room for that.
func (all Callers) With(caller Caller) Callers {
	switch at, found := all.search(caller.UID); {
	case found:
		return slices.Replace(slices.Clone(all), at, at+1, caller)
	case len(all) < MostCallers:
		return slices.Insert(slices.Clone(all), at, caller)
	}
	return all
}

// ReadCallers reads no more of a workload's record than those.
func ReadCallers(w metav1.ObjectMeta) Callers {
	var record struct {
		Callers Callers `json:"callers"`
	}
	if text := w.Annotations[RecordKey]; strings.Contains(text, `"callers"`) {
		_ = json.Unmarshal([]byte(text), &record) // A damaged record has none.
	}
	return record.Callers
}

// A Visit is by a caller whom the DLX has seen. By is a workload of the app's namespace, or an address, with the user agent.
type Visit struct {
	At time.Time `json:"at"`
	By string    `json:"by"`
}
