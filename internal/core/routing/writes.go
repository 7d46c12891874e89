package routing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/stored"
)

// A Change is one write: Before is nil to create, and After is nil to delete.
type Change[T corev1.Service | discoveryv1.EndpointSlice | networkingv1.Ingress] struct{ Before, After *T }

// A Write has exactly one of its changes set.
type Write struct {
	Service *Change[corev1.Service]
	Slice   *Change[discoveryv1.EndpointSlice]
	Ingress *Change[networkingv1.Ingress]
}

// Writes returns what is left to do to reach the goal, in a safe order: additions, the Service, removals.
func (r Route) Writes(goal Goal) []Write {
	wanted := r.original()
	if goal.Position != PodsOnly {
		wanted = goal.Routing.way().Redirect(wanted, goal)
	}
	additions, removals := sliceWrites(r.Slices, wanted.Slices)
	for i, before := range r.Ingresses {
		after := wanted.Ingresses[i]
		keepUnknownKeys(before, after)
		write := Write{Ingress: &Change[networkingv1.Ingress]{before, after}}
		switch {
		case equality.Semantic.DeepEqual(before, after):
		case Owner(after) != "":
			additions = append(additions, write)
		default:
			removals = append(removals, write)
		}
	}
	if r.Service != nil {
		keepUnknownKeys(r.Service, wanted.Service)
		if !equality.Semantic.DeepEqual(r.Service, wanted.Service) {
			additions = append(additions, Write{Service: &Change[corev1.Service]{r.Service, wanted.Service}})
		}
	}
	return append(additions, removals...)
}

func sliceWrites(current, wanted []*discoveryv1.EndpointSlice) (additions, removals []Write) {
	unwanted := slices.Clone(current)
	for _, slice := range wanted {
		change := &Change[discoveryv1.EndpointSlice]{After: slice}
		if at := slices.IndexFunc(unwanted, func(s *discoveryv1.EndpointSlice) bool { return s.Name == slice.Name }); at >= 0 {
			change.Before, change.After = unwanted[at], updated(unwanted[at], slice)
			unwanted = slices.Delete(unwanted, at, at+1)
		}
		if !equality.Semantic.DeepEqual(change.Before, change.After) {
			additions = append(additions, Write{Slice: change})
		}
	}
	for _, before := range unwanted {
		removals = append(removals, Write{Slice: &Change[discoveryv1.EndpointSlice]{Before: before}})
	}
	return additions, removals
}

// updated keeps the metadata that others have added to a slice.
func updated(current, wanted *discoveryv1.EndpointSlice) *discoveryv1.EndpointSlice {
	next := current.DeepCopy()
	next.Endpoints, next.Ports, next.OwnerReferences = wanted.Endpoints, wanted.Ports, wanted.OwnerReferences
	next.Labels = labels.Merge(next.Labels, wanted.Labels)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, stored.RedirectKey, wanted.Annotations[stored.RedirectKey])
	keepUnknownKeys(current, next)
	return next
}

// keepUnknownKeys carries over to after what a newer Torpor has added to the redirect of before.
func keepUnknownKeys(before, after metav1.Object) {
	old, annotations := before.GetAnnotations()[stored.RedirectKey], after.GetAnnotations()
	if old == annotations[stored.RedirectKey] {
		return
	}
	if redirect, found := stored.ReadRedirect(after); found {
		annotations[stored.RedirectKey] = stored.Rewrite(old, redirect)
	}
}

// OnlyAddresses reports whether the write merely brings the DLX's addresses in a slice up to date.
func (w Write) OnlyAddresses() bool {
	return w.Slice != nil && w.Slice.Before != nil && w.Slice.After != nil && len(w.Slice.Before.Endpoints) > 0 &&
		equality.Semantic.DeepEqual(w.Slice.Before.Ports, w.Slice.After.Ports)
}
