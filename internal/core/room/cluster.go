package room

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
)

// A Cluster is all that is known of room at one moment.
type Cluster struct {
	// Nodes is empty if they may not be read.
	Nodes   []*Node
	Quotas  []*Quota
	Volumes Volumes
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
