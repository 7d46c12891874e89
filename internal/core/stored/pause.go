package stored

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PhasePaused is shown for an app in light sleep, and never stored. Its record has PhaseClosing with PausedID, and the end of
// a turn as its request. A Torpor that knows no light sleep so holds its callers, and takes it to zero.
const PhasePaused Phase = "Paused"

// PausedID is no random ID.
const PausedID = "paused"

// A PausedPod may have been paused, and gets no caller until it has been resumed.
type PausedPod struct {
	UID types.UID `json:"uid"`
	// Restarts tell the process that was paused from a later one.
	Restarts int32 `json:"restarts,omitempty"`
}

// A Tenure is how an app stands to the memory of its device. The zero value means that it uses that while it has pods.
type Tenure string

const (
	// Vacated means that the pause of each of its PausedPods has returned.
	Vacated Tenure = "vacated"
	// Claimed means that it is the next to be started or resumed.
	Claimed Tenure = "claimed"
)

// A Seat is an app's part in a pool of places.
type Seat struct {
	// Shared means that it is in one, so only the controller may start it.
	Shared bool   `json:"shared,omitempty"`
	Tenure Tenure `json:"tenure,omitempty"`
	// Extended is when it was last given another turn, since its work did not end.
	Extended time.Time `json:"extended,omitzero"`
}

// HasSeat reports whether a workload's record may have one, without reading all of it.
func HasSeat(workload metav1.ObjectMeta) bool {
	return strings.Contains(workload.Annotations[RecordKey], `"seat":`)
}
