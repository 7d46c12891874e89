package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// DryRunLimit says what an estimate cannot know.
const DryRunLimit = "a dry run misses traffic of a few requests a minute, and any below a torpor/busy-bytes that you have set"

// An outlook says what happens to an app next, with a reason if that is to stay up.
type outlook struct {
	text   string
	reason keepawake.Reason
}

func staysUp(reason keepawake.Reason) outlook { return outlook{"stays up: " + reason.Message, reason} }

// forecast returns an app's outlook. idleSince is zero while it is in use.
func forecast(a *app.App, around surroundings, idleSince, now time.Time) outlook {
	r, group, invalid := a.Record, around.Group, keepawake.BadSetting.Because(a.Settings.Invalid)
	switch {
	case a.Unreadable != nil:
		return outlook{text: a.Unreadable.Error()}
	case around.refusal.Exists() && a.Workload.Size == 0:
		return outlook{"cannot wake on a connection: " + around.refusal.Message, around.refusal}
	case around.refusal.Exists():
		return staysUp(around.refusal)
	case r == nil && invalid.Exists():
		return staysUp(invalid)
	case r == nil:
		return outlook{text: "no Torpor manages it yet: check that one runs, and serves this namespace"}
	}
	if !r.Runs() && (r.Rule.Code == keepawake.CannotWake || r.Rule.Code == keepawake.OriginalLost) {
		return outlook{"cannot wake on a connection: " + r.Rule.Message, r.Rule}
	}
	if r.Overdue != "" {
		return outlook{"overdue: " + r.Overdue, keepawake.Overdue.Because(r.Overdue)}
	}
	if queue := placeQueue(a, around.pool); queue.Place > 0 {
		return outlook{text: queue.Describe()}
	}
	if waitsForRoom(r) {
		return outlook{text: r.Queue.Describe()}
	}
	switch r.State().(type) {
	case lifecycle.Paused:
		return outlook{text: whilePaused(a, now)}
	case lifecycle.Stopped:
		return outlook{text: "stays at zero until someone scales or wakes it"}
	case lifecycle.WakeQueued:
		if r.Lingers {
			return outlook{text: "starts once its last pod has ended"}
		}
		if r.Seat.Shared && len(group.Apps) == 0 {
			return outlook{text: "has a place, and is about to start"}
		}
		return outlook{text: "starts once the apps of its group with a lower torpor/order are ready"}
	case lifecycle.Asleep, lifecycle.Restarting:
		return outlook{text: wakesOn(a, around, now)}
	case lifecycle.StartFailed, lifecycle.ClosingFailed:
		if r.Rule.Code == keepawake.Starting {
			return outlook{"its start failed: " + r.LastFailure.Detail + "; " + r.Rule.Message, r.Rule}
		}
		return outlook{text: "its start failed, and the next caller tries again: " + r.LastFailure.Detail}
	case lifecycle.Waking, lifecycle.SteppingBack:
		return outlook{text: "callers are held until a pod is ready"}
	}
	weightier := weightierInGroup(a, group)
	switch byGroup := cmp.Or(weightier, keptUpByGroup(a, group)); {
	case invalid.Exists():
		return staysUp(invalid)
	case r.Awaits != "":
		return staysUp(keepawake.Unproven.Because(r.Awaits))
	case r.Request.EndsTurn:
		return outlook{text: "its turn is over: it holds new callers, finishes its open work, and gives way to " + r.Request.For}
	case r.Request.For != "":
		return outlook{text: "gives way to " + r.Request.For + ", unless it is used first"}
	case r.SleepAwaits() != "":
		return outlook{text: "goes to zero, unless it is used first; it waits for " + r.SleepAwaits()}
	case r.Request.Exists():
		return outlook{text: "goes to zero, unless it is used first"}
	case a.Settings.DryRun && !r.DryRun.From.IsZero():
		return staysUp(keepawake.DryRun.Because("torpor/dry-run is set. Without it, the app would have been asleep for up to " +
			settings.FormatDuration(now.Sub(r.DryRun.From)) + " by now (" + DryRunLimit + ")"))
	case r.KeptAwake().Exists() && weightier == "":
		return staysUp(r.KeptAwake())
	case byGroup != "":
		return outlook{"stays up with its group: " + byGroup, keepawake.Group.Because(byGroup)}
	case r.Starting():
		return outlook{"stays up until its rollout has ended", keepawake.Starting.Because("its rollout has not ended")}
	}
	return whenIdle(a, group, idleSince, now)
}

// waitsForRoom reports whether the app has been woken, and lacks room rather than the start of a lower order.
func waitsForRoom(r *lifecycle.Record) bool {
	return r.Queue.Behind && r.QueuedWake().Exists() || r.Queue.For != "" && r.Runs() && !r.Request.Exists()
}

// keepWarm returns the longest in the app's group.
func keepWarm(a *app.App, group app.Group) time.Duration {
	longest := a.Settings.KeepWarm
	for _, member := range group.Apps {
		longest = max(longest, member.Settings.KeepWarm)
	}
	return longest
}

// isWarm goes by the DLX's reports too, since the record lags them.
func isWarm(a *app.App, idleSince time.Time) bool {
	return a.Record != nil && a.Record.Warm() && !idleSince.IsZero() && !idleSince.After(a.Record.WarmSince)
}

// whenIdle returns the outlook of a running app that nothing but its own use keeps up.
func whenIdle(a *app.App, group app.Group, idleSince, now time.Time) outlook {
	warmFor := keepWarm(a, group)
	s, drowsy, verb := a.Settings, a.Record.Phase() == stored.PhaseDrowsy, "sleeps"
	switch {
	case s.LightSleep.Exists() && s.KeepWarm > 0 && len(group.Apps) == 0:
		verb = "pauses"
	case warmFor > 0:
		verb = "turns warm"
	}
	switch warm := isWarm(a, idleSince); {
	case warm && warmFor == settings.Forever:
		return staysUp(keepawake.Warm.Because("it is warm until its room is needed"))
	case warm:
		left := settings.FormatDuration(max(idleSince.Add(max(s.IdleAfter, 0)).Add(warmFor).Sub(now), time.Second))
		return staysUp(keepawake.Warm.Because("it is warm for " + left + " more, or until its room is needed"))
	case len(s.Metrics) > 0:
		var limits []string
		for _, metric := range s.Metrics {
			limits = append(limits, fmt.Sprintf("%s is at most %dm", metric.CustomName(), metric.Threshold))
		}
		return outlook{text: "sleeps once " + strings.Join(limits, " and ")}
	case s.SleepsAfterHours():
		return outlook{text: verb + " when the hours of its torpor/awake next end"}
	case s.IdleAfter == settings.Never:
		return staysUp(keepawake.Never.Because("torpor/idle-after is never"))
	case drowsy && idleSince.IsZero():
		return staysUp(keepawake.InUse.Because(whoUses(a, group)))
	case drowsy && now.Sub(idleSince) > s.IdleAfter:
		return outlook{text: verb + " once the autoscaler has found it idle too, unless it is used"}
	case drowsy:
		return outlook{text: verb + " in " + settings.FormatDuration(max(idleSince.Add(s.IdleAfter).Sub(now), time.Second)) +
			", unless it is used"}
	}
	return outlook{text: verb + " after " + settings.FormatDuration(s.IdleAfter) + " without use"}
}

// whoUses names a caller that a running app, or else its group, has had since it became Drowsy.
func whoUses(a *app.App, group app.Group) string {
	visited := func(one *app.App) bool {
		return one.Record != nil && one.Record.LastVisit.By != "" && !one.Record.LastVisit.At.Before(one.Record.Since)
	}
	switch i := slices.IndexFunc(group.Apps, visited); {
	case visited(a):
		return "it is in use, by " + a.Record.LastVisit.By
	case i >= 0:
		return "it sleeps with " + group.Apps[i].Workload.String() + ", which is in use, by " + group.Apps[i].Record.LastVisit.By
	}
	return "it is in use"
}

// wakesOn says what would wake a sleeping app.
func wakesOn(a *app.App, around surroundings, now time.Time) string {
	text, detached := fmt.Sprintf("wakes to %d ", a.Record.WakeTo), a.Record.Sleep().DetachedFromGroup
	switch grouped := a.Settings.Group != "" && !detached; {
	case around.lacksService && (grouped || len(around.Apps) > 0 && !detached):
		text += "with its group"
	case around.lacksService:
		text += "on torpor wake"
	case grouped:
		text += "on a connection to its group"
	default:
		text += "on a connection"
	}
	if a.Settings.Query != "" && a.Record.QueryFault == "" {
		text += ", or once its torpor/query is above 0"
	}
	byAutoscaler := a.Record.Sleep().ByAutoscaler
	if byAutoscaler {
		text += ", or when its autoscaler starts it"
	}
	if next := a.Settings.Awake.At(now).Next; !next.IsZero() && (!detached || byAutoscaler) {
		text += ", or at " + next.UTC().Format(time.RFC3339)
	}
	if a.Record.Sleep().PodsRemain {
		text += "; its pods are still stopping"
	}
	if a.Record.LastFailure.Exists() {
		text += "; its last start failed: " + a.Record.LastFailure.Detail
	}
	if gave := a.Record.GaveWay; gave.At.Equal(a.Record.Since) {
		text += "; it gave way " + gave.Describe()
	}
	if a.Record.QueryFault != "" {
		text += "; its query wakes nothing: " + a.Record.QueryFault
	}
	if a.Settings.Invalid != "" {
		text += "; " + a.Settings.Invalid
	}
	if a.Record.Rule.Exists() {
		text += "; " + a.Record.Rule.Message
	}
	return text
}

// keptUpByGroup says what in an app's group keeps it up, or returns "".
func keptUpByGroup(own *app.App, g app.Group) string {
	if len(g.Jobs) > 0 {
		return g.Jobs[0].String() + " is running"
	}
	for _, a := range g.Apps {
		switch r, name := a.Record, a.Workload.String(); {
		case a.Workload.UID == own.Workload.UID || r == nil || a.Workload.Size == 0:
		case a.Settings.IdleAfter == settings.Never && own.Settings.IdleAfter != settings.Never:
			return name + ": its torpor/idle-after is never"
		case r.Evidence.Exists():
			return name + ": " + r.Evidence.Message
		case waitsForRoom(r):
			return name + " " + r.Queue.Describe()
		case r.Starting():
			return name + " is still starting"
		}
	}
	return ""
}

// weightierInGroup names what keeps another member up, if that is more useful to know than the app's own reason.
func weightierInGroup(own *app.App, g app.Group) (text string) {
	most := weight(own.Record)
	for _, a := range g.Apps {
		if a.Record != nil && a.Workload.Size > 0 && a.Workload.UID != own.Workload.UID && weight(a.Record) > most {
			most, text = weight(a.Record), a.Workload.String()+": "+a.Record.KeptAwake().Message
		}
	}
	return text
}

// weight ranks what keeps an app up. A rule lasts, while evidence passes by itself. Traffic that nothing explains says least, as
// it may be the work of another member.
func weight(r *lifecycle.Record) int {
	switch {
	case r.Rule.Exists():
		return 2
	case r.Evidence.Exists() && r.Evidence.Code != keepawake.Traffic:
		return 1
	}
	return 0
}
