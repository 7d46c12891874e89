//go:build cluster

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

const cnpgAPI, cnpgStrategyKey = "postgresql.cnpg.io/v1", "cnpg.io/updateStrategy"

func sizeAt(path string) func(*unstructured.Unstructured) int32 {
	return func(object *unstructured.Unstructured) int32 { return number(object, path) }
}

// electFirst gives the first pod a role once that is ready, and returns its address.
func electFirst(ctx context.Context, p place, pods []corev1.Pod, key, role string) (ip string) {
	if len(pods) == 0 || !model.ReadPod(&pods[0]).Serving() {
		return ""
	}
	if pods[0].Labels[key] != role {
		_ = p.patch(ctx, "v1", "Pod", pods[0].Name, fmt.Sprintf(`{"metadata": {"labels": {%q: %q}}}`, key, role))
	}
	return pods[0].Status.PodIP
}

func cloudNativePG() operator {
	return operator{
		apiVersion: cnpgAPI, kind: "Cluster", spec: "instances: 1", podLabels: "cnpg.io/cluster=NAME,cnpg.io/podRole=instance", restoresAtOnce: true,
		subresources: "scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.instances}",
		size: func(cluster *unstructured.Unstructured) int32 {
			if cluster.GetAnnotations()["cnpg.io/hibernation"] == "on" {
				return 0
			}
			return max(number(cluster, ".spec.instances"), 1)
		},
		services: []operatedService{
			{name: "NAME-rw", selector: "cnpg.io/cluster=NAME,cnpg.io/instanceRole=primary"},
			{name: "NAME-ro", selector: "cnpg.io/cluster=NAME,cnpg.io/instanceRole=replica"},
			{name: "NAME-r", selector: "cnpg.io/cluster=NAME,cnpg.io/podRole=instance", replaced: true},
		},
		elect: func(ctx context.Context, p place, _ string, pods []corev1.Pod) {
			electFirst(ctx, p, pods, "cnpg.io/instanceRole", "primary")
		},
	}
}

func zalando() operator {
	const own = "application=spilo,cluster-name=NAME"
	listed := "unknown"
	return operator{
		apiVersion: "acid.zalan.do/v1", kind: "postgresql", subresources: "status: {}",
		spec: "numberOfInstances: 1", size: sizeAt(".spec.numberOfInstances"), podLabels: own, workload: "StatefulSet",
		services: []operatedService{{name: "NAME", labels: own + ",spilo-role=master"}, {name: "NAME-repl", selector: own + ",spilo-role=replica"}},
		// Patroni writes the master's Endpoints.
		elect: func(ctx context.Context, p place, name string, pods []corev1.Pod) {
			ip, subsets := electFirst(ctx, p, pods, "spilo-role", "master"), "[]"
			if ip != "" {
				subsets = "[{addresses: [{ip: " + ip + "}], ports: [{name: sql, port: 5432}]}]"
			}
			if manifest := "{apiVersion: v1, kind: Endpoints, metadata: {name: " + name + "}, subsets: " + subsets + "}"; ip != listed {
				if _, err := execute(ctx, manifest, "kubectl", "-n", p.namespace, "apply", "-f", "-"); err == nil {
					listed = ip
				}
			}
		},
	}
}

// monitoring is Prometheus's operator, for one of its kinds. The scale subresource is as it is for a Prometheus.
func monitoring(kind, identity string) operator {
	program := strings.ToLower(kind)
	selector := "app.kubernetes.io/name=" + program
	return operator{
		apiVersion: "monitoring.coreos.com/v1", kind: kind, spec: "replicas: 2, shards: 1", size: sizeAt(".spec.replicas"),
		subresources: "scale: {specReplicasPath: .spec.shards, statusReplicasPath: .status.shards}",
		podLabels:    selector + "," + identity, workload: "StatefulSet", prefix: program + "-",
		services: []operatedService{{name: "NAME", selector: selector + "," + identity}, {name: program + "-operated", selector: selector, headless: true}},
	}
}

// zalando2 is version 2 of that operator. Its master Service has a selector. It acts on each new spec once, and only if it
// can first write the status at that very version.
func zalando2() operator {
	o := zalando()
	o.services[0].selector = o.services[0].labels
	o.elect = func(ctx context.Context, p place, _ string, pods []corev1.Pod) {
		electFirst(ctx, p, pods, "spilo-role", "master")
	}
	var generation int64
	var taken bool
	o.takesUp = func(ctx context.Context, p place, object *unstructured.Unstructured) bool {
		if object.GetGeneration() != generation {
			time.Sleep(300 * time.Millisecond) // Its queue.
			status := fmt.Sprintf(`{"metadata": {"resourceVersion": %q}, "status": {"generation": %d}}`, object.GetResourceVersion(), object.GetGeneration())
			taken = generation == 0 || p.patch(ctx, o.apiVersion, o.kind, object.GetName(), status, "status") == nil
			generation = object.GetGeneration()
		}
		return taken
	}
	return o
}

// cacheOperator is known to Torpor only by its entry in sharedKinds.
func cacheOperator() operator {
	return operator{
		apiVersion: "test.example/v1", kind: "Cache", spec: "power: {state: 'on', volts: 5}", podLabels: "test.example/cache=NAME", workload: "StatefulSet",
		size: func(cache *unstructured.Unstructured) int32 {
			return map[model.Scalar]int32{`"on"`: 1}[model.Switch{Path: ".spec.power.state"}.Read(cache)]
		},
		services: []operatedService{{name: "NAME", selector: "test.example/cache=NAME,tier=web"}},
	}
}

// ask wants an answer from PostgreSQL at the first try.
func (s *subject) ask() {
	s.t.Helper()
	out, err := execute(s.t.Context(), "select 6 * 7;", root+"hack/tools.sh", psql(s.address)...)
	check(s.t, err)
	wantText(s.t, out, "42")
}

// awaitRouted returns once the app has no pods, and the DLX is in all of its Services.
func (s *subject) awaitRouted() {
	s.t.Helper()
	s.awaitZero()
	for _, service := range s.services {
		wantText(s.t, s.kubectl("get", "endpointslices", "-o", "name"), service.Name+"-torpor-")
	}
}

func TestOperatorsObjectsSleepByTheirSwitchAndWakeOnAConnection(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, c := range []struct {
		operator
		// asleep is what Torpor writes, and forbidden a patch that it may not make.
		asleep    model.Switch
		forbidden string
	}{
		{zalando(), model.Switch{Path: ".spec.numberOfInstances", Value: "0"}, `{"spec":{"dockerImage":"other"}}`},
		{zalando2(), model.Switch{Path: ".spec.numberOfInstances", Value: "0"}, `{"spec":{"dockerImage":"other"}}`},
		{monitoring("Prometheus", "operator.prometheus.io/name=NAME"), model.Switch{Path: ".spec.replicas", Value: "0"}, `{"spec":{"shards":0}}`},
		{monitoring("Alertmanager", "alertmanager=NAME"), model.Switch{Path: ".spec.replicas", Value: "0"}, `{"metadata":{"annotations":{"torpor/switched":"{}"}}}`},
		{argoRollouts("template: TEMPLATE, " + blueGreen), model.Switch{Path: ".spec.replicas", Value: "0"}, `{"spec":{"paused":true}}`},
		{cacheOperator(), model.Switch{Path: ".spec.power.state", Value: `"off"`}, `{"spec":{"power":{"volts":9}}}`},
	} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			options, use := []option{setting("stay-in-path", "true"), setting("idle-after", "1s")}, func(s *subject) { s.call() }
			if c.kind == "postgresql" {
				options, use = append(options, postgres), (*subject).ask
			}
			s := newNamespace(t).operate(c.operator, options...)
			written := func() string { return s.field(c.apiVersion, c.kind, s.Name, c.asleep) }
			awake, sizes := written(), s.history()
			size := s.current().Size
			s.await("is closing", func(now state) bool { return now.Phase == stored.PhaseClosing || now.Phase == stored.PhaseAsleep })
			s.awaitRouted()
			if got := written(); got != string(c.asleep.Value) {
				t.Errorf("it sleeps with %s", c.asleep.To(model.Scalar(got)))
			}
			if c.workload == "StatefulSet" {
				wantText(t, s.torporFails(1, "enable", "statefulset/"+c.prefix+s.Name), "is a part of "+strings.ToLower(c.kind)+"/"+s.Name)
			}
			if c.prefix != "" {
				wantText(t, s.kubectl("get", "endpointslice", c.prefix+"operated-torpor-ipv4", "-o", "jsonpath={.endpoints[*].hostname}"), c.prefix+s.Name+"-1")
			}
			s.wantForbidden(c.kind, c.forbidden)
			if why := s.torpor("why", s.Name); strings.Contains(why, "Problem") {
				t.Error(why)
			}

			s.annotate("idle-after", "1h")
			use(s)
			s.torpor("disable", s.Name)
			if got := written(); got != awake || s.current().Annotations[stored.SwitchedKey] != "" {
				t.Errorf("it is restored with %s and %v, not with %s", got, s.current().Annotations, awake)
			}
			s.wantSizes(sizes, size, 0, size)
		})
	}
}

func TestNative_CallOfAnOperatorOrOfKEDAWakesNothing(t *testing.T) {
	t.Parallel()
	brief := setting("hold-timeout", "1s")
	for name, deploy := range map[string]func(place) *subject{
		"postgres-operator": func(p place) *subject {
			stopped := zalando()
			stopped.spec, stopped.elect = "numberOfInstances: 0", nil
			return p.operate(stopped, brief, gated)
		},
		"keda-operator": func(p place) *subject {
			k := p.deploy(asleep, gated, noService, setting("group", "shop")).scaledObject(0)
			queue := p.deploy(asleep, gated, brief, setting("group", "shop"))
			eventually(p.t, "KEDA is held", func() bool { return k.note(keepsPodsKey) != "" })
			return queue
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newNamespace(t)
			caller := p.deploy(notEnrolled, noService, func(m *manifest) { m.template.Labels["name"] = name })
			pod := caller.await("runs", func(now state) bool { return now.serving() == 1 }).pods[0]
			s := deploy(p)
			s.awaitAsleep()
			if a := from(pod).do(t.Context(), http.MethodGet, s.address, nil); a.status < http.StatusInternalServerError || s.current().Size != 0 {
				t.Errorf("the operator got %d, and the size is %d: %v", a.status, s.current().Size, a.err)
			}
			oneShot().do(t.Context(), http.MethodGet, s.address, nil)
			s.await("is woken by anyone else", func(now state) bool { return now.workload.Size == 1 })
		})
	}
}

// While the watch of a deleted kind fails, the controller makes no step for any app.
func TestAlone_KindThatIsDeletedStopsNoOtherApp(t *testing.T) {
	p := newNamespace(t)
	p.operate(cacheOperator(), gated).await("is enrolled", func(now state) bool { return now.Phase != "" })
	p.kubectl("delete", "crd", "caches.test.example")
	s := p.deploy(asleep)
	wantText(t, p.torpor("status"), s.Name)
}

// scheduleBackups gives a CloudNativePG cluster a ScheduledBackup, and returns the function that reads its suspend.
func (s *subject) scheduleBackups(name, spec string) func() string {
	s.t.Helper()
	s.create(fmt.Sprintf("---\n{apiVersion: %s, kind: ScheduledBackup, metadata: {name: %s}, spec: {cluster: {name: %s}, %s}}", cnpgAPI, name, s.Name, spec))
	return func() string { return s.field(cnpgAPI, "ScheduledBackup", name, model.Switch{Path: ".spec.suspend"}) }
}

// defineBackups comes before the Cluster's own kind, as one manifest of CloudNativePG's has all three.
func (p place) defineBackups() {
	p.t.Helper()
	p.applyCRD(cnpgAPI, "ScheduledBackup", "")
	p.applyCRD(cnpgAPI, "Backup", "")
}

func TestWholeStackSleepsAndWakesFromARequestFromPsqlAndFromItsQueue(t *testing.T) {
	slow(t)
	t.Parallel()
	needsLocalCluster(t)
	p := newNamespace(t)
	p.defineBackups()
	redis := p.deployRedis(setting("order", "-1"))
	web := p.deploy(notEnrolled, args("-stop", "0s", "-store", redis.Name+":6379"))
	queue := measure{name: p.namespace, metric: "test_queue"}
	beside.set(queue, "0")
	worker := p.deploy(notEnrolled, noService, args("-stop", "0s", "-queue", redis.Name+":6379"), setting("query", `test_queue{name="`+p.namespace+`"}`))
	db := p.operate(cloudNativePG(), notEnrolled, postgres, setting("order", "-1"), func(m *manifest) { m.Annotations["cnpg.io/hibernation"] = "off" })
	all := []*subject{db, redis, web, worker}
	nightly, manual := db.scheduleBackups("nightly", ""), db.scheduleBackups("manual", "suspend: true")
	hibernation := func() string {
		return p.field(cnpgAPI, "Cluster", db.Name, model.Switch{Annotation: "cnpg.io/hibernation"})
	}
	p.create("---\n{apiVersion: " + cnpgAPI + ", kind: Backup, metadata: {name: first}, spec: {cluster: {name: " + db.Name + "}}, status: {phase: running}}")
	eventually(t, "a word is stored", func() bool {
		return oneShot().do(t.Context(), http.MethodPost, web.address+"/data", []byte("remembered")).status == http.StatusOK
	})
	p.kubectl("annotate", "namespace", p.namespace, "torpor/group=preview")
	p.enrol("3s")
	db.await("waits for its backup", func(now state) bool { return now.RuleCode == keepawake.Backup })
	wantText(t, p.torporFails(1, "sleep", db.Name), "backup/first has not ended")
	db.wantForbidden("cluster", `{"spec":{"instances":2}}`)
	check(t, p.patch(t.Context(), cnpgAPI, "Backup", "first", `{"status": {"phase": "completed"}}`))

	for round, wake := range []struct {
		by string
		do func()
	}{
		{"GET /data", func() {
			if a := oneShot().do(t.Context(), http.MethodGet, web.address+"/data", nil); string(a.body) != "remembered" {
				t.Fatalf("the request got %d with %q: %v", a.status, a.body, a.err)
			}
		}},
		{"a connection", db.ask},
		{"its torpor/query", func() { beside.set(queue, "1") }},
	} {
		if round == 0 {
			web.await("is found idle", func(now state) bool { return now.SleepRequest.ID != "" || now.Phase == stored.PhaseAsleep })
		} else {
			p.torpor("sleep", "group/preview")
		}
		for _, s := range all {
			s.awaitZero()
		}
		if pods := listPods(t, p.namespace, ""); len(pods) > 0 || hibernation() != `"on"` || nightly() != "true" {
			t.Fatalf("%d pods are left, with the hibernation %s and the backups' suspend %s", len(pods), hibernation(), nightly())
		}
		p.enrol("1h")
		wake.do()
		for _, s := range all {
			now := s.await("runs", func(now state) bool { return now.serving() == 1 && now.StartBegan.IsZero() })
			wantText(t, now.LastWake.By, wake.by)
		}
		eventually(t, "the backups are as they were", func() bool { return nightly() == "" && manual() == "true" && hibernation() == `"off"` })
	}
}
