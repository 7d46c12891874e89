package scaling

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/core/model"
)

// subresource scales any other kind, as kubectl scale does. Its size and selector are in its Scale, not in the object.
type subresource struct{ kind model.Kind }

func (s subresource) Traits() Traits {
	return Traits{Kind: s.kind, SizePath: replicasPath, Subresource: "scale", ChildSuffix: replicaSetSuffix}
}

func (subresource) Resize(size int32) json.RawMessage { return setField(replicasPath, size) }

func (subresource) Read(_ *unstructured.Unstructured, w *model.Workload) { w.PodsBySelector = true }
