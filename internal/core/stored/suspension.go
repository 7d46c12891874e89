package stored

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
)

// SuspendedKey is the annotation of a CronJob that Torpor has suspended.
const SuspendedKey = model.Prefix + "suspended"

const suspensionVersion = 1

// A Suspension says that a CronJob ran on its schedule until its group went to sleep.
type Suspension struct {
	Version int `json:"version"`
	// Install is the namespace of the install that restores it.
	Install string `json:"install"`
	// Applied means that the manifest that kubectl had last applied suspended it, although it ran.
	Applied bool `json:"applied,omitempty"`
}

// ReadSuspension returns nil for a CronJob that Torpor has not suspended. A damaged mark still shows that it has.
func ReadSuspension(cron metav1.ObjectMeta) (*Suspension, error) {
	text, marked := cron.Annotations[SuspendedKey]
	if !marked {
		return nil, nil
	}
	var s Suspension
	_, err := decode(text, suspensionVersion, SuspendedKey, &s)
	return &s, err
}

// For returns the annotation that replaces a CronJob's present mark, if any, with s.
func (s Suspension) For(cron metav1.ObjectMeta) string {
	s.Version = suspensionVersion
	return Rewrite(cron.Annotations[SuspendedKey], s)
}
