package idle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file tells from a pod's CPU and processes whether it is at work. An idle runtime uses some of both, so each is
// compared with what the same pod has at rest.

const (
	// A pod is at work from restFactor times its CPU at rest, plus restMargin cores.
	restFactor, restMargin = 3, 0.02
	// commandCPU is the seconds of CPU that are granted to each run of an exec probe. Some start a whole runtime.
	commandCPU = 1.0
	// A pod that a port-forward may lead to is at work from forwardFactor times its CPU before that, plus forwardMargin.
	forwardFactor, forwardMargin = 2.5, 0.0001
	// unclaimedPatience is how long a port-forward that leaves no trace keeps up the pods that it may lead to.
	unclaimedPatience = time.Hour
	// sustained is the number of readings in a row that make use. Fewer may be a garbage collection, or a probe.
	sustained = 3
	// restMemory is how long a higher level must last to become the pod's level at rest.
	restMemory = 30 * time.Minute
)

// A workReading is a pod's CPU and processes. Its times are by its node's clock.
type workReading struct {
	started, at time.Time
	// cpu is in nanoseconds.
	cpu uint64
	// processes is 0 if the kubelet does not count them, as that of Kubernetes 1.30 does not.
	processes  float64
	containers int
	// settled means that they were counted after the containers' first seconds.
	settled bool
}

// A level follows one measure of a pod.
type level struct {
	// recent has the last values, oldest first.
	recent []float64
	rest   float64
	// restSeen is when the pod was last at rest, or zero if that is not known.
	restSeen time.Time
}

func (l *level) note(value float64, mayBeRest bool, now time.Time) {
	l.recent = append(l.recent[max(len(l.recent)+1-sustained, 0):], value)
	if mayBeRest && (l.restSeen.IsZero() || value <= l.rest || now.Sub(l.restSeen) > restMemory) {
		l.rest, l.restSeen = value, now
	}
}

func (l *level) known() bool { return !l.restSeen.IsZero() }

// above reports whether the last value is above a limit, and whether that has been so for long enough to be use.
func (l *level) above(limit float64) (last, lasting bool) {
	n := len(l.recent)
	return n > 0 && l.recent[n-1] > limit, n == sustained && slices.Min(l.recent) > limit
}

// A suspicion is that a session of one kind leads to a pod.
type suspicion struct {
	// since is zero while none can.
	since time.Time
	// cpu and processes are what the pod had before that. Without processes, nothing is known.
	cpu, processes float64
	// readings counts those of the pod's CPU since.
	readings int
}

// work follows one pod.
type work struct {
	last           workReading
	cpu, processes level
	suspicions     [sessionKinds]suspicion
}

func (w *work) note(next workReading, ready bool, suspect [sessionKinds]bool, now time.Time) {
	fresh := !w.last.at.IsZero() && next.at.After(w.last.at) && next.cpu >= w.last.cpu
	if fresh {
		w.cpu.note(float64(next.cpu-w.last.cpu)/float64(next.at.Sub(w.last.at)), ready && w.last.settled, now)
	}
	if next.processes > 0 {
		// A pod that is still starting has yet to fork its workers.
		starting, _ := w.cpu.above(settings.DefaultBusyCPU)
		w.processes.note(next.processes, ready && next.settled && !starting, now)
	}
	w.last = next
	for kind := range sessionKinds {
		switch s := &w.suspicions[kind]; {
		case suspect[kind]:
			s.since = cmp.Or(s.since, now)
			if fresh {
				s.readings++
			}
		case ready && (kind == exec || w.cpu.known()):
			*s = suspicion{cpu: w.cpu.rest, processes: next.processes}
		default:
			*s = suspicion{}
		}
	}
}

// A workRule says what counts as work for one app.
type workRule struct {
	// ownCPU is the owner's limit, or 0.
	ownCPU float64
	// byCPU and byProcesses say whether a rise above the level at rest counts.
	byCPU, byProcesses bool
}

// evidence judges the pod. unclaimed means that its node has a port-forward of which no pod shows a trace.
func (w *work) evidence(pod *model.Pod, rule workRule, unclaimed bool, now time.Time) (e lifecycle.Evidence) {
	object := func(reason keepawake.Reason, last, lasting bool) {
		if lasting {
			e.KeepAwake = cmp.Or(e.KeepAwake, reason)
		} else if last {
			e.Doubt = cmp.Or(e.Doubt, reason)
		}
	}
	name := "pod " + pod.Name
	e = w.sessionEvidence(pod, unclaimed, now)
	probes := commandCPU * float64(pod.Background.CommandsPerSecond)
	last, lasting := w.cpu.above(cmp.Or(rule.ownCPU, defaultCPU(pod)+probes))
	object(keepawake.CPU.Because(name+" uses more CPU than its torpor/busy-cpu: raise that if the pod is only waiting"), last, lasting)
	if rule.byCPU && rule.ownCPU == 0 && w.cpu.known() {
		last, lasting = w.cpu.above(restFactor*w.cpu.rest + restMargin + probes)
		object(keepawake.CPU.Because(name+" uses much more CPU than it does at rest"), last, lasting)
	}
	if rule.byProcesses && w.processes.known() {
		last, lasting = w.processes.above(w.processes.rest)
		object(keepawake.Processes.Because(name+" runs more processes than it does at rest"), last, lasting)
	}
	return e
}

// sessionEvidence names each kind of session that holds the pod, since ending one of two would not let it sleep.
func (w *work) sessionEvidence(pod *model.Pod, unclaimed bool, now time.Time) (e lifecycle.Evidence) {
	var holding []string
	var used, doubted bool
	for kind, command := range [sessionKinds]string{exec: "a kubectl exec", forward: "a kubectl port-forward or attach"} {
		doubt, use := w.inSession(sessionKind(kind))
		if since := w.suspicions[kind].since; sessionKind(kind) == forward && unclaimed && !since.IsZero() &&
			now.Sub(since) < unclaimedPatience {
			doubt = true
		}
		if use || doubt {
			holding, used, doubted = append(holding, command), used || use, doubted || !use
		}
	}
	verb := " is"
	if len(holding) > 1 {
		verb = " are"
	}
	reason := keepawake.Session.Because(strings.Join(holding, " and ") + verb + " open on node " + pod.Node +
		", and may lead to pod " + pod.Name)
	if used {
		e.KeepAwake = reason
	}
	if doubted {
		e.Doubt = reason
	}
	return e
}

// defaultCPU is lower for a pod whose own limit would keep it under the default, however hard it worked.
func defaultCPU(pod *model.Pod) float64 {
	const throttled = 0.8
	if limit := float64(pod.Background.CPULimit); limit > 0 {
		return min(settings.DefaultBusyCPU, throttled*limit)
	}
	return settings.DefaultBusyCPU
}

// inSession says whether an open session of a kind may lead to the pod, and whether that counts as its use. A pod is
// cleared only by being as it was before the session.
func (w *work) inSession(kind sessionKind) (doubt, use bool) {
	s := w.suspicions[kind]
	switch {
	case s.since.IsZero():
		return false, false
	case kind == exec && w.last.processes > 0 && w.last.processes <= float64(w.last.containers):
	case s.processes == 0 || w.last.processes == 0:
		return true, true
	case kind == exec:
		doubt, use = w.processes.above(s.processes)
	case slices.Min(w.cpu.recent) < s.cpu/restFactor:
		return true, true // It was not at rest then.
	default:
		works, worked := w.cpu.above(forwardFactor*s.cpu + forwardMargin)
		forks, forked := w.processes.above(s.processes)
		doubt, use = works || forks, worked || forked
	}
	return doubt || s.readings < sustained, use
}

// mayHaveForward reports whether the pod is the likely end of a port-forward: it shows one, or cannot be cleared.
func (w *work) mayHaveForward() bool {
	_, use := w.inSession(forward)
	return use
}
