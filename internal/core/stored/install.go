package stored

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
)

// InstallKey is the annotation of an install's Lease that holds its spec.
const InstallKey = model.Prefix + "install"

// InstallVersion is the format of the specs that this Torpor writes.
const InstallVersion = 1

// An InstallSpec is what all parts of an install must agree on.
type InstallSpec struct {
	Version int `json:"version"`
	// Serves is a namespace, or "*" for all.
	Serves string `json:"serves"`
	// Settle is how long a change of routing takes to reach every caller.
	Settle metav1.Duration `json:"settle"`
	// DNSCache is how long callers go on using a pod's address after its name has come to lead elsewhere. It is nil for
	// the default.
	DNSCache *metav1.Duration `json:"dnsCache,omitempty"`
	// NameHeader and SharedPort are where the DLX takes header-routed requests.
	NameHeader string `json:"nameHeader"`
	SharedPort int32  `json:"sharedPort"`
	// ForeignPort is the port on which another project's DLX dials every Service, or 0 if that is not known.
	ForeignPort int32        `json:"foreignPort,omitempty"`
	Kinds       []CustomKind `json:"kinds,omitempty"`
	// Placeholder has no Image if the install makes no placeholders.
	Placeholder PlaceholderImage `json:"placeholder,omitzero"`
	// Defaults lie under the settings of every Namespace. Those that the label selector Enrols matches are enrolled.
	Defaults Defaults `json:"defaults,omitempty"`
	Enrols   string   `json:"enrols,omitempty"`
	// SwitchedKinds are only read. 0.1.0 stores the kinds with a Sleep or PodLabels here.
	SwitchedKinds []CustomKind `json:"switchedKinds,omitempty"`
}

// Defaults are the values of settings, by their keys.
type Defaults map[string]string

// A PlaceholderImage is the image that placeholders run, which is Torpor's own, and how it is pulled.
type PlaceholderImage struct {
	Image       string   `json:"image"`
	PullPolicy  string   `json:"pullPolicy,omitempty"`
	PullSecrets []string `json:"pullSecrets,omitempty"`
}

// A CustomKind is an entry of the chart's kinds. Its objects can be apps.
type CustomKind struct {
	// Name is RESOURCE.GROUP, as a CustomResourceDefinition is named.
	Name string `json:"name"`
	model.Paths
	Sleep     model.Switch      `json:"sleep,omitzero"`
	WakeValue model.Scalar      `json:"wakeValue,omitempty"`
	PodLabels map[string]string `json:"podLabels,omitempty"`
	// Kind and Version are what the cluster had when the install last looked. They are empty if it lacked the kind.
	Kind    string `json:"kind,omitempty"`
	Version string `json:"version,omitempty"`
}

// ReadInstallSpec returns as much of a Lease's spec as can be read. One of a newer format is an error.
func ReadInstallSpec(lease metav1.ObjectMeta) (InstallSpec, error) {
	var spec InstallSpec
	_, err := decode(lease.Annotations[InstallKey], InstallVersion, "the Lease "+lease.Namespace+"/"+lease.Name, &spec)
	return spec, err
}
