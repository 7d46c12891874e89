package stored

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
)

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
