package room

import (
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
)

// A Cluster is all that is known of room at one moment.
type Cluster struct {
	// Nodes is empty if they may not be read.
	Nodes   []*Node
	Quotas  []*Quota
	Volumes Volumes
	Devices Devices
	Pods    []*model.Pod
	// OneNamespace means that the nodes may have more pods than these.
	OneNamespace    bool
	NamespaceLabels func(namespace string) labels.Labels
	// Groups has each workload of which HasRoom or Concerned is true.
	Groups []Group
	// NextRequestID is random, and names the requests for sleep.
	NextRequestID string
}

// A Group is apps that sleep as one, or a workload on its own.
type Group struct {
	Members []Member
	// HasJob means that a Job of the group is at work.
	HasJob bool
}

// A Member is a workload. Its Record is nil unless it is one of the install's apps.
type Member struct {
	*app.App
	Pods []*model.Pod
	// Warm is the judge's last verdict on it, or zero.
	Warm Warmth
	// UnusedSince is the time from which the DLX has seen no use. That may be news to the judge.
	UnusedSince time.Time
	// Refused is what a pod of it has asked for, when a quota last refused one.
	Refused model.Amounts
}

// Warmth is the verdict that an app is idle, and stays up only for its torpor/keep-warm.
type Warmth struct {
	// LastUse is its last use of any kind. IdleFor goes into the request for sleep.
	LastUse time.Time
	IdleFor time.Duration
}

// HasRoom reports whether an app runs, or is at zero with pods whose room is about to be free.
func HasRoom(a *app.App) bool {
	return a.Record != nil && (a.Workload.Size > 0 || a.Record.Sleep().PodsRemain)
}

// Concerned reports whether a workload gives Decide something to do. quota says whether its namespace has one.
func Concerned(a *app.App, pods []*model.Pod, quota bool) bool {
	return a.Record != nil && (a.Record.Queue.Exists() || a.Record.Request.For != "") ||
		quota && a.Workload.MissingPods(pods) > 0 || slices.ContainsFunc(pods, Refused)
}

// Refused reports whether the scheduler has found no node for a pod.
func Refused(p *model.Pod) bool { return p.Unscheduled != nil && p.Unscheduled.Refused }

// A Node is what the scheduler looks at in one.
type Node struct {
	metav1.ObjectMeta
	// Taints are those that keep pods away. A cordon is among them.
	Taints      []corev1.Taint
	Allocatable model.Amounts
}

// ReadNode keeps the part of raw that Torpor needs.
func ReadNode(raw *corev1.Node) *Node {
	n := &Node{ObjectMeta: identity(raw), Allocatable: model.ReadAmounts(raw.Status.Allocatable)}
	n.Labels = raw.Labels
	n.Taints = slices.DeleteFunc(slices.Clone(raw.Spec.Taints),
		func(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule })
	if raw.Spec.Unschedulable {
		n.Taints = append(n.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return n
}

func identity(of metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: of.GetNamespace(), Name: of.GetName(), UID: of.GetUID(), ResourceVersion: of.GetResourceVersion()}
}

// chosenBy returns whether a node passes a selector and a required affinity. Either may be nil.
func chosenBy(selector map[string]string, required *corev1.NodeSelector) func(*Node) bool {
	affinity := nodeaffinity.NewRequiredNodeAffinity(selector,
		&corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}})
	return func(n *Node) bool {
		matches, _ := affinity.Match(&corev1.Node{ObjectMeta: n.ObjectMeta}) // A term that cannot be read matches nothing.
		return matches
	}
}

func (n *Node) toleratedBy(rules model.NodeRules) bool {
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), n.Taints, rules.Tolerations, nil, true)
	return !repelled
}
