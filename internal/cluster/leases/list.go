// Package leases reads and writes the Leases that describe an install, and holds the elections for them.
package leases

import (
	"context"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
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
