package stored

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
)

// SwitchedKey is the annotation of an object in which Torpor has set a switch. Both change in one write.
const SwitchedKey = model.Prefix + "switched"

const switchedVersion = 1

// Switched says which switch Torpor has set, and how to put it back.
type Switched struct {
	Version int `json:"version"`
	// Install is the namespace of the install that puts it back. An app has that in its record instead.
	Install string `json:"install,omitempty"`
	model.Switch
	// Was is the value before.
	Was model.Scalar `json:"was,omitempty"`
}

// ReadSwitched returns nil for an object without the annotation. A damaged one names no switch.
func ReadSwitched(object metav1.ObjectMeta) (*Switched, error) {
	text, marked := object.Annotations[SwitchedKey]
	if !marked {
		return nil, nil
	}
	var s Switched
	readable, err := decode(text, switchedVersion, SwitchedKey, &s)
	if !readable {
		s = Switched{}
	}
	return &s, err
}

// For returns the annotation that replaces an object's present one, if any, with s.
func (s Switched) For(object metav1.ObjectMeta) string {
	s.Version = switchedVersion
	return Rewrite(object.Annotations[SwitchedKey], s)
}
