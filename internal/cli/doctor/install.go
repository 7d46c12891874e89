package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
)

// staleLease is well over the time in which the Lease changes hands.
const staleLease = time.Minute

func (f *findings) checkLease(in *install.Install, now time.Time) {
	subject, restart := "install in "+in.Namespace, "kubectl rollout restart deployment -l app.kubernetes.io/name=torpor -n "+in.Namespace
	switch {
	case in.Unreadable != nil:
		f.add(Problem, subject, in.Unreadable.Error(), "use the CLI of the same release as the install")
	case now.Sub(in.Renewed) > staleLease:
		f.add(Problem, subject, "none of its pods has been its leader for "+settings.FormatDuration(now.Sub(in.Renewed)),
			"start its pods, or restore its apps with torpor release --all -n "+in.Namespace)
	case in.Restoring:
		f.add(Problem, subject, "it enrols nothing, since torpor release --all has run", restart)
	default:
		f.add(OK, subject, "it serves "+strings.Replace(in.Serves, install.AllNamespaces, "every namespace", 1), "")
	}
	for _, kind := range in.Entries() {
		if kind.Kind == "" {
			f.add(Warning, subject, "the cluster has no kind "+kind.Name, "install that kind, or take it out of the chart's kinds")
		}
	}
}

// PartsDown returns a finding for each part of the install in home that has no ready pod.
func PartsDown(ctx context.Context, clients *kube.Clients, home string) []Finding {
	var f findings
	f.checkParts(ctx, clients, home)
	return slices.DeleteFunc(f, func(one Finding) bool { return one.Level != Problem })
}

func (f *findings) checkParts(ctx context.Context, clients *kube.Clients, home string) {
	for _, part := range []struct {
		name, loss string
		wanted     int
	}{{"dlx", "no sleeping app can be reached", 2}, {"autoscaler", "no app sleeps by itself", 1}} {
		subject, selector := part.name+" in "+home, "app=scaler,component="+part.name
		list, err := clients.Typed.Core.Pods(home).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			f.add(Warning, subject, "not checked: "+err.Error(), "run this with an account that may list the pods there")
			continue
		}
		ready, cause := 0, ""
		for i := range list.Items {
			if pod := model.ReadPod(&list.Items[i]); pod.Serving() {
				ready++
			} else if pod.Finding.Detail != "" {
				cause = ": " + pod.Finding.Detail
			}
		}
		switch look := "kubectl describe pods -l " + selector + " -n " + home; {
		case ready == 0:
			f.add(Problem, subject, "no pod is ready, so "+part.loss+cause, "scale its Deployment up, or find the cause with "+look)
		case ready < part.wanted:
			f.add(Warning, subject, "one pod is ready, and while that is down "+part.loss+cause,
				"set the chart's dlx.replicas to 2, or see "+look)
		default:
			f.add(OK, subject, fmt.Sprintf("%d of %d pods are ready", ready, len(list.Items)), "")
		}
	}
}

// needs returns what each part must be allowed in order to sleep and wake an app.
func needs(in *install.Install) []authorizationv1.ResourceAttributes {
	var all []authorizationv1.ResourceAttributes
	add := func(namespace, group, resource, name string, verbs ...string) {
		for _, verb := range verbs {
			all = append(all, authorizationv1.ResourceAttributes{Namespace: namespace, Group: group, Resource: resource,
				Name: name, Verb: verb})
		}
	}
	for _, kind := range slices.Concat(scaling.BuiltInKinds(), in.CustomKinds(), []model.Kind{model.CronJobKind()}) {
		add(in.Scope(), kind.Resource.Group, kind.Resource.Resource, "", "watch", "patch")
	}
	add(in.Scope(), "", "pods", "", "watch")
	add(in.Scope(), "", "services", "", "watch", "patch")
	add(in.Scope(), "", "events", "", "create")
	add(in.Scope(), "discovery.k8s.io", "endpointslices", "", "watch", "create", "update", "delete")
	add(in.Scope(), "networking.k8s.io", "ingresses", "", "watch", "patch")
	add(in.Scope(), "networking.k8s.io", "networkpolicies", "", "watch")
	add(in.Scope(), "autoscaling", "horizontalpodautoscalers", "", "watch")
	add(in.Namespace, "", "services", "", "create", "update", "delete")
	add(in.Namespace, "coordination.k8s.io", "leases", install.LeaseName, "update")
	add(in.Namespace, "coordination.k8s.io", "leases", leases.RoomLeaseName, "update")
	return all
}

// checkAccounts asks the API server what the chart's accounts may do.
func (f *findings) checkAccounts(ctx context.Context, clients *kube.Clients, in *install.Install) {
	subject := "permissions in " + in.Namespace
	var failure error
	may := func(part string, need authorizationv1.ResourceAttributes) bool {
		review, err := clients.Typed.Authorization.SubjectAccessReviews().Create(ctx,
			&authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + in.Namespace + ":torpor-" + part, ResourceAttributes: &need,
				Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + in.Namespace},
			}}, metav1.CreateOptions{})
		failure = err
		return err == nil && review.Status.Allowed
	}
	counts := may("autoscaler", authorizationv1.ResourceAttributes{Resource: "nodes", Subresource: "stats", Verb: "get"})
	sessions := may("autoscaler", authorizationv1.ResourceAttributes{Resource: "nodes", Subresource: "metrics", Verb: "get"})
	nodes := may("autoscaler", authorizationv1.ResourceAttributes{Resource: "nodes", Verb: "watch"})
	quotas := may("autoscaler", authorizationv1.ResourceAttributes{Namespace: in.Scope(), Resource: "resourcequotas", Verb: "watch"})
	var lacking []string
	for _, part := range []string{"dlx", "autoscaler"} {
		for _, need := range needs(in) {
			if failure == nil && !may(part, need) {
				lacking = append(lacking, fmt.Sprintf("torpor-%s may not %s %s", part, need.Verb, need.Resource))
			}
		}
	}
	switch {
	case failure != nil:
		f.add(Warning, subject, "not checked: "+failure.Error(), "run this with an account that may create SubjectAccessReviews")
		return
	case len(lacking) > 0:
		f.add(Problem, subject, strings.Join(lacking, ", "), "put the chart's roles back with helm upgrade")
	default:
		f.add(OK, subject, "both accounts may do what they need", "")
	}
	if counts && !nodes || !quotas {
		f.add(Warning, subject, "the autoscaler may not watch nodes or quotas, so a warm app may not give way",
			"put the chart's roles back with helm upgrade")
	}
	if subject = "kubelet access in " + in.Namespace; counts && !sessions {
		f.add(Warning, subject, "the autoscaler may not read nodes/metrics, so it does not see kubectl exec and port-forward",
			"put the chart's roles back with helm upgrade")
	} else if counts {
		f.add(OK, subject, "the autoscaler may read nodes/stats; an app whose kubelet does not answer is listed below", "")
	} else {
		f.add(Warning, subject, "the autoscaler may not read nodes/stats, so it counts no traffic",
			"set the chart's clusterObjects to true, or give each app torpor/stay-in-path")
	}
}
