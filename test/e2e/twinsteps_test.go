//go:build cluster

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the shapes and the steps of the twin test.

const releaseLabel = "release"

// A strategy is a kind of workload with its way of rolling out.
type strategy struct {
	name, kind string
	// spec is the merge patch that gives a workload's spec the strategy.
	spec string
	// replacesPods means that no pod starts before the one that it replaces has ended.
	replacesPods bool
	// keepsOldPods means that a rollout counts as done while pods of an older release remain.
	keepsOldPods bool
}

func strategies() []strategy {
	const deployment, statefulSet = "Deployment", "StatefulSet"
	rolling := strategy{name: "rolling", kind: deployment, spec: `{}`}
	return []strategy{
		rolling, rolling, rolling,
		{name: "no surge", kind: deployment, spec: `{"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}`},
		{name: "Recreate", kind: deployment, spec: `{"strategy": {"type": "Recreate"}}`, replacesPods: true},
		{name: "Recreate", kind: deployment, spec: `{"strategy": {"type": "Recreate"}}`, replacesPods: true},
		{name: "ordered", kind: statefulSet, spec: `{}`, replacesPods: true},
		{name: "parallel", kind: statefulSet, spec: `{"podManagementPolicy": "Parallel"}`, replacesPods: true},
		{name: "partition", kind: statefulSet, spec: `{"updateStrategy": {"rollingUpdate": {"partition": 1}, "type": "RollingUpdate"}}`, replacesPods: true, keepsOldPods: true},
		{name: "OnDelete", kind: statefulSet, spec: `{"updateStrategy": {"type": "OnDelete"}}`, replacesPods: true, keepsOldPods: true},
	}
}

type volume string

const (
	noVolume volume = "no volume"
	claim    volume = "a claim"
	scratch  volume = "an emptyDir"
)

// A twinService is one that both twins have.
type twinService struct {
	suffix string
	port   int32
	onePod bool
	// addresses has its cluster IP for each twin.
	addresses map[*twin]string
}

// A pair is the two apps of a seed.
type pair struct {
	t      *testing.T
	random *rand.Rand
	client *actions.Client
	strategy
	volume          volume
	enrolled, plain *twin
	services        []*twinService

	// story tells the shape and the steps so far, and seen how both looked after the last.
	story string
	seen  outward
	// serial numbers the releases, the notes and the Services.
	serial  int
	history bool
	// records are some that the enrolled app has had.
	records []string
}

func release(name string, works bool) option {
	return func(m *manifest) {
		c := &m.template.Spec.Containers[0]
		m.template.Labels[releaseLabel], c.Image, c.Args = name, image("sample"), []string{"-stop", "1s", "-release", name}
		if c.ReadinessProbe.PeriodSeconds = 1; !works {
			c.Image = absentImage()
		}
	}
}

func mounted(path string, source corev1.VolumeSource) option {
	return pod(func(spec *corev1.PodSpec) {
		name := strings.ReplaceAll(strings.Trim(path, "/"), "/", "-")
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	})
}

func emptyDir(path string) option {
	return mounted(path, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
}

// onClaim mounts a persistent volume of the app's own at /data.
func (p place) onClaim(m *manifest) {
	p.create(fmt.Sprintf(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Mi},
 hostPath: {path: /var/volumes/%[1]s, type: DirectoryOrCreate}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteOnce], volumeName: %[1]s, resources: {requests: {storage: 1Mi}}}}`, m.Name))
	mounted("/data", corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: m.Name}})(m)
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func newPair(t *testing.T, random *rand.Rand) *pair {
	p := &pair{t: t, random: random, strategy: pick(random, strategies()...), volume: pick(random, noVolume, noVolume, claim, claim, claim, scratch)}
	home, count, inPath := pick(random, newNamespace, newNamespace, selectorPlace)(t), pick[int32](random, 1, 1, 2, 3), pick(random, false, true)
	options := []option{kind(p.kind), noService, neverIdle, setting("stay-in-path", fmt.Sprint(inPath)), release("first", true), emptyDir("/tmp"), specPatch(p.spec)}
	switch p.volume {
	case claim:
		options = append(options, home.onClaim)
	case scratch:
		options, count = append(options, emptyDir("/data")), 1 // Each pod would have a note of its own.
	case noVolume:
	}
	options = append(options, size(count))
	p.story = fmt.Sprintf("a %s (%s) of %d with %s, %s routing, in path: %t", p.kind, p.name, count, p.volume, home.routing, inPath)
	t.Cleanup(func() { t.Log(p.story) })
	var err error
	p.client, err = actions.New(clients)
	check(t, err)
	p.enrolled, p.plain = watchTwin(home.deploy(options...)), watchTwin(home.deploy(append(options, notEnrolled)...))
	for _, onePod := range []bool{false, true} {
		if add := p.addService(onePod); !onePod || p.kind == "StatefulSet" {
			add(p.enrolled)
			add(p.plain)
		}
	}
	p.seen = p.agree()
	p.enrolled.takePeak()
	p.plain.takePeak()
	return p
}

// addService returns the function that gives a twin one more Service.
func (p *pair) addService(onePod bool) func(*twin) {
	p.serial++
	added, ordinal := &twinService{fmt.Sprint("-", p.serial), 80, onePod, map[*twin]string{}}, p.random.IntN(2)
	return func(one *twin) {
		service := one.service(added.suffix, servicePort("web", added.port, intstr.FromString("http")))
		if onePod {
			service.Spec.Selector = map[string]string{appsv1.StatefulSetPodNameLabel: fmt.Sprint(one.Name, "-", ordinal)}
		}
		one.create(yaml(service))
		if added.addresses[one] = one.stored(added.suffix).Spec.ClusterIP; len(added.addresses) == 2 {
			p.services = append(p.services, added)
		}
	}
}

func (p *pair) url(one *twin, service int) string {
	return fmt.Sprint(p.services[service].addresses[one], ":", p.services[service].port, "/note")
}

func (p *pair) hasRolloutStatus() bool { return p.name != "OnDelete" }

// unstick deletes the broken pods that a StatefulSet waits for in vain, as its owner would have to.
func (p *pair) unstick() {
	for _, one := range []*twin{p.enrolled, p.plain} {
		now := one.now()
		for _, pod := range now.pods {
			outdated := pod.Labels.Get(appsv1.ControllerRevisionHashLabelKey) != now.workload.Revision
			meant := p.name == "OnDelete" || p.name == "partition" && pod.Name == one.Name+"-0"
			if p.kind == "StatefulSet" && !meant && now.workload.Observed && pod.Live() && pod.Finding.Final && outdated {
				options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
				_ = clients.Typed.Core.Pods(one.namespace).Delete(p.t.Context(), pod.Name, options) // It may be gone.
			}
		}
	}
}

// A step is what is done to both twins.
type step struct {
	name string
	do   func(*twin)
	// releases means that it changes the pod template, and movesServices that callers may be refused for a moment.
	releases, movesServices bool
	// needsPods means that it is meant to differ for an app at zero.
	needsPods      bool
	replacesRecord bool
}

func (s *subject) change(patch string) {
	s.t.Helper()
	_, err := s.resource("apps/v1", s.kind).Patch(s.t.Context(), s.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "owner"})
	check(s.t, err)
}

// release gives the app a new pod template. more is the rest of a patch of its spec.
func (s *subject) release(name string, works bool, more string) {
	s.t.Helper()
	release(name, works)(s.manifest)
	s.change(fmt.Sprintf(`{"spec": {"template": %s%s}}`, stored.Encode(s.template), more))
}

func (p *pair) pickStep() step {
	p.serial++
	w, name := p.plain.now().workload, fmt.Sprint("v", p.serial)
	p.records = append(p.records, p.enrolled.now().workload.Annotations[stored.RecordKey])
	rollout := func(verb string) func(*twin) {
		return func(one *twin) { one.kubectl("rollout", verb, one.kind+"/"+one.Name) }
	}
	// A manifest may have the size too.
	withSize := pick(p.random, "", "", fmt.Sprintf(`, "replicas": %d`, w.Size))
	good := step{name: "a good release" + withSize, releases: true, do: func(one *twin) { one.release(name, true, withSize) }}
	broken := step{name: "a broken release" + withSize, releases: true, do: func(one *twin) { one.release(name, false, withSize) }}
	to, copied := pick[int32](p.random, 0, 1, 2, 3), pick(p.random, p.records...)
	if p.volume == scratch {
		to = min(to, 1)
	}
	steps := []step{good, good, broken, broken, broken,
		{name: fmt.Sprint("a scale to ", to), needsPods: to == 0, do: func(one *twin) { one.change(fmt.Sprintf(`{"spec": {"replicas": %d}}`, to)) }},
		{name: "a new Service", movesServices: true, do: p.addService(p.kind == "StatefulSet" && pick(p.random, false, true))},
		{name: "a new port", movesServices: true, do: p.movePort},
		{name: "an old record", do: func(one *twin) {
			if one == p.enrolled {
				one.change(fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, stored.RecordKey, copied))
			}
		}},
	}
	if p.volume != noVolume && p.seen.releases != "" {
		write := step{name: "a write", do: func(one *twin) { p.write(one, name) }}
		steps = append(steps, write, write)
	}
	if p.kind == "Deployment" {
		toggle := step{name: fmt.Sprint("paused: ", !w.Paused), do: func(one *twin) { one.change(fmt.Sprintf(`{"spec": {"paused": %t}}`, !w.Paused)) }}
		steps = append(steps, toggle, toggle)
	}
	if !w.Paused {
		steps = append(steps, step{name: "a restart", releases: true, do: rollout("restart")})
	}
	if !w.Paused && p.history {
		undo := step{name: "an undo", releases: true, replacesRecord: p.kind == "Deployment", do: rollout("undo")}
		steps = append(steps, undo, undo, undo)
	}
	chosen := pick(p.random, steps...)
	p.history = p.history || chosen.releases && !w.Paused
	// With OnDelete, any new pod has the new release.
	chosen.needsPods = chosen.needsPods || chosen.releases && p.name == "OnDelete"
	return chosen
}

func (p *pair) movePort(one *twin) {
	moved := p.services[0]
	patch := fmt.Sprintf(`{"spec": {"ports": [{"name": "web", "port": %d, "targetPort": 8080}]}}`, 80+p.serial)
	check(p.t, one.patch(p.t.Context(), "v1", "Service", one.Name+moved.suffix, patch))
	moved.port = int32(80 + p.serial) //nolint:gosec // A few steps.
}

func (p *pair) write(one *twin, note string) {
	a := oneShot().do(p.t.Context(), http.MethodPost, p.url(one, 0), []byte(note))
	if a.status != http.StatusOK {
		p.t.Fatalf("after %s, a write to %s got %d: %v", p.story, one.Name, a.status, a.err)
	}
}
