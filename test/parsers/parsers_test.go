// Package parsers fuzzes what Torpor reads from objects that anyone may write. The parsers of text have their fuzz tests
// beside them.
package parsers

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/companion"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/room"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/fuzzing"
)

// addSamples seeds a fuzz test with each text and annotation in the samples of the stored formats.
func addSamples(f *testing.F) {
	paths, _ := filepath.Glob("../formats/testdata/*.json")
	if len(paths) == 0 {
		f.Fatal("there are no samples")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		var sample struct {
			Metadata   metav1.ObjectMeta
			Data       map[string]string
			BinaryData map[string][]byte
		}
		if err != nil {
			f.Fatal(err)
		}
		_ = json.Unmarshal(text, &sample) // Some are the bare format.
		f.Add(string(text))
		for _, texts := range []map[string]string{sample.Metadata.Annotations, sample.Data} {
			for _, inner := range texts {
				f.Add(inner)
			}
		}
		for _, inner := range sample.BinaryData {
			f.Add(string(inner))
		}
	}
}

func FuzzRecordCanBeFollowedAndWrittenAgain(f *testing.F) {
	addSamples(f)
	for _, rest := range []string{
		`"ledger":{"from":"2001-01-01T00:00:00Z","saving":{"cpu":1e308}}`, `"since":"2001-01-01T00:00:00+24:00"`,
		`"size":-1`, `"waived":"2001-01-01T00:00:00-24:00"`, `"failure":{"at":"2001-01-01T00:00:00Z","repeats":9000000000000000000}`,
	} {
		f.Add(`{"version":1,"phase":"Asleep",` + rest + `}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Cap(t, len(text))
		now, meta := time.Unix(2e9, 0), metav1.ObjectMeta{Annotations: map[string]string{stored.RecordKey: text}}
		meta.UID = stored.ReadRemains(meta).UID
		for size := range int32(2) {
			seen := lifecycle.Observation{Enrolled: true, Workload: &model.Workload{ObjectMeta: meta, Size: size}, Settings: settings.Read(meta, meta)}
			seen.Record, _ = lifecycle.ReadRecord(meta)
			var steps []lifecycle.Step
			if seen.Record != nil {
				seen.Install, seen.Workload.Template = seen.Record.Install, seen.Record.Release.Template
				steps = append(steps, lifecycle.WakeByTraffic(*seen.Record, size, "a caller", now))
			}
			for _, step := range append(steps, lifecycle.Next(seen, now)) {
				if step.Action == lifecycle.Save && (!json.Valid([]byte(step.Record.Stored().For(meta))) || step.Size != nil && *step.Size < 0) {
					t.Errorf("the next write is %s", step.Record)
				}
			}
		}
	})
}

func FuzzOtherStoredFormats(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Cap(t, len(text))
		meta := metav1.ObjectMeta{Annotations: map[string]string{}}
		for _, key := range []string{stored.RedirectKey, stored.SwitchedKey, stored.SuspendedKey, stored.ReportKey, stored.InstallKey, "torpor/helper"} {
			meta.Annotations[key] = text
		}
		service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: routing.DLXLabels(), Ports: []corev1.ServicePort{{Port: 80}}}}
		if original := routing.Original(service); len(original.Spec.Ports) != 1 || original.Spec.Ports[0].Port != 80 {
			t.Errorf("the Service's ports become %v", original.Spec.Ports)
		}
		_, _ = stored.ReadHelper(service)
		_, _ = stored.ReadSwitched(meta)
		_, _ = stored.ReadSuspension(meta)
		_, _ = stored.Unpack[stored.Books]([]byte(text), "the books")
		stored.ReadReport(&meta).Listens(porttable.FirstPort)
		stored.History(text).With(stored.Up, time.Unix(2e9, 0))
		spec, _ := stored.ReadInstallSpec(meta)
		install.Spec(spec).CustomKinds()
		data := map[string][]byte{"claims": []byte(text), "table": []byte(text)}
		both := corev1.ConfigMap{Data: map[string]string{"table": text}, BinaryData: data}
		table, _ := stored.ReadPortTable(both, both)
		for port := range porttable.From(table).Claims {
			if !porttable.InRange(port) {
				t.Errorf("the table has the port %d", port)
			}
		}
	})
}

func FuzzOtherProjectsObjects(f *testing.F) {
	const huge = `"1e-99999999"`
	f.Add(`{"spec":{"replicas":9000000000,"resources":{"requests":{"cpu":` + huge + `}}}}`)
	f.Add(`{"spec":{"replicas":1,"selector":{"matchLabels":{"a":"b"}},"template":{"spec":{"overhead":{"cpu":` + huge + `},"volumes":[{"emptyDir":{"sizeLimit":` + huge + `}}],
		"containers":[{"resources":{"limits":{"cpu":"1e99999999","memory":1e300}},"env":[{"valueFrom":{"resourceFieldRef":{"divisor":` + huge + `}}}]}]}}}}`)
	f.Add(`{"spec":{"scaleTargetRef":{"name":"a"},"minReplicaCount":0,"schedule":"0 0 * * * *","rules":[{"backendRefs":[{"name":"a"}]}]},"status":{"conditions":[{}]}}`)
	var spec install.Spec
	for _, entry := range append(scaling.KnownEntries(), stored.CustomKind{Name: "herds.example.com"}) {
		entry.Kind, entry.Version = "Custom", "v1"
		spec.Kinds = append(spec.Kinds, entry)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Cap(t, len(text))
		raw := &unstructured.Unstructured{}
		if raw.UnmarshalJSON([]byte(strings.Replace(text, "{", `{"kind":"Custom",`, 1))) != nil {
			return
		}
		for _, kind := range spec.CustomKinds() {
			wantSound(t, scaling.Read(kind, raw.DeepCopy()))
		}
		for _, kind := range append(companion.Kinds(), companion.HPAs()) {
			kind.Read(raw)
		}
		for _, kind := range addon.Kinds() {
			kind.Read(raw)
		}
	})
}

// The text stands wherever Torpor reads one of a pod or an Ingress: the API server lets nearly any through.
func FuzzTextsOfBuiltInObjects(f *testing.F) {
	for _, seed := range []string{
		"postgres:16-alpine@sha256:0", "/var/lib/data", "0/3 nodes are available: 2 Insufficient nvidia.com/gpu.", "--endpoint-slices=false",
		"add_header A b;\nproxy_set_header X-App-Target \"shop\";", strings.Repeat("a:/", 50000),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Cap(t, len(text))
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": text}, Annotations: map[string]string{"a": text}},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "a", Image: text, Args: []string{text}, Env: []corev1.EnvVar{{Name: text, Value: text}}, VolumeMounts: []corev1.VolumeMount{{MountPath: text}},
			}}},
			Status: corev1.PodStatus{
				Conditions:        []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: text}},
				ContainerStatuses: []corev1.ContainerStatus{{Name: "a", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: text}}}},
			},
		}
		if detail := model.ReadPod(pod).Finding.Detail; strings.ContainsAny(detail, "\n\x1b") {
			t.Errorf("the detail is %q", detail)
		}
		new(model.Workload).SetPods(nil, nil, corev1.PodTemplateSpec{Spec: pod.Spec})

		ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{routing.SnippetKey: text}}}
		route := routing.Route{Service: &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}, Ingresses: []*networkingv1.Ingress{ingress}}
		goal := routing.Goal{Routing: routing.Header, Workload: "uid", NameHeader: "X-App-Target", AppName: "shop", Ports: map[string]int32{"": 8090}}
		for _, goal.Position = range []routing.Position{routing.ProxyOnly, routing.PodsOnly} {
			for _, write := range route.Writes(goal) {
				if write.Ingress != nil {
					route.Ingresses = []*networkingv1.Ingress{write.Ingress.After}
				}
			}
		}
		if restored := route.Ingresses[0]; restored == ingress || restored.Annotations[routing.SnippetKey] != text {
			t.Errorf("after a redirect, the Ingress has %v", restored.Annotations)
		}
	})
}

func FuzzSince(f *testing.F) {
	for _, seed := range []string{"7d", "3mo", "2030-01-01", "99999999999999999999d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Cap(t, len(text))
		if since, err := status.ParseSince(text, time.Unix(2e9, 0)); err == nil && since.After(time.Unix(2e9, 0)) {
			t.Errorf("%q is in the future: %s", text, since)
		}
	})
}

func wantSound(t *testing.T, w *model.Workload) {
	t.Helper()
	if _, err := json.Marshal(w.Requests.Times(1e15)); err != nil || w.Size < 0 {
		t.Errorf("a %s has the size %d, and requests %v", w.Kind.Resource, w.Size, w.Requests)
	}
}

// The API server has parsed these, and its own time bounds their exponent.
func FuzzQuantitiesOfPods(f *testing.F) {
	f.Add(int64(1), int32(99999999))
	f.Add(int64(0), int32(99999999))
	f.Add(int64(250), int32(-3))
	f.Fuzz(func(t *testing.T, value int64, exponent int32) {
		fuzzing.Cap(t, 0)
		list := corev1.ResourceList{corev1.ResourceCPU: *resource.NewScaledQuantity(value, resource.Scale(max(exponent, -9)%1e9))}
		var d appsv1.Deployment
		d.Spec.Template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: list}}, {Resources: corev1.ResourceRequirements{Requests: list}}}
		if amount := model.ReadAmounts(list)[corev1.ResourceCPU]; amount < 0 {
			t.Errorf("the amount is %d", amount)
		}
		model.ReadPod(&corev1.Pod{Spec: *d.Spec.Template.Spec.DeepCopy()})
		wantSound(t, scaling.ReadObject(scaling.BuiltInKinds()[0], &d))
	})
}

func FuzzEventsOfRefusedPods(f *testing.F) {
	f.Add(`pods "a" is forbidden: exceeded quota: team, requested: requests.cpu=1e-99999999,pods=1e99999999,memory=1Gi, used: pods=1`)
	f.Fuzz(func(t *testing.T, message string) {
		fuzzing.Cap(t, len(message))
		for name, amount := range room.ReadRefusal(message) {
			if amount < 0 {
				t.Errorf("%s is %d", name, amount)
			}
		}
		if detail := diagnose.Refused(message).Detail; strings.ContainsAny(detail, "\n\x1b") {
			t.Errorf("the detail is %q", detail)
		}
	})
}
