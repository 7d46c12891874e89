package companion

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// KEDAOperator labels the pods that ask the triggers of every ScaledObject.
const KEDAOperator = "keda-operator"

const pinnedKey = "autoscaling.keda.sh/paused-replicas"

type scaledObject struct {
	Spec struct {
		ScaleTargetRef   struct{ Kind, Name string }
		MinReplicaCount  int32
		IdleReplicaCount *int32
		Triggers         []trigger
	}
	Status struct{ Conditions []condition }
}

type trigger struct{ Type string }

// alwaysActive reports whether KEDA calls the trigger active whatever its value.
func (t trigger) alwaysActive() bool { return t.Type == "cpu" || t.Type == "memory" }

func scaledObjects() Kind {
	// KEDA takes any spelling of true. By this rare one, a person's "true" shows as a change.
	pause := model.Switch{Annotation: "autoscaling.keda.sh/paused", Value: `"True"`}
	keepPods := model.Switch{Annotation: "autoscaling.keda.sh/paused-scale-in", Value: `"True"`}
	return Kind{
		Kind: model.Kind{Name: "ScaledObject",
			Resource: schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}},
		switches: []stored.Switched{{Switch: pause}, {Switch: keepPods}},
		read: func(raw *unstructured.Unstructured, c *Companion) {
			so, notes := model.Decode[scaledObject](raw), raw.GetAnnotations()
			isOn := func(s model.Switch) bool {
				text, given := notes[s.Annotation]
				on, err := strconv.ParseBool(text)
				return given && (on || err != nil) // KEDA takes what it cannot read for true.
			}
			spec := so.Spec
			c.Poller = KEDAOperator
			c.Target = model.KindName(cmp.Or(spec.ScaleTargetRef.Kind, "Deployment"), spec.ScaleTargetRef.Name)
			c.MinSize = spec.MinReplicaCount
			byEvents := slices.ContainsFunc(spec.Triggers, func(t trigger) bool { return !t.alwaysActive() })
			switch pinned, isPinned := notes[pinnedKey]; {
			case isPinned:
				size, err := strconv.Atoi(pinned)
				c.Role, c.Stops = Pinner, err == nil && size == 0
				return
			case isOn(pause):
				return
			case !byEvents || spec.MinReplicaCount > 0 && spec.IdleReplicaCount == nil:
				c.Role, c.Switch = Raiser, pause
			case isOn(keepPods):
				c.Role = Zeroer
			default:
				c.Role, c.Switch = Zeroer, keepPods
			}
			c.WantsPods, c.Unconfirmed = byEvents && holds(so.Status.Conditions, "Active"), !holds(so.Status.Conditions, "Paused")
		},
	}
}
