// Package scaling knows how each kind of workload is read, stopped and started. It does no I/O. Each kind has a file.
package scaling

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
)

// A Way scales one kind of workload. It keeps no state, and its methods are pure.
type Way interface {
	// Traits are the same at every call.
	Traits() Traits

	// Read fills in a workload from an object of the kind. The metadata and Template are set already. Read calls
	// SetPods, and says whether the workload is Observed and RolledOut. It must not change raw, and cannot fail: for an
	// object that cannot be an app, it sets Unsupported.
	Read(raw *unstructured.Unstructured, into *model.Workload)

	// Resize returns the merge patch of the object's spec that gives it a size. Zero must stop every pod, and Read must
	// give the same size back afterwards. Torpor sends the patch together with the app's record, under a resource
	// version, so that both change or neither does. It is not called for a kind with a switch.
	Resize(size int32) json.RawMessage
}

// Traits are what the rest of Torpor needs to know about a kind.
type Traits struct {
	Kind model.Kind
	// ShortName is kubectl's abbreviation, if there is one.
	ShortName string
	// SizePath leads to the size, such as .spec.replicas.
	SizePath string
	// Subresource, unless empty, is where the size is read and written. Such a kind cannot be an app, since its size
	// and its record would take two writes.
	Subresource string
	// Through is the kind that stands between the workload and its pods, if one does. Its objects must carry the pods'
	// labels, and report an observedGeneration.
	Through schema.GroupVersionResource
	// NotePrefix starts the keys of the annotations that its controller gives its ReplicaSets.
	NotePrefix string
	// ChildSuffix is a regular expression for what follows "NAME-" in the names of its pods, and of those objects.
	ChildSuffix string
	// UniquePods means that a pod must never run twice, so it is not removed before its node says that it has stopped.
	UniquePods bool
}

// SizeField names the size in a message.
func (t Traits) SizeField() string { return t.SizePath[strings.LastIndex(t.SizePath, ".")+1:] }

// Written returns the keys that lead to what Torpor changes for a sleep.
func (t Traits) Written() []string {
	if t.Kind.Sleep.Exists() {
		return t.Kind.Sleep.Fields()
	}
	return model.Fields(t.SizePath)
}

// CanBeApp reports whether an object of the kind can be enrolled.
func (t Traits) CanBeApp() bool { return t.Subresource == "" }

// builtIn has the kinds that every install watches. Add a new way here.
func builtIn() []Way { return []Way{deployment{}, statefulSet{}, job{}} }

// BuiltInKinds returns the kinds that every install watches.
func BuiltInKinds() []model.Kind {
	var kinds []model.Kind
	for _, way := range builtIn() {
		kinds = append(kinds, way.Traits().Kind)
	}
	return kinds
}

func (t Traits) is(kind model.Kind) bool {
	return t.Kind.Resource.GroupResource() == kind.Resource.GroupResource()
}

func scales(kind model.Kind) func(Way) bool {
	return func(way Way) bool { return way.Traits().is(kind) }
}

// IsBuiltIn reports whether every install watches a kind.
func IsBuiltIn(kind model.Kind) bool { return slices.ContainsFunc(builtIn(), scales(kind)) }

// Of returns the way in which a kind is scaled.
func Of(kind model.Kind) Way {
	ways := builtIn()
	if at := slices.IndexFunc(ways, scales(kind)); at >= 0 {
		return ways[at]
	}
	if kind.Size != "" || kind.Sleep.Exists() {
		return custom{kind}
	}
	return subresource{kind}
}

// Spelling returns a name by which kubectl finds this kind and no other.
func Spelling(kind model.Kind) string {
	if IsBuiltIn(kind) {
		return strings.ToLower(kind.Name)
	}
	return kind.Resource.GroupResource().String()
}

// Read keeps the part of an object that Torpor needs.
func Read(kind model.Kind, raw *unstructured.Unstructured) *model.Workload {
	w, way := model.ReadMetadata(kind, raw), Of(kind)
	if traits := way.Traits(); traits.CanBeApp() {
		template, _, _ := unstructured.NestedMap(raw.Object, "spec", "template")
		w.Template, w.SizeManager = templateHash(template), ownership.Manager(raw.GetManagedFields(), traits.Written()...)
		w.Metadata = metadataHash(kind, raw)
	}
	way.Read(raw, w)
	return w
}
