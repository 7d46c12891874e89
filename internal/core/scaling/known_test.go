package scaling

import (
	"maps"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

const (
	cnpg, zalando            = "clusters.postgresql.cnpg.io", "postgresqls.acid.zalan.do"
	prometheus, alertmanager = "prometheuses.monitoring.coreos.com", "alertmanagers.monitoring.coreos.com"
	rollout                  = "rollouts.argoproj.io"
)

func readAs(t *testing.T, kind model.Kind, notes, spec string) *model.Workload {
	t.Helper()
	var raw unstructured.Unstructured
	if err := yaml.Unmarshal([]byte("{kind: Any, metadata: {name: db, annotations: {"+notes+"}}, spec: {"+spec+"}}"), &raw); err != nil {
		t.Fatal(err)
	}
	return Read(kind, &raw)
}

func named(name string) model.Kind {
	entry := KnownEntry(name)
	return model.Kind{Resource: schema.ParseGroupResource(name).WithVersion("v1"), Paths: entry.Paths, Sleep: entry.Sleep, PodLabels: labels.Set(entry.PodLabels).String()}
}

func TestChartAllowsWhatEachKnownKindWrites(t *testing.T) {
	t.Parallel()
	var chart map[string]stored.CustomKind
	text, err := os.ReadFile("../../../charts/torpor/files/kinds.yaml")
	if err != nil || yaml.UnmarshalStrict(text, &chart) != nil || len(chart) != len(KnownEntries()) {
		t.Fatalf("the chart has %v: %v", chart, err)
	}
	for _, entry := range KnownEntries() {
		if got := chart[entry.Name]; got.Sleep != entry.Sleep || !entry.Sleep.Exists() && got.Size != entry.Size {
			t.Errorf("the chart has %+v for %+v", got, entry)
		}
	}
}

func TestSleepOfAnOperatorsKindIsNoRelease(t *testing.T) {
	t.Parallel()
	nested := model.Kind{Paths: model.Paths{Size: replicasPath}, Sleep: model.Switch{Path: ".spec.power.off", Value: "true"}, PodLabels: "db={name}"}
	for _, c := range []struct {
		kind                       model.Kind
		awake, asleep, asleepNotes string
		size                       int32
	}{
		{named(cnpg), "instances: 3", "instances: 3", `cnpg.io/hibernation: "on", torpor/switched: "{}"`, 3},
		{named(zalando), "numberOfInstances: 2", "numberOfInstances: 0", "", 2},
		{named(prometheus), "shards: 1", "shards: 1, replicas: 0", "", 1},
		{named(alertmanager), "replicas: 3", "replicas: 0", "", 3},
		{nested, "version: 1", "version: 1, power: {'off': true}", "", 1},
	} {
		awake, asleep := readAs(t, c.kind, "", c.awake), readAs(t, c.kind, c.asleepNotes, c.asleep)
		if awake.Size != c.size || asleep.Size != 0 || awake.Unsupported+asleep.Unsupported != "" || awake.Template != asleep.Template || awake.Metadata != asleep.Metadata {
			t.Errorf("%s is read as\n%+v, and asleep as\n%+v", c.awake, awake, asleep)
		}
		if awake.Scrapes != (c.kind == named(prometheus)) {
			t.Errorf("%s: only a Prometheus scrapes", c.awake)
		}
		if readAs(t, c.kind, "", c.awake+", image: new").Template == awake.Template {
			t.Errorf("%s: a new image is no release", c.awake)
		}
	}
}

func TestOperatorsServicesAreFoundWithoutAPod(t *testing.T) {
	t.Parallel()
	const template = "template: {metadata: {labels: {app: db}}}"
	for _, c := range []struct {
		kind, spec, selector, labels string
		// want is the selection.
		want string
	}{
		{cnpg, "", "cnpg.io/cluster=db,cnpg.io/instanceRole=primary", "", "cnpg.io/cluster=db,cnpg.io/instanceRole=primary"},
		{cnpg, "", "cnpg.io/cluster=db,cnpg.io/podRole=instance,added=later", "", "cnpg.io/cluster=db,cnpg.io/podRole=instance,added=later"},
		{cnpg, "", "cnpg.io/cluster=other,cnpg.io/instanceRole=primary", "", ""},
		{cnpg, "", "cnpg.io/cluster=db,cnpg.io/podRole=pooler", "", ""},
		{cnpg, "", "cnpg.io/poolerName=db", "cnpg.io/cluster=db", ""},
		{cnpg, "", "role=primary", "", ""},
		{zalando, "", "", "application=spilo,cluster-name=db,spilo-role=master,team=acid", "application=spilo,cluster-name=db,spilo-role=master"},
		{zalando, "", "", "application=spilo,cluster-name=other,spilo-role=master", ""},
		{zalando, "", "application=db-connection-pooler,cluster-name=db", "", ""},
		{prometheus, "podMetadata: {labels: {team: ops}}", "app.kubernetes.io/name=prometheus,team=ops", "", "app.kubernetes.io/name=prometheus,team=ops"},
		{prometheus, "", "prometheus=db", "", "prometheus=db"},
		{alertmanager, "", "app.kubernetes.io/name=prometheus", "", ""},
		{rollout, template, "app=db,rollouts-pod-template-hash=abc", "", "app=db,rollouts-pod-template-hash=abc"},
		{rollout, template, "app=db,track=canary", "", ""},
		{rollout, template, "", "app=db", ""},
	} {
		set := func(text string) labels.Set { return ownLabels(text, "") }
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Labels: set(c.labels)}, Spec: corev1.ServiceSpec{Selector: set(c.selector)}}
		if got := readAs(t, named(c.kind), "", c.spec).Selection(service); !maps.Equal(got, set(c.want)) {
			t.Errorf("a Service with the selector %q and the labels %q selects %v of a %s, want %q", c.selector, c.labels, got, c.kind, c.want)
		}
	}
}

func TestZalandosStatefulSetIsKnownWithoutAnOwnerReference(t *testing.T) {
	t.Parallel()
	set := readAs(t, statefulSet{}.Traits().Kind, "", "template: {metadata: {labels: {application: spilo, cluster-name: db}}}")
	kind := named(zalando)
	kind.Name = "postgresql"
	if !IsPart(set, readAs(t, kind, "", "")) || IsPart(set, readAs(t, named(cnpg), "", "")) {
		t.Error("it is not a part of its own cluster alone")
	}
	set.PodLabels["application"] = "other"
	if owner, owned := OwnerOf(set); owned {
		t.Error("any other StatefulSet is owned by", owner)
	}
}

func TestOperatorsDatabaseIsNoStoreWithoutAVolume(t *testing.T) {
	t.Parallel()
	if w := readAs(t, named("clusters.postgresql.cnpg.io"), "", "instances: 1"); w.PassingData != "" || len(w.Ports) == 0 {
		t.Errorf("with the ports %v, it loses data: %s", w.Ports, w.PassingData)
	}
}
