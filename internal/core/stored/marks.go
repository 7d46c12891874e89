package stored

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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

// HelperKey is the annotation that says what a helper Service stands for.
const HelperKey = model.Prefix + "helper"

const helperVersion = 1

// A Helper names one host of a headless Service, and the workload whose DLX ports serve it.
type Helper struct {
	Version   int       `json:"version"`
	Workload  types.UID `json:"workload"`
	Namespace string    `json:"namespace"`
	Service   string    `json:"service"`
	Host      string    `json:"host"`
}

// ReadHelper returns the zero value for an annotation that is missing or damaged. One of a newer format is an error.
func ReadHelper(service metav1.Object) (Helper, error) {
	var h Helper
	if readable, err := decode(service.GetAnnotations()[HelperKey], helperVersion, HelperKey+" of "+service.GetName(), &h); !readable {
		return Helper{}, err
	}
	return h, nil
}

// Mark puts the annotation on a Service, and keeps the keys in it that this Torpor does not know.
func (h Helper) Mark(service *metav1.ObjectMeta) {
	h.Version = helperVersion
	metav1.SetMetaDataAnnotation(service, HelperKey, Rewrite(service.Annotations[HelperKey], h))
}

// Claim returns the claim of one of the host's ports, given as a number.
func (h Helper) Claim(port string) PortClaim {
	return NewClaim(h.Workload, h.Service, port, h.Host)
}
