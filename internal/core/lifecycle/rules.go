package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the rules that keep an app awake, whatever its traffic.

const (
	// bindPatience is how long a DLX port may take to be allocated and bound.
	bindPatience = 30 * time.Second
	// restoredBy is the cause of the wake of an app that is no longer enrolled.
	restoredBy = "opting out of Torpor"
)

func restoring() keepawake.Reason {
	return keepawake.Restoring.Because("it is no longer enrolled, and is being restored")
}

// keepAwake returns the first rule that keeps the app awake, if any does. manual means that a person asks for sleep,
// which overrules the last six, and the risks that can be accepted.
func (d *decision) keepAwake(manual bool) keepawake.Reason {
	var risks []string
	for _, found := range d.risks(manual) {
		risks = append(risks, found.String())
	}
	needsOwnPort := slices.ContainsFunc(d.Routes, func(r Route) bool { return r.Wanted && !r.Routing.Traits().SharedPort })
	var objector string
	for _, r := range d.Routes {
		objector = cmp.Or(objector, r.Objector)
	}
	held, heldBy := d.heldUntil()
	byCompanion := d.companionRule(manual)
	switch {
	case d.Stranded != "":
		return d.originalLost()
	case !d.Enrolled:
		return restoring()
	case d.Settings.Invalid != "":
		return keepawake.BadSetting.Because(d.Settings.Invalid)
	case d.Workload.Unsupported != "":
		return keepawake.Unsupported.Because(d.Workload.Unsupported)
	case len(risks) > 0:
		return keepawake.Risk.Because(strings.Join(risks, "; "))
	case d.Settings.DryRun:
		return keepawake.DryRun.Because("torpor/dry-run is set")
	case d.CannotRedirect != "":
		return keepawake.CannotRedirect.Because(d.CannotRedirect)
	case d.NoPort != "":
		return keepawake.NoPort.Because(d.NoPort)
	case d.hasRoutes() && !d.dlxReady():
		return keepawake.NoDLX.Because("no pod of Torpor's proxy is ready to hold its callers: check deployment/torpor-dlx in " + d.Install)
	case d.foreignDLX() && needsOwnPort:
		return keepawake.ForeignDLX.Because("the proxy (DLX) in " + d.Install +
			" is not Torpor's, and needs torpor/routing: header for each Service")
	case d.missedByForeignDLX() != "":
		return keepawake.ForeignDLX.Because(d.missedByForeignDLX())
	case d.misrouted():
		return keepawake.NewRouting.Because("its routing changes to " + d.Routing.Way + ", and its Services are handed back first")
	case d.unreachable() != "":
		return keepawake.Unreachable.Because(d.unreachable())
	case d.notListening() != "":
		return keepawake.DLXNotListening.Because(d.notListening())
	case byCompanion.Exists():
		return byCompanion
	case d.Workload.Unfinished:
		return keepawake.Unfinished.Because("its rollout is unfinished, and the older pods would not come back after a sleep: " +
			"finish the rollout, or undo it")
	case manual:
	case d.Unread != "":
		return keepawake.CannotRead.Because("it may have an autoscaler or a risk that Torpor does not see, since Torpor cannot " +
			d.Unread + "; fix that kind's CustomResourceDefinition, or delete it")
	case objector != "":
		return keepawake.Group.Because(objector)
	case d.incomplete() && d.serving() && d.passed(d.MembersSince, memberPatience):
		return keepawake.CannotRedirect.Because("not every pod behind its headless Service is ready, " +
			"and Torpor's proxy would make callers wait for it: fix that pod")
	case !held.IsZero():
		return keepawake.HeldAwake.Because("it is held awake until " + held.UTC().Format(time.RFC3339) + " by " + heldBy)
	case !d.passed(d.record.ScaleConflict.Until, 0):
		return backingOff(d.record.ScaleConflict)
	case d.awaitsDeadline():
		return keepawake.Starting.Because("its release has not rolled out, and at zero it would look as if it had: " +
			"it may sleep after the rollout's deadline")
	}
	return keepawake.Reason{}
}

// LastingRule returns what would keep an app up for good once it is enrolled and has a DLX, other than its risks.
func LastingRule(seen Observation, now time.Time) keepawake.Reason {
	seen.Risks, seen.Replicas, seen.Enrolled, seen.Settings.DryRun = nil, []Replica{{Ready: true}}, true, false
	if reason := newDecision(seen, now).keepAwake(true); reason.Exists() {
		return reason
	}
	if seen.Settings.IdleAfter == settings.Never && !seen.Settings.SleepsAfterHours() {
		return keepawake.Never.Because("torpor/idle-after is never: give it a duration")
	}
	return keepawake.Reason{}
}

func (d *decision) originalLost() keepawake.Reason {
	return keepawake.OriginalLost.Because("service/" + d.Stranded + " selects Torpor's proxy, and has lost the " + stored.RedirectKey +
		" that says what it selected before: replace it with its manifest")
}

// missedByForeignDLX says which Service another project's DLX would dial on a port that it lacks, or returns "".
func (d *decision) missedByForeignDLX() string {
	at := slices.IndexFunc(d.Routes, func(r Route) bool { return r.Wanted && r.Port != d.ForeignPort })
	if at < 0 || d.ForeignPort == 0 || !d.foreignDLX() {
		return ""
	}
	return fmt.Sprintf("the proxy (DLX) in %s dials every Service on port %d, and service/%s has %d: "+
		"change that port, or the proxy's TORPOR_TARGET_PORT",
		d.Install, d.ForeignPort, d.Routes[at].Service, d.Routes[at].Port)
}

// foreignMemory is how long v3io's DLX takes an app for ready after its wake has returned, with a margin.
const foreignMemory = time.Minute + 5*time.Second

// takenForReady reports whether another project's DLX would pass a caller on without asking for a wake. That wake
// returns with the hand-back, which starts the idle time.
func (d *decision) takenForReady() bool {
	r := d.record
	woken := r.LastWake.Exists() || r.Refusal.Reason.Code == keepawake.Woken
	return d.foreignDLX() && d.hasRoutes() && woken && (r.Redirected() || !d.passed(r.IdleSince, foreignMemory))
}

func (d *decision) notListening() string {
	if d.UnboundSince.IsZero() || !d.passed(d.UnboundSince, bindPatience) {
		return ""
	}
	return "Torpor's proxy does not listen on all of its ports: read the logs of deployment/torpor-dlx in " + d.Install
}

// faultAtZero returns what is wrong with the routing of an app that has no pods.
func (d *decision) faultAtZero() keepawake.Reason {
	unredirected := slices.ContainsFunc(d.Routes, func(r Route) bool { return r.Wanted && r.Position == routing.PodsOnly })
	switch {
	case d.Stranded != "":
		return d.originalLost()
	case d.record.Phase() != stored.PhaseAsleep:
	case d.NoPort != "":
		return keepawake.CannotWake.Because(d.NoPort)
	case d.CannotRedirect != "" && unredirected:
		return keepawake.CannotWake.Because(d.CannotRedirect)
	case d.notListening() != "":
		return keepawake.CannotWake.Because(cmp.Or(d.CannotRedirect, d.notListening()))
	case d.unconfirmed() != "":
		return keepawake.CannotWake.Because(d.unconfirmed())
	}
	return keepawake.CannotRedirect.Because(d.CannotRedirect)
}

// allowsDLX reports whether an app may stay behind the DLX for all that reason says, since it forbids only sleep.
func allowsDLX(reason keepawake.Reason) bool {
	return !reason.Exists() || slices.Contains([]keepawake.Code{
		keepawake.HeldAwake, keepawake.ScaleConflict, keepawake.Starting, keepawake.Unfinished,
		keepawake.Autoscaler, keepawake.Backup, keepawake.CannotPause, keepawake.CannotRead,
	}, reason.Code)
}

// risks returns the app's risks. For a manual sleep, it leaves out those that the person accepts.
func (d *decision) risks(manual bool) []risk.Risk {
	return slices.DeleteFunc(slices.Clone(d.Risks), func(found risk.Risk) bool {
		return manual && found.Acceptable && (found.Name != risk.LosesData || d.record.Request.LosesData)
	})
}
