package companion

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func read(t *testing.T, kind Kind, text string) *Companion {
	t.Helper()
	var raw unstructured.Unstructured
	if err := yaml.Unmarshal([]byte("{kind: Any, "+text+"}"), &raw); err != nil {
		t.Fatal(err)
	}
	return kind.Read(&raw)
}

type summary struct {
	role                 Role
	min                  int32
	sets                 string
	held, wants, stopped bool
}

func TestCompanionsAreReadAsTheirOwnersWroteThem(t *testing.T) {
	t.Parallel()
	const (
		pause, keepPods    = `autoscaling.keda.sh/paused: "True"`, `autoscaling.keda.sh/paused-scale-in: "True"`
		pauseMark          = `torpor/switched: '{"version":1,"annotation":"autoscaling.keda.sh/paused","value":"True"}'`
		hpaMark            = `annotations: {torpor/switched: '{"version":1,"path":".spec.behavior.scaleDown.selectPolicy","value":"Disabled"}'}`
		disabled, disables = "spec: {minReplicas: 0, behavior: {scaleDown: {selectPolicy: Disabled}}}", `spec.behavior.scaleDown.selectPolicy: "Disabled"`
		suspendMark        = `torpor/switched: '{"version":1,"path":".spec.suspend","value":true}'`
		active             = `, status: {conditions: [{type: Active, status: "True"}]}`
	)
	keda := func(notes, spec string) string {
		return fmt.Sprintf("metadata: {annotations: {%s}}, spec: {triggers: [{type: redis}], %s}", notes, spec)
	}
	for _, c := range []struct {
		name string
		kind Kind
		text string
		want summary
	}{
		{"KEDA goes to zero by default", scaledObjects(), keda("", "") + active, summary{role: Zeroer, sets: keepPods, wants: true}},
		{"or by its idle count", scaledObjects(), keda("", "minReplicaCount: 3, idleReplicaCount: 0"), summary{role: Zeroer, min: 3, sets: keepPods}},
		{"a minimum needs a pause", scaledObjects(), keda("", "minReplicaCount: 2"), summary{role: Raiser, min: 2, sets: pause}},
		{"CPU is always active", scaledObjects(), "spec: {minReplicaCount: 1, triggers: [{type: cpu}]}" + active, summary{role: Raiser, min: 1, sets: pause}},
		{"Torpor's pause", scaledObjects(), keda(pause+", "+pauseMark, "minReplicaCount: 2"), summary{role: Raiser, min: 2, sets: pause, held: true}},
		{"with a damaged mark", scaledObjects(), keda(pause+", torpor/switched: x", "minReplicaCount: 2"), summary{role: Raiser, min: 2, sets: pause, held: true}},
		{"is not the one for a new minimum of 0", scaledObjects(), keda(pause+", "+pauseMark, ""), summary{role: Zeroer, sets: keepPods}},
		{"a person's pause", scaledObjects(), keda(pause, "minReplicaCount: 2") + active, summary{min: 2}},
		{"on top of Torpor's", scaledObjects(), keda(`autoscaling.keda.sh/paused: "true", `+pauseMark, ""), summary{}},
		{"one that is off", scaledObjects(), keda(`autoscaling.keda.sh/paused: "false"`, "minReplicaCount: 1"), summary{role: Raiser, min: 1, sets: pause}},
		{"one at a size", scaledObjects(), keda(`autoscaling.keda.sh/paused-replicas: "2"`, ""), summary{role: Pinner}},
		{"one at zero", scaledObjects(), keda(`autoscaling.keda.sh/paused-replicas: "0"`, ""), summary{role: Pinner, stopped: true}},

		{"an ordinary HPA", HPAs(), "spec: {}, status: {desiredReplicas: 3}", summary{min: 1}},
		{"one that goes to zero", HPAs(), "spec: {minReplicas: 0}, status: {desiredReplicas: 3}", summary{role: Zeroer, sets: disables, wants: true}},
		{"one that Torpor keeps from it", HPAs(), "metadata: {" + hpaMark + "}, " + disabled + ", status: {desiredReplicas: 1, conditions: [{reason: ScaleDownLimit}]}",
			summary{role: Zeroer, sets: disables, held: true}},
		{"whose owner has since applied the same", HPAs(),
			"metadata: {" + hpaMark + `, managedFields: [{manager: helm, fieldsV1: {"f:spec": {"f:behavior": {"f:scaleDown": {"f:selectPolicy": {}}}}}}]}, ` + disabled, summary{role: Zeroer}},
		{"one at a person's zero", HPAs(), "spec: {minReplicas: 0}, status: {conditions: [{reason: ScalingDisabled}]}", summary{role: Zeroer, sets: disables, stopped: true}},
		{"one at its own", HPAs(), `spec: {minReplicas: 0}, status: {conditions: [{reason: ScalingDisabled}, {type: ScaledToZero, status: "True"}]}`,
			summary{role: Zeroer, sets: disables}},

		{"a schedule", scheduledBackups(), "spec: {suspend: false}", summary{role: Schedule, sets: "spec.suspend: true"}},
		{"that its owner has suspended", scheduledBackups(), "spec: {suspend: true}", summary{}},
		{"that Torpor has", scheduledBackups(), "metadata: {annotations: {" + suspendMark + "}}, spec: {suspend: true}", summary{role: Schedule, sets: "spec.suspend: true", held: true}},
		{"and then kubectl apply", scheduledBackups(),
			"metadata: {annotations: {" + suspendMark + `, kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Any","spec":{"suspend":true}}'}}, spec: {suspend: true}`, summary{}},
		{"a new backup", backups(), "spec: {}", summary{role: Work}},
		{"a finished one", backups(), "status: {phase: completed}", summary{}},
	} {
		one := read(t, c.kind, c.text)
		got := summary{role: one.Role, min: one.MinSize, held: one.Held(), wants: one.WantsPods, stopped: one.Stops}
		if one.Switch.Exists() {
			got.sets = one.Switch.String()
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestMarkThatNamesAnotherSwitchIsNone(t *testing.T) {
	t.Parallel()
	for why, mark := range map[string]string{
		"KEDA has copied it":    `{"version":1,"annotation":"autoscaling.keda.sh/paused-scale-in","value":"True"}`,
		"someone has edited it": `{"version":1,"path":".spec.maxReplicas","value":5,"was":900}`,
	} {
		if one := read(t, HPAs(), "metadata: {annotations: {torpor/switched: '"+mark+"'}}, spec: {minReplicas: 1, maxReplicas: 5}"); one.Mark != nil || one.MinSize != 1 {
			t.Errorf("%s, and Torpor would put back %+v", why, one.Mark)
		}
	}
}

func TestOnlyASnapshotThatMayBeColdIsDue(t *testing.T) {
	t.Parallel()
	for spec, due := range map[string]bool{
		"method: volumeSnapshot": true, "method: volumeSnapshot, online: false": true,
		"method: volumeSnapshot, online: true": false, "method: plugin": false, "method: volumeSnapshot, suspend: true": false,
	} {
		if one := read(t, scheduledBackups(), "spec: {"+spec+"}, status: {nextScheduleTime: '2031-01-01T03:00:00Z'}"); one.Due.IsZero() == due {
			t.Errorf("with %s, it is due at %s", spec, one.Due)
		}
	}
}
