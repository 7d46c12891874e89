package room

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

const gpu = "nvidia.com/gpu"

// A rig is a cluster that a test puts together.
type rig struct {
	t       *testing.T
	now     time.Time
	cluster Cluster
	memory  Memory
	// workloads are in the order in which they were added.
	workloads []*workload
	claims    map[string]*Claim
	volumes   []*Volume
	classes   map[string]*Class
}

// A workload has one pod, or none.
type workload struct {
	Member
	rig *rig
	pod *corev1.Pod
	// gone means that its pod does not exist.
	gone bool
}

// newRig has a node for each count of GPUs, named a, b and so on. Each has 8 cores.
func newRig(t *testing.T, gpus ...int64) *rig {
	r := &rig{t: t, now: time.Unix(1e9, 0), claims: map[string]*Claim{}, classes: map[string]*Class{}}
	for i, count := range gpus {
		name := string(rune('a' + i))
		r.cluster.Nodes = append(r.cluster.Nodes, &Node{
			ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: "zone-" + name}},
			Allocatable: model.Amounts{gpu: count, corev1.ResourceCPU: 8000, corev1.ResourcePods: 110},
		})
	}
	r.cluster.NamespaceLabels = func(name string) labels.Labels { return labels.Set{corev1.LabelMetadataName: name} }
	r.cluster.Volumes = Volumes{
		Claim: func(_, name string) *Claim { return r.claims[name] },
		Class: func(name string) *Class { return r.classes[name] },
		Volume: func(name string) *Volume {
			if at := slices.IndexFunc(r.volumes, func(v *Volume) bool { return v.Name == name }); at >= 0 {
				return r.volumes[at]
			}
			return nil
		},
		Unclaimed: func(class string) []*Volume {
			return slices.DeleteFunc(slices.Clone(r.volumes), func(v *Volume) bool { return !v.Unclaimed || v.Class != class })
		},
	}
	return r
}

func read[T resourcev1.ResourceSlice | resourcev1.DeviceClass | resourcev1.ResourceClaim | resourcev1.ResourceClaimTemplate | corev1.PodSpec | corev1.Node | corev1.ResourceQuota | corev1.PersistentVolume | corev1.PersistentVolumeClaim](r *rig, text string, into *T) *T {
	r.t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		r.t.Fatal(err)
	}
	return into
}

func (r *rig) ago(span time.Duration) time.Time { return r.now.Add(-span) }

// add adds a Deployment that is not enrolled. Its pod is on a node, or the scheduler has found it none. name may be
// NAMESPACE/NAME.
func (r *rig) add(name, node string, gpus int) *workload {
	namespace, name, found := strings.Cut(name, "/")
	if !found {
		namespace, name = "dev", namespace
	}
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), Labels: map[string]string{"app": name}}
	w := &workload{rig: r, pod: &corev1.Pod{ObjectMeta: meta}}
	w.App = &app.App{Workload: &model.Workload{ObjectMeta: meta, Kind: model.Kind{Name: "Deployment"}, Size: 1}}
	w.pod.UID, w.pod.CreationTimestamp = w.pod.UID+"-pod", metav1.NewTime(r.ago(time.Duration(1000-len(r.workloads))*time.Millisecond))
	r.workloads = append(r.workloads, w)
	return w.with(fmt.Sprintf("containers: [{name: app, resources: {requests: {%s: %d}}}]", gpu, gpus)).on(node)
}

// with adds to its pod's spec.
func (w *workload) with(spec string) *workload {
	read(w.rig, spec, &w.pod.Spec)
	return w
}

func (w *workload) on(node string) *workload {
	w.pod.Spec.NodeName, w.gone = node, false
	w.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	if node == "" {
		w.refused("0/2 nodes are available: 2 Insufficient " + gpu + ". preemption: 0/2 nodes are available: 2 No preemption victims found for incoming pod.")
	}
	return w
}

func (w *workload) refused(message string) *workload {
	w.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message}}
	return w
}

func (w *workload) recorded(record stored.Record) *workload {
	w.Record = new(lifecycle.FromStored(record))
	return w
}

// busy enrols it, as an app that has been up for a time and is in use.
func (w *workload) busy(up time.Duration) *workload {
	w.Settings.IdleAfter, w.UnusedSince, w.Warm = time.Minute, w.rig.now, Warmth{}
	return w.recorded(stored.Record{Phase: stored.PhaseDrowsy, FullyRedirected: true, Since: w.rig.ago(up)})
}

func (w *workload) warm(idle time.Duration) *workload {
	w.busy(idle).Settings.KeepWarm = settings.Forever
	w.UnusedSince, w.Warm = w.rig.ago(idle), Warmth{LastUse: w.rig.ago(idle), IdleFor: time.Minute}
	return w
}

func (w *workload) woken(ago time.Duration) *workload {
	return w.recorded(stored.Record{Phase: stored.PhaseWaking, Since: w.rig.ago(ago), LastWake: stored.WakeCause{At: w.rig.ago(ago)}})
}

func (w *workload) turn(span time.Duration) *workload {
	w.Settings.Turn = span
	return w
}

func (w *workload) group(name string) *workload {
	w.Settings.Group = name
	return w
}

// toZero does what the controller does for an app that gives way or steps back. called is zero if nobody has woken it.
func (w *workload) toZero(called time.Time) {
	w.Workload.Size, w.gone = 0, true
	w.recorded(stored.Record{Phase: stored.PhaseAsleep, Since: w.rig.now, QueuedWake: stored.WakeCause{At: called}, Queue: stored.Queue{Behind: true, Noted: w.rig.now}})
}

func (r *rig) observe() Cluster {
	cluster, groups := r.cluster, map[string]int{}
	cluster.NextRequestID = "request"
	for _, w := range r.workloads {
		if w.Pods = nil; !w.gone {
			w.Pods = []*model.Pod{model.ReadPod(w.pod)}
		}
		size := w.Workload.Size
		w.Workload.SetPods(&size, nil, corev1.PodTemplateSpec{Spec: w.pod.Spec})
		key := cmp.Or(w.Settings.Group, w.Workload.Name)
		if _, known := groups[key]; !known {
			groups[key], cluster.Groups = len(cluster.Groups), append(cluster.Groups, Group{})
		}
		group := &cluster.Groups[groups[key]]
		if group.Members = append(group.Members, w.Member); w.PartOf == "" {
			cluster.Pods = append(cluster.Pods, w.Pods...)
		}
	}
	cluster.Groups = slices.DeleteFunc(cluster.Groups, func(g Group) bool {
		return !slices.ContainsFunc(g.Members, func(m Member) bool { return HasRoom(m.App) || Concerned(m.App, m.Pods, len(cluster.Quotas) > 0) })
	})
	return cluster
}

// decide makes the writes, and returns the requests for sleep among them.
func (r *rig) decide() string {
	var asked []string
	for _, write := range Decide(r.observe(), &r.memory, r.now) {
		switch before, after := write.App.Record.Request, write.Step.Record.Request; {
		case after.EndsTurn && !before.Exists():
			asked = append(asked, write.App.Workload.Name+"'s turn for "+after.For)
		case after.Exists() && !before.Exists():
			asked = append(asked, write.App.Workload.Name+" for "+after.For)
		case before.Exists() && !after.Exists():
			asked = append(asked, write.App.Workload.Name+" goes on")
		}
		write.App.Record = &write.Step.Record
	}
	return strings.ReplaceAll(strings.Join(asked, ", "), "deployment/", "")
}

func (r *rig) want(asked string) {
	r.t.Helper()
	if got := r.decide(); got != asked {
		r.t.Errorf("asked are %q, want %q", got, asked)
	}
}

// A scene is a cluster, and who is to give way in it.
type scene struct {
	name  string
	gpus  []int64
	build func(*rig)
	want  string
}

// play also checks that a second look asks nobody else.
func play(t *testing.T, scenes []scene) {
	t.Helper()
	for _, s := range scenes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, s.gpus...)
			s.build(r)
			r.want(s.want)
			r.want("")
		})
	}
}
