package kube

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
)

// A Change is made at once, or not at all. What is nil is left alone.
type Change struct {
	// ResourceVersion is the version that it was decided on. At any other, it fails with a conflict.
	ResourceVersion string
	Size            *int32
	// Switch is given its Value.
	Switch model.Switch
	// Labels and Annotations set a key, or remove it for nil.
	Labels, Annotations map[string]*string
}

// A Target is an object to write to.
type Target struct {
	Kind            model.Kind
	Namespace, Name string
}

// TargetOf names a workload.
func TargetOf(w *model.Workload) Target { return Target{w.Kind, w.Namespace, w.Name} }

func (t Target) String() string {
	return strings.ToLower(t.Kind.Name) + "/" + t.Name + " in " + t.Namespace
}

// Patch makes one write, with no retry. A kind that cannot be an app takes only a size, and answers with its scale.
// The answer is unstructured unless scaling.HasType holds for the kind.
func Patch(ctx context.Context, clients *Clients, target Target, change Change, manager string) (runtime.Object, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion,omitempty"`
			Labels          map[string]*string `json:"labels,omitempty"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec json.RawMessage `json:"spec,omitempty"`
	}
	if change.Switch.Annotation != "" {
		change.annotate(change.Switch.Annotation, change.Switch.Value.Text())
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Labels = change.ResourceVersion, change.Labels
	patch.Metadata.Annotations = change.Annotations
	var subresource []string
	if change.Size != nil {
		way := scaling.Of(target.Kind)
		patch.Spec, subresource = way.Resize(*change.Size), strings.Fields(way.Traits().Subresource)
	}
	if change.Switch.Path != "" && patch.Spec != nil {
		patch.Spec, _ = jsonpatch.MergeMergePatches(patch.Spec, change.Switch.SpecPatch()) // Both are JSON objects.
	} else if change.Switch.Path != "" {
		patch.Spec = change.Switch.SpecPatch()
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, fault.Wrap(err, "encode the change of "+target.String())
	}
	written, err := clients.Workloads(target.Kind, target.Namespace).patch(ctx, target.Name, body, manager, subresource...)
	return written, fault.Wrap(err, "change "+target.String())
}

// Disown takes Torpor out of an object's managedFields, with no retry. Until then, a server-side apply that sets one of
// the written fields fails with a conflict.
func Disown(ctx context.Context, clients *Clients, target Target) error {
	return disown(ctx, clients, target, math.MaxInt64)
}

// disown leaves an object alone that is past a generation.
func disown(ctx context.Context, clients *Clients, target Target, generation int64) error {
	resource := clients.Workloads(target.Kind, target.Namespace)
	current, err := resource.get(ctx, target.Name)
	if err != nil || !ownership.Owns(current.(metav1.Object).GetManagedFields()) || current.(metav1.Object).GetGeneration() > generation {
		return fault.Wrap(err, "read "+target.String())
	}
	patch, err := ownership.DisownPatch(current.(metav1.Object))
	if err == nil {
		_, err = resource.patch(ctx, target.Name, patch, ownership.FieldManager)
	}
	return fault.Wrap(err, "clear the managedFields of "+target.String())
}

// DisownWorkload takes Torpor out of a workload's managedFields, if it is in them. One that has changed meanwhile is left
// for the controller's next look, since that change may be a release which is just being taken up.
func DisownWorkload(ctx context.Context, clients *Clients, w *model.Workload) error {
	if !w.ManagedByTorpor {
		return nil
	}
	return Retry{Interval: 10 * time.Millisecond}.Do(ctx, func(ctx context.Context) error {
		return disown(ctx, clients, TargetOf(w), w.Generation)
	})
}

// Write makes a change on the version of the workload that it was decided on, and returns the new version.
func Write(ctx context.Context, clients *Clients, w *model.Workload, change Change) (*model.Workload, error) {
	change.ResourceVersion = w.ResourceVersion
	if w.Kind.Sleep.Exists() {
		if err := change.resizeBySwitch(w); err != nil {
			return nil, fault.Wrap(err, "change "+w.Title())
		}
	}
	raw, err := Patch(ctx, clients, TargetOf(w), change, ownership.FieldManager)
	if err != nil {
		return nil, err
	}
	return scaling.ReadObject(w.Kind, raw), nil
}

// SaveRecord has the change replace a workload's record, keeping the keys that this Torpor does not know.
func (c *Change) SaveRecord(w *model.Workload, record stored.Record) {
	c.annotate(stored.RecordKey, new(record.For(w.ObjectMeta)))
}

func (c *Change) annotate(key string, value *string) {
	all := map[string]*string{}
	maps.Copy(all, c.Annotations)
	all[key], c.Annotations = value, all
}

// resizeBySwitch has a change set or put back a workload's switch, and leave its size alone.
func (c *Change) resizeBySwitch(w *model.Workload) error {
	mark, err := stored.ReadSwitched(w.ObjectMeta)
	if err != nil {
		return err
	}
	size, sleep := ptr.Deref(c.Size, w.Size), w.Kind.Sleep
	c.Size = nil
	switch {
	case size == 0 && w.Size > 0:
		c.Switch = sleep
		c.annotate(stored.SwitchedKey, new(stored.Switched{Switch: sleep, Was: w.Switch}.For(w.ObjectMeta)))
	case size > 0 && w.Size == 0 && mark != nil && mark.Switch == sleep && mark.Was != sleep.Value:
		c.Switch = sleep.To(mark.Was)
	case size > 0 && w.Size == 0:
		c.Switch = sleep.To(w.Kind.WakeValue)
	}
	if size > 0 && mark != nil {
		c.annotate(stored.SwitchedKey, nil)
	}
	return nil
}

// MergePatch returns the patch that turns before into after. The server refuses it once the object has changed.
func MergePatch[T metav1.Object](before, after T) ([]byte, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, fault.Wrap(err, "encode "+before.GetName())
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, fault.Wrap(err, "encode "+after.GetName())
	}
	patch, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return nil, fault.Wrap(err, "compare "+after.GetName())
	}
	precondition := `{"metadata":{"resourceVersion":"` + before.GetResourceVersion() + `"}}`
	patch, err = jsonpatch.MergeMergePatches(patch, []byte(precondition))
	return patch, fault.Wrap(err, "compare "+after.GetName())
}

// A Storer is the typed client of one resource.
type Storer[T metav1.Object] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
}

// Store creates an object that has no resource version, and else replaces the one at that version.
func Store[T metav1.Object](ctx context.Context, client Storer[T], object T) (T, error) {
	if object.GetResourceVersion() == "" {
		return client.Create(ctx, object, metav1.CreateOptions{FieldManager: ownership.FieldManager})
	}
	object.SetManagedFields(nil) // A cache's are trimmed. With none given, the server keeps its own.
	return client.Update(ctx, object, metav1.UpdateOptions{FieldManager: ownership.FieldManager})
}
