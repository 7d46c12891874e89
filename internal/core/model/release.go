package model

import "time"

// This file has what Torpor knows of how a workload goes from one release to the next.

// A Takeover is what becomes of the pods of the last release while a new one starts.
type Takeover int

const (
	// Unknown is for a kind whose releases Torpor cannot follow.
	Unknown Takeover = iota
	// Recreate ends all old pods before it starts a new one.
	Recreate
	// ByReplicaSets keeps old pods, in a ReplicaSet of their own, until new ones are ready.
	ByReplicaSets
	// ByOrdinals replaces one pod at a time, the highest first, and none below its Partition.
	ByOrdinals
)

// A Deadline is how long a rollout may take by the workload's own account. Only a Deployment has one.
type Deadline struct {
	Span time.Duration
	// Running means that the workload's controller is counting it down, and Passed that it has given the rollout up.
	Running, Passed bool
}
