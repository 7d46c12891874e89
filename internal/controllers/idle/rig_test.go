package idle

import (
	"cmp"
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/internal/process/logs"
)

// A rig is the real source of counters, with one kubelet that a test plays. Each round is ten seconds.
type rig struct {
	t        *testing.T
	counters counters
	answer   nodeReading
	now      time.Time
	pods     []*model.Pod
}

func newRig(t *testing.T, pods ...*model.Pod) *rig {
	r := &rig{t: t, now: second(0), pods: pods}
	r.counters = newCounters(logs.Discard{}, func(context.Context, string) (nodeReading, error) { return r.answer, nil })
	return r
}

func (r *rig) round(readings map[types.UID]reading, open sessions) {
	r.now = r.now.Add(readEvery)
	open.at = r.now
	r.answer = nodeReading{readings, &open}
	r.counters.count(r.t.Context(), r.pods, r.now)
}

// subject returns a Drowsy app of one pod, of which the DLX has seen no use.
func subject(pod *model.Pod) Subject {
	a := &app.App{Workload: &model.Workload{}, Settings: settings.Settings{IdleAfter: time.Minute, BusyBytes: 1024}}
	a.Workload.UID = pod.UID
	record := lifecycle.FromStored(stored.Record{Phase: stored.PhaseDrowsy, FullyRedirected: true, IdleSince: second(0)})
	return Subject{App: a, Pods: []*model.Pod{pod}, Seen: &lifecycle.Observation{Workload: a.Workload, Record: &record, Settings: a.Settings, Routes: []lifecycle.Route{{}}}}
}

// against returns the code of what holds back an app's sleep, "unknown" or "", and whether that counts as use.
func (r *rig) against(s Subject) (code keepawake.Code, use bool) {
	e := r.counters.Evidence(s, r.now)
	if code = cmp.Or(e.KeepAwake, e.Doubt).Code; code == "" && (e.Pending || !e.Counted) {
		code = "unknown"
	}
	return code, e.KeepAwake.Exists()
}

func probed(name string, readiness, liveness *corev1.Probe) *model.Pod {
	raw := &corev1.Pod{
		Spec:   corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{ReadinessProbe: readiness, LivenessProbe: liveness}}},
		Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "10.0.0.1"}}, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	raw.Name, raw.UID = name, types.UID(name)
	return model.ReadPod(raw)
}

func httpProbe(path string, period int32) *corev1.Probe {
	return &corev1.Probe{PeriodSeconds: period, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path}}}
}

func tcpProbe(period int32) *corev1.Probe {
	return &corev1.Probe{PeriodSeconds: period, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}}}
}
