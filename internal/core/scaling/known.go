package scaling

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the custom kinds that work by their name alone. The chart's files/kinds.yaml repeats what is written
// for a sleep, since the admission policy needs that.

const nameLabel = "app.kubernetes.io/name"

// A knownKind is what Torpor knows of a kind beyond its entry. The zero value is for any other kind.
type knownKind struct {
	entry stored.CustomKind
	// otherLabels are on its pods too, in the form of a kind's PodLabels.
	otherLabels string
	roleLabels  []string
	ports       []corev1.ContainerPort
	// fixedSelectors lead to the names of Services whose selectors must not change.
	fixedSelectors []string
	// program starts the names of its pods and of their headless Service, if it has one.
	program string
	// unownedParts means that the operator may not name the object as the owner of the workloads that it makes.
	unownedParts bool
	// operatorName labels the pods of an operator that calls the app at each change of the object.
	operatorName string
	// scrapes means that its pods receive much traffic while nobody uses them.
	scrapes bool
	// notePrefix is set for a kind that runs its pods through ReplicaSets.
	notePrefix string
	// readMore, if set, adds to a workload that has been read as any custom kind is.
	readMore func(*unstructured.Unstructured, *model.Workload)
}

func knownKinds() []knownKind {
	port := func(name string, number int32) corev1.ContainerPort {
		return corev1.ContainerPort{Name: name, ContainerPort: number, Protocol: corev1.ProtocolTCP}
	}
	const monitoring = "app.kubernetes.io/instance={name},app.kubernetes.io/managed-by=prometheus-operator"
	return []knownKind{{
		entry: stored.CustomKind{
			Name: "clusters.postgresql.cnpg.io", Paths: model.Paths{Size: ".spec.instances"},
			Sleep:     model.Switch{Annotation: "cnpg.io/hibernation", Value: `"on"`},
			PodLabels: labels.Set{"cnpg.io/cluster": model.NamePlaceholder, "cnpg.io/podRole": "instance"},
		},
		roleLabels: []string{"cnpg.io/instanceRole", "role"},
		ports:      []corev1.ContainerPort{port("postgresql", 5432), port("metrics", 9187), port("status", 8000)},
	}, {
		entry: stored.CustomKind{
			Name: "postgresqls.acid.zalan.do", Paths: model.Paths{Size: ".spec.numberOfInstances"},
			PodLabels: labels.Set{"application": "spilo", "cluster-name": model.NamePlaceholder},
		},
		roleLabels: []string{"spilo-role"}, unownedParts: true, operatorName: "postgres-operator",
	}, {
		entry: stored.CustomKind{
			Name: "prometheuses.monitoring.coreos.com", Paths: model.Paths{Size: replicasPath},
			PodLabels: labels.Set{nameLabel: "prometheus", "operator.prometheus.io/name": model.NamePlaceholder},
		},
		otherLabels: monitoring + ",prometheus={name}", roleLabels: []string{"operator.prometheus.io/shard"},
		ports: []corev1.ContainerPort{port("web", 9090), port("reloader-web", 8080)}, program: "prometheus", scrapes: true,
	}, {
		entry: stored.CustomKind{
			Name: "alertmanagers.monitoring.coreos.com", Paths: model.Paths{Size: replicasPath},
			PodLabels: labels.Set{nameLabel: "alertmanager", "alertmanager": model.NamePlaceholder},
		},
		otherLabels: monitoring,
		ports:       []corev1.ContainerPort{port("web", 9093), port("mesh-tcp", 9094), port("reloader-web", 8080)}, program: "alertmanager",
	}, {
		entry:      stored.CustomKind{Name: "rollouts.argoproj.io", Paths: model.Paths{Size: replicasPath, Selector: ".status.selector"}},
		roleLabels: []string{rolloutHashKey}, notePrefix: rolloutNotes, readMore: readRollout,
		// Argo stops work on a Rollout while one of these selects by a label that its pod template lacks.
		fixedSelectors: []string{
			".spec.strategy.blueGreen.activeService", ".spec.strategy.blueGreen.previewService",
			".spec.strategy.canary.stableService", ".spec.strategy.canary.canaryService",
			".spec.strategy.canary.pingPong.pingService", ".spec.strategy.canary.pingPong.pongService",
		},
	}}
}

// knownAs finds a kind by RESOURCE.GROUP.
func knownAs(name string) knownKind {
	all := knownKinds()
	if at := slices.IndexFunc(all, func(k knownKind) bool { return k.entry.Name == name }); at >= 0 {
		return all[at]
	}
	return knownKind{}
}

// KnownEntries returns the entry that each known kind's name stands for.
func KnownEntries() (entries []stored.CustomKind) {
	for _, known := range knownKinds() {
		entries = append(entries, known.entry)
	}
	return entries
}

// KnownEntry returns the entry that RESOURCE.GROUP stands for, or the zero value.
func KnownEntry(name string) stored.CustomKind { return knownAs(name).entry }

// CallingOperator returns the name by which the pods of a kind's operator are labelled, if that operator calls an app
// whenever Torpor writes its record.
func CallingOperator(kind model.Kind) string {
	if !kind.Operated() {
		return ""
	}
	return knownAs(kind.Resource.GroupResource().String()).operatorName
}

// OperatorName returns the name by which a pod is labelled, if that is one of an operator.
func OperatorName(pod *model.Pod) string {
	if name := cmp.Or(pod.Labels.Get(nameLabel), pod.Labels.Get("name")); strings.HasSuffix(name, "-operator") {
		return name
	}
	return ""
}

// RoleLabels returns the keys of the labels that a kind's pods get only as they run.
func RoleLabels(kind model.Kind) []string {
	return knownAs(kind.Resource.GroupResource().String()).roleLabels
}

// AllRoleLabels returns those of each kind that has any.
func AllRoleLabels() (all [][]string) {
	for _, known := range knownKinds() {
		if len(known.roleLabels) > 0 {
			all = append(all, known.roleLabels)
		}
	}
	return all
}
