// Package leases reads and writes the Leases that describe an install, and holds the elections for them.
package leases

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/stored"
)

// PinnedHome returns the namespace of the install that this process is a part of, or "" if it has to look for one.
// The chart sets it. It is not a flag because a plugin gets none.
func PinnedHome() string { return os.Getenv("TORPOR_NAMESPACE") }

// List returns the cluster's installs. An account that may not list them all gets those in the namespaces of near.
func List(ctx context.Context, clients *kube.Clients, near ...string) ([]*install.Install, error) {
	all, _, err := ListVisible(ctx, clients, near...)
	return all, err
}

// ListVisible is List, and reports whether the account could look everywhere.
func ListVisible(ctx context.Context, clients *kube.Clients, near ...string) (all []*install.Install, complete bool, err error) {
	var refusal error
	allowed := false
	for _, namespace := range append([]string{metav1.NamespaceAll}, near...) {
		list, err := clients.Typed.Coordination.Leases(namespace).List(ctx, metav1.ListOptions{LabelSelector: install.Selector})
		if apierrors.IsForbidden(err) {
			refusal = err
			continue
		} else if err != nil {
			return nil, false, fault.Wrap(err, "find Torpor's installs")
		}
		allowed = true
		for i := range list.Items {
			all = append(all, install.Read(&list.Items[i]))
		}
		if namespace == metav1.NamespaceAll {
			break
		}
	}
	if !allowed {
		return nil, false, fault.Wrap(refusal, "find Torpor's installs")
	}
	return all, refusal == nil, nil
}

// Ensure creates an install's Lease if there is none, and returns the install that is there.
func Ensure(ctx context.Context, clients *kube.Clients, in *install.Install) (*install.Install, error) {
	return edit(ctx, clients, in, func(*coordinationv1.Lease) {})
}

// Publish creates the install in home if there is none, and changes its spec.
func Publish(ctx context.Context, clients *kube.Clients, home, serves string, change func(*install.Spec)) (*install.Install, error) {
	kinds, given, err := configuredKinds(clients)
	if err != nil {
		return nil, err
	}
	return edit(ctx, clients, install.New(home, install.DefaultSpec(serves)), func(lease *coordinationv1.Lease) {
		spec := install.Read(lease).Spec
		spec.Serves = install.DefaultSpec(serves).Serves
		if given {
			spec.SetEntries(kinds)
		}
		change(&spec)
		lease.Annotations[stored.InstallKey] = stored.Rewrite(lease.Annotations[stored.InstallKey], spec)
	})
}

// Find returns the install that a process for one namespace, or for all, is a part of. It creates one if none serves it.
func Find(ctx context.Context, clients *kube.Clients, serves string) (*install.Install, error) {
	spec := install.DefaultSpec(serves)
	if home := PinnedHome(); home != "" {
		return Publish(ctx, clients, home, serves, func(*install.Spec) {})
	}
	home := cmp.Or(kube.PodNamespace(), spec.Scope(), metav1.NamespaceDefault)
	all, err := List(ctx, clients, home, cmp.Or(spec.Scope(), home))
	if err != nil {
		return nil, err
	}
	if in := install.Serving(all, spec.Serves, time.Now()); in != nil {
		return in, in.Unreadable
	}
	in, err := Ensure(ctx, clients, install.New(home, spec))
	if err == nil && !in.Covers(spec.Serves) {
		return nil, fmt.Errorf("%s is home to an install that serves %s, not %s: set TORPOR_NAMESPACE to another namespace",
			home, in.Serves, spec.Serves)
	}
	return in, err
}

// ReadServes reads the value of a --namespace flag. Empty means the pod's own namespace, or else the default one.
func ReadServes(flag string) (string, error) {
	serves := cmp.Or(flag, kube.PodNamespace(), metav1.NamespaceDefault)
	if serves != install.AllNamespaces && len(validation.IsDNS1123Label(serves)) > 0 {
		return "", fmt.Errorf("the namespace %q is not a valid name: give one such as dev, or * for all", serves)
	}
	return serves, nil
}

// RestoringLasts is how long TryRestoring holds.
const RestoringLasts = time.Minute

// SetRestoring has an install restore all of its apps, or enrol them again.
func SetRestoring(ctx context.Context, clients *kube.Clients, in *install.Install, restoring bool) error {
	_, err := edit(ctx, clients, in, func(lease *coordinationv1.Lease) {
		delete(lease.Annotations, install.LapseKey)
		delete(lease.Annotations, install.RestoringKey)
		if restoring {
			lease.Annotations[install.RestoringKey] = "true"
		}
	})
	return err
}

// TryRestoring has an install restore its apps for RestoringLasts. If whoever asks is killed, the install goes on working.
func TryRestoring(ctx context.Context, clients *kube.Clients, in *install.Install) error {
	_, err := edit(ctx, clients, in, func(lease *coordinationv1.Lease) {
		// It is compared with the Lease's own time, which may be by a clock that is ahead.
		from := slices.MaxFunc([]time.Time{time.Now(), install.Read(lease).Renewed}, time.Time.Compare)
		lease.Annotations[install.RestoringKey] = "true"
		lease.Annotations[install.LapseKey] = from.Add(RestoringLasts).UTC().Format(time.RFC3339)
	})
	return err
}

// edit changes an install's Lease. If that is missing or has no spec, it first gets the spec of in.
func edit(ctx context.Context, clients *kube.Clients, in *install.Install, change func(*coordinationv1.Lease)) (*install.Install, error) {
	home, spec := in.Namespace, stored.Rewrite(in.SpecText, in.Spec)
	leases := clients.Typed.Coordination.Leases(home)
	var lease *coordinationv1.Lease
	err := kube.Retry{}.Do(ctx, func(ctx context.Context) error {
		before, err := leases.Get(ctx, install.LeaseName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			before, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
				Name: install.LeaseName, OwnerReferences: Owners(ctx, clients, home),
				Labels: map[string]string{install.RoleKey: install.Role}, Annotations: map[string]string{stored.InstallKey: spec},
			}}, metav1.CreateOptions{})
		}
		if apierrors.IsAlreadyExists(err) {
			before, err = leases.Get(ctx, install.LeaseName, metav1.GetOptions{})
		}
		if err != nil {
			return err
		}
		if err := install.Read(before).Unreadable; err != nil {
			return err
		}
		lease = before.DeepCopy()
		metav1.SetMetaDataLabel(&lease.ObjectMeta, install.RoleKey, install.Role)
		if install.Read(lease).Serves == "" {
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, stored.InstallKey, spec)
		}
		change(lease)
		if lease.String() != before.String() {
			lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return nil, fault.Wrap(err, "keep the Lease "+home+"/"+install.LeaseName)
	}
	return install.Read(lease), nil
}

// Owners returns this process's service account, if it lives in home, as the owner of what the process creates there.
// An uninstall then leaves nothing behind.
func Owners(ctx context.Context, clients *kube.Clients, home string) []metav1.OwnerReference {
	review, err := clients.Typed.Authentication.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{},
		metav1.CreateOptions{})
	if err != nil {
		return nil
	}
	user := review.Status.UserInfo
	name, local := strings.CutPrefix(user.Username, "system:serviceaccount:"+home+":")
	if !local || user.UID == "" {
		return nil
	}
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: name, UID: types.UID(user.UID)}}
}
