package leases

import (
	"context"
	"os"
	"reflect"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
)

// configuredKinds returns the custom kinds of the environment, and whether it has any word on them.
func configuredKinds(clients *kube.Clients) (kinds []stored.CustomKind, given bool, err error) {
	text := os.Getenv(install.KindsKey)
	if text == "" {
		return nil, false, nil
	}
	if kinds, err = install.ParseKinds(text); err == nil {
		kinds, err = resolve(clients, kinds)
	}
	return kinds, err == nil, err
}

// resolve returns the kinds with what the cluster has for each.
func resolve(clients *kube.Clients, given []stored.CustomKind) (kinds []stored.CustomKind, err error) {
	for _, kind := range given {
		found, err := kube.ResolveKind(clients, kind.Name)
		switch {
		case err == nil:
			kind.Name, kind.Kind, kind.Version = found[0].Resource.GroupResource().String(), found[0].Name, found[0].Resource.Version
		case !meta.IsNoMatchError(err):
			return nil, err
		}
		kinds = append(kinds, install.Complete(kind))
	}
	return kinds, nil
}

// ResolveKinds records what the cluster now has for each kind that is in doubt, and returns the install.
func ResolveKinds(ctx context.Context, clients *kube.Clients, in *install.Install,
	inDoubt func(name string) bool) (*install.Install, error) {
	before, after := in.Entries(), in.Entries()
	for i, entry := range before {
		if inDoubt(entry.Name) {
			resolved, err := resolve(clients, before[i:i+1])
			if err != nil {
				return nil, err
			}
			after[i] = resolved[0]
		}
	}
	if reflect.DeepEqual(before, after) {
		return in, nil
	}
	return edit(ctx, clients, in, func(lease *coordinationv1.Lease) {
		// An upgrade may have brought other entries.
		if spec := install.Read(lease).Spec; reflect.DeepEqual(spec.Entries(), before) {
			spec.SetEntries(after)
			lease.Annotations[stored.InstallKey] = stored.Rewrite(lease.Annotations[stored.InstallKey], spec)
		}
	})
}

// AddLikelyKinds stands in for the entries of an install that is gone: those of the environment, and the known kinds
// for which may reports true.
func AddLikelyKinds(s *install.Spec, clients *kube.Clients, may func(model.Kind) bool) error {
	kinds, _, err := configuredKinds(clients)
	if err != nil {
		return err
	}
	known, err := resolve(clients, scaling.KnownEntries())
	for _, entry := range known {
		if entry.Kind != "" && !slices.ContainsFunc(kinds, func(k stored.CustomKind) bool { return k.Name == entry.Name }) &&
			may(install.KindOf(entry)) {
			kinds = append(kinds, entry)
		}
	}
	s.SetEntries(kinds)
	return err
}
