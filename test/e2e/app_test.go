//go:build cluster

package e2e

import (
	stdcmp "cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// A manifest is the sample app before it is applied.
type manifest struct {
	metav1.ObjectMeta
	kind     string
	size     int32
	template corev1.PodTemplateSpec
	services []*corev1.Service
	// governor is the headless Service of a StatefulSet.
	governor string
	// spec, unless empty, is a merge patch of the workload's spec.
	spec string
	// custom is the kind, unless that is built in.
	custom []model.Kind
}

type option func(*manifest)

func size(n int32) option { return func(m *manifest) { m.size = n } }

func kind(name string) option { return func(m *manifest) { m.kind = name } }

func specPatch(patch string) option { return func(m *manifest) { m.spec = patch } }

func setting(key, value string) option {
	return func(m *manifest) { m.Annotations[model.Prefix+key] = value }
}

func pod(change func(*corev1.PodSpec)) option { return func(m *manifest) { change(&m.template.Spec) } }

func container(change func(*corev1.Container)) option {
	return pod(func(spec *corev1.PodSpec) { change(&spec.Containers[0]) })
}

func args(all ...string) option { return container(func(c *corev1.Container) { c.Args = all }) }

func shell(script string) option {
	return container(func(c *corev1.Container) { c.Image, c.Args = image("busybox"), []string{"-c", script} })
}

func notEnrolled(m *manifest) { delete(m.Labels, settings.EnabledKey) }

func noService(m *manifest) { m.services = nil }

// gated keeps each pod from being scheduled until ungate.
func gated(m *manifest) {
	m.template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test/gate"}}
}

// asleep enrols the app at zero, which spares the node a pod.
func asleep(m *manifest) { m.size = 0 }

// neverIdle keeps a woken app Awake. Any other turns Drowsy after a quiet minute, and another pod may need longer to start.
func neverIdle(m *manifest) { m.Annotations[settings.IdleAfterKey] = "never" }

func servicePort(name string, port int32, target intstr.IntOrString) corev1.ServicePort {
	return corev1.ServicePort{Name: name, Port: port, TargetPort: target}
}

func (m *manifest) service(suffix string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: m.Name + suffix},
		Spec: corev1.ServiceSpec{Selector: map[string]string{"app": m.Name}, Ports: ports},
	}
}

// everyPort adds the Service NAME-more, with the sample's other protocols.
func everyPort(m *manifest) {
	m.services = append(m.services, m.service("-more",
		servicePort("plain", 8080, intstr.FromInt32(8080)), servicePort("tls", 443, intstr.FromInt32(8443)), servicePort("rpc", 9090, intstr.FromInt32(9090)),
		servicePort("echo", 7000, intstr.FromInt32(7000)), servicePort("greeter", 7001, intstr.FromInt32(7001))))
}

func newManifest(options ...option) *manifest {
	name := unique("app")
	m := &manifest{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{settings.EnabledKey: "true", "app": name}, Annotations: map[string]string{}},
		kind:       scaling.Deployment, size: 1,
	}
	m.template.Labels = map[string]string{"app": name, "tier": "web"}
	m.template.Spec = corev1.PodSpec{
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(65532)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name: "sample", Image: image("sample"), Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromString("http")}},
				PeriodSeconds: 3, TimeoutSeconds: 10,
			},
		}},
	}
	m.services = []*corev1.Service{m.service("", servicePort("web", 80, intstr.FromString("http")))}
	for _, change := range options {
		change(m)
	}
	return m
}

func (m *manifest) workload() runtime.Object {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": m.Name}}
	kind := metav1.TypeMeta{APIVersion: "apps/v1", Kind: m.kind}
	switch m.kind {
	case "StatefulSet":
		spec := appsv1.StatefulSetSpec{Replicas: &m.size, Selector: selector, Template: m.template, ServiceName: m.governor}
		if m.governor != "" {
			spec.PodManagementPolicy = appsv1.ParallelPodManagement
		}
		return &appsv1.StatefulSet{TypeMeta: kind, ObjectMeta: m.ObjectMeta, Spec: spec}
	case "Job":
		kind.APIVersion, m.template.Spec.RestartPolicy = "batch/v1", corev1.RestartPolicyNever
		return &batchv1.Job{TypeMeta: kind, ObjectMeta: m.ObjectMeta, Spec: batchv1.JobSpec{Parallelism: &m.size, Template: m.template}}
	}
	return &appsv1.Deployment{TypeMeta: kind, ObjectMeta: m.ObjectMeta, Spec: appsv1.DeploymentSpec{Replicas: &m.size, Selector: selector, Template: m.template}}
}

func yaml(objects ...runtime.Object) string {
	var documents []string
	for _, one := range objects {
		documents = append(documents, stored.Encode(one))
	}
	return "---\n" + strings.Join(documents, "\n---\n") + "\n"
}

func (m *manifest) String() string {
	var objects []runtime.Object
	for _, service := range m.services {
		objects = append(objects, service)
	}
	// Both are JSON objects.
	workload, _ := jsonpatch.MergePatch([]byte(stored.Encode(m.workload())), []byte(`{"spec": `+stdcmp.Or(m.spec, "{}")+`}`))
	return yaml(append(objects, &runtime.Unknown{Raw: workload})...)
}

// A subject is a sample app on the cluster.
type subject struct {
	place
	*manifest
	// address is the cluster IP of its first Service.
	address string
}

func (p place) deploy(options ...option) *subject {
	p.t.Helper()
	m := newManifest(options...)
	if strings.HasPrefix(m.template.Spec.Containers[0].Image, "faulty.test/") {
		needsLocalCluster(p.t)
	}
	p.create(m.String())
	return p.adopt(m)
}

// adopt returns an app that has been applied. One that is enrolled at zero can be woken when adopt returns.
func (p place) adopt(m *manifest) *subject {
	p.t.Helper()
	s := &subject{place: p, manifest: m}
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.report(m.Name)
		}
	})
	if len(m.services) > 0 {
		if s.address = s.stored("").Spec.ClusterIP; strings.Contains(s.address, ":") {
			s.address = "[" + s.address + "]"
		}
		if m.size == 0 && m.Labels[settings.EnabledKey] != "" {
			s.awaitAsleep()
		}
	}
	return s
}

func (s *subject) stored(suffix string) *corev1.Service {
	s.t.Helper()
	service, err := clients.Typed.Core.Services(s.namespace).Get(s.t.Context(), s.Name+suffix, metav1.GetOptions{})
	check(s.t, err)
	return service
}

func (s *subject) current() *model.Workload {
	s.t.Helper()
	found, err := kube.FindWorkloads(s.t.Context(), clients, s.kind, s.namespace, s.Name, s.custom...)
	check(s.t, err)
	return found[0]
}

// A state is an app at one moment. Its record is empty if it has none. The record's times are by the node's clock, which
// differs from the test's, so compare them only with each other.
type state struct {
	stored.Record
	workload *model.Workload
	pods     []*model.Pod
}

func (s state) serving() int32 { return model.Count(s.pods, (*model.Pod).Serving) }

func (s *subject) watch(ctx context.Context, w *model.Workload, done func(state) bool) error {
	return kube.WatchUntil(ctx, clients, w, func(w *model.Workload, pods []*model.Pod) (bool, error) {
		now := state{workload: w, pods: pods}
		record, err := stored.ReadRecord(w.ObjectMeta)
		if record != nil {
			now.Record = *record
		}
		return done(now), err
	})
}

// await returns the first state for which holds.
func (s *subject) await(what string, holds func(state) bool) (last state) {
	s.t.Helper()
	ctx := patient(s.t)
	if err := s.watch(ctx, s.current(), func(now state) bool { last = now; return holds(now) }); err != nil {
		s.t.Fatalf("gave up waiting until %s %s: %v", s.Name, what, err)
	}
	dog.Progress(s.t.Name())
	return last
}

func (s *subject) state() state {
	s.t.Helper()
	return s.await("is read", func(state) bool { return true })
}

// awaitZero returns once the app sleeps, and has no pods.
func (s *subject) awaitZero() state {
	s.t.Helper()
	return s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep && !now.PodsRemain && len(now.pods) == 0 })
}

// awaitAsleep returns once the app has no pods, and a caller reaches the DLX.
func (s *subject) awaitAsleep() state {
	s.t.Helper()
	now := s.awaitZero()
	eventually(s.t, "the DLX answers for "+s.Name, func() bool { return peek(s.t.Context(), s.address).phase == stored.PhaseAsleep })
	return now
}

// awaitHandedBack returns once all of the app's pods are Ready, and its Services are its own.
func (s *subject) awaitHandedBack() state {
	s.t.Helper()
	return s.await("is handed back", func(now state) bool {
		return !now.Redirected && now.workload.Size > 0 && now.serving() == now.workload.Size
	})
}

// awaitDirect returns once the app is up, and a caller reaches a pod without the DLX.
func (s *subject) awaitDirect() state {
	s.t.Helper()
	now := s.awaitHandedBack()
	eventually(s.t, "a pod of "+s.Name+" answers", func() bool { return peek(s.t.Context(), s.address).direct() })
	return now
}

// awaitRedirected returns once the app is up, and its Services lead to the DLX alone.
func (s *subject) awaitRedirected() state {
	s.t.Helper()
	return s.await("is drowsy", func(now state) bool {
		return now.Phase == stored.PhaseDrowsy && now.FullyRedirected && now.serving() > 0
	})
}

// awaitDrowsy returns once callers pass the DLX as well.
func (s *subject) awaitDrowsy() state {
	s.t.Helper()
	now := s.awaitRedirected()
	eventually(s.t, "callers of "+s.Name+" pass the DLX", func() bool { return s.isDLX(peek(s.t.Context(), s.address).peer) })
	return now
}

// history records each change of the app's size, until the returned function returns them.
func (s *subject) history() func() []int32 {
	s.t.Helper()
	w := s.current()
	sizes := []int32{w.Size}
	ctx, stop := context.WithCancel(s.t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		_ = s.watch(ctx, w, func(now state) bool {
			sizes = slices.Compact(append(sizes, now.workload.Size))
			return false
		})
	})
	return func() []int32 {
		stop()
		watching.Wait()
		return slices.Compact(append(sizes, s.current().Size))
	}
}

func (s *subject) wantSizes(history func() []int32, want ...int32) {
	s.t.Helper()
	if got := history(); !slices.Equal(got, want) {
		s.t.Errorf("%s had the sizes %v, want %v", s.Name, got, want)
	}
}

func (s *subject) ungate() {
	s.t.Helper()
	now := s.await("has a pod", func(now state) bool { return model.Count(now.pods, (*model.Pod).Live) > 0 })
	for _, pod := range now.pods {
		_, err := clients.Typed.Core.Pods(s.namespace).Patch(s.t.Context(), pod.Name, types.MergePatchType, []byte(`{"spec":{"schedulingGates":null}}`), metav1.PatchOptions{})
		check(s.t, err)
	}
}

func (s *subject) annotate(key, value string) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, model.Prefix+key, value)
	_, err := clients.Dynamic.Resource(s.current().Kind.Resource).Namespace(s.namespace).Patch(s.t.Context(), s.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	check(s.t, err)
}

func (s *subject) awaitEvent(reason string, parts ...string) {
	s.t.Helper()
	eventually(s.t, s.Name+" has the Event "+reason+" with "+strings.Join(parts, ", "), func() bool {
		events, err := clients.Typed.Core.Events(s.namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason + ",involvedObject.name=" + s.Name})
		return err == nil && slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event.Message, part) })
		})
	})
}

// wantRestored waits until the Services are as the manifest has them, and Torpor owns no field.
func (s *subject) wantRestored() {
	s.t.Helper()
	for _, want := range s.services {
		var got *corev1.Service
		eventually(s.t, want.Name+" carries nothing of Torpor's", func() bool {
			got = s.stored(strings.TrimPrefix(want.Name, s.Name))
			own, err := clients.Typed.Slices.EndpointSlices(s.namespace).List(s.t.Context(),
				metav1.ListOptions{LabelSelector: routing.SliceSelector + ",kubernetes.io/service-name=" + want.Name})
			text, _ := json.Marshal(got)
			return err == nil && len(own.Items) == 0 && !strings.Contains(string(text), stored.RedirectKey) && !ownership.Owns(got.ManagedFields)
		})
		for i := range got.Spec.Ports {
			got.Spec.Ports[i].Protocol = ""
		}
		if diff := cmp.Diff(want.Spec.Ports, got.Spec.Ports); diff != "" || !maps.Equal(want.Spec.Selector, got.Spec.Selector) {
			s.t.Errorf("service/%s has the selector %v, want %v; ports:\n%s", want.Name, got.Spec.Selector, want.Spec.Selector, diff)
		}
	}
}
