//go:build cluster

package e2e

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

const (
	kedaAPI                 = "keda.sh/v1alpha1"
	pausedKey, keepsPodsKey = "autoscaling.keda.sh/paused", "autoscaling.keda.sh/paused-scale-in"
)

// A keda stands in for KEDA, for one app. It has no cooldown, so it takes any chance to undo a sleep or a wake.
type keda struct {
	*subject
	active atomic.Bool
}

// scaledObject gives the app one that nothing acts on yet.
func (s *subject) scaledObject(minimum int) *keda {
	s.t.Helper()
	s.create(fmt.Sprintf("---\n{apiVersion: %s, kind: ScaledObject, metadata: {name: %s}, spec: {scaleTargetRef: {name: %[2]s}, minReplicaCount: %d, triggers: [{type: redis}]}}",
		kedaAPI, s.Name, minimum))
	return &keda{subject: s}
}

// underKEDA has KEDA act on the app, with a trigger that is active.
func (s *subject) underKEDA(minimum int) *keda {
	s.t.Helper()
	k, reported := s.scaledObject(minimum), ""
	k.active.Store(true)
	s.control(kedaAPI, "ScaledObject", s.Name, func(ctx context.Context, object *unstructured.Unstructured) {
		on := func(key string) bool {
			value, _ := strconv.ParseBool(object.GetAnnotations()[key])
			return value
		}
		active, paused, word := k.active.Load(), on(pausedKey), map[bool]string{true: "True", false: "False"}
		status := fmt.Sprintf(`{"status": {"conditions": [{"type": "Active", "status": %q}, {"type": "Paused", "status": %q}]}}`, word[active], word[paused || on(keepsPodsKey)])
		if status != reported && s.patch(ctx, kedaAPI, "ScaledObject", s.Name, status, "status") == nil {
			reported = status
		}
		scale, err := s.resource("apps/v1", "Deployment").Get(ctx, s.Name, metav1.GetOptions{}, "scale")
		if err != nil || paused {
			return
		}
		size, least := number(scale, ".spec.replicas"), number(object, ".spec.minReplicaCount")
		wanted := max(size, least)
		if active {
			wanted = max(wanted, 1)
		} else if least == 0 && !on(keepsPodsKey) {
			wanted = 0
		}
		if wanted != size {
			_ = s.patch(ctx, "apps/v1", "Deployment", s.Name, fmt.Sprintf(`{"spec": {"replicas": %d}}`, wanted), "scale")
		}
	})
	return k
}

func (k *keda) note(key string) string {
	k.t.Helper()
	return k.field(kedaAPI, "ScaledObject", k.Name, model.Switch{Annotation: key})
}

func (k *keda) awaitUntouched() {
	k.t.Helper()
	eventually(k.t, "the ScaledObject carries nothing of Torpor's", func() bool { return k.note(stored.SwitchedKey)+k.note(keepsPodsKey) == "" })
}

func (s *subject) awaitRule(code keepawake.Code) {
	s.t.Helper()
	s.await("is kept up by "+string(code), func(now state) bool { return now.RuleCode == code })
}

func TestKEDAsAppSleepsPausedAndIsHandedBackAtItsMinimum(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(size(2), setting("stay-in-path", "true"), setting("wake-replicas", "1"), setting("idle-after", "1h"))
	k, sizes := s.underKEDA(2), s.history()
	s.awaitRule(keepawake.Autoscaler)
	s.annotate("idle-after", "1s")
	k.active.Store(false)
	s.awaitAsleep()
	s.annotate("idle-after", "1h")
	if k.note(pausedKey) != `"True"` {
		t.Error("it sleeps with no pause")
	}
	s.call()
	if k.awaitUntouched(); k.note(pausedKey) != "" {
		t.Error("it runs, and KEDA is still paused")
	}

	s.torpor("sleep", s.Name)
	s.kubectl("annotate", "--overwrite", "scaledobject", s.Name, pausedKey+"=true")
	s.call()
	if k.awaitUntouched(); k.note(pausedKey) != `"true"` {
		t.Error("a person's pause has been taken away")
	}
	s.wantSizes(sizes, 2, 0, 2, 0, 2)
	s.wantForbidden("scaledobject", `{"spec":{"minReplicaCount":9}}`)
}

func TestAppThatKEDATakesToZeroWakesOnAConnectionAndOnItsTrigger(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(setting("idle-after", "1h"))
	k, sizes := s.underKEDA(0), s.history()
	s.awaitRule(keepawake.Autoscaler)
	sleep := func() {
		t.Helper()
		k.active.Store(false)
		s.awaitAsleep()
		eventually(t, "KEDA is kept from undoing a wake", func() bool { return k.note(keepsPodsKey) != "" })
	}
	sleep()
	wantText(t, s.torpor("why", s.Name), "or when its autoscaler starts it")
	k.active.Store(true)
	s.await("runs", func(now state) bool { return now.Phase == stored.PhaseAwake })
	k.awaitUntouched()

	sleep()
	s.call()
	s.awaitHandedBack()
	s.wantSizes(sizes, 1, 0, 1, 0, 1)
	s.kubectl("delete", "deployment", s.Name)
	k.awaitUntouched()
}

// This has the real HPA controller, and needs the feature gate HPAScaleToZero.
func TestNative_HPAsOwnZeroIsSleep(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(setting("stay-in-path", "true"), setting("idle-after", "1h"))
	load, sizes := measure{s.namespace, s.Name, "requests_per_5s"}, s.history()
	beside.set(load, "1")
	s.create(fmt.Sprintf(`---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: %[1]s}, spec: {minReplicas: 0, maxReplicas: 1,
 scaleTargetRef: &app {apiVersion: apps/v1, kind: Deployment, name: %[1]s},
 metrics: [{type: Object, object: {describedObject: *app, metric: {name: requests_per_5s}, target: {type: Value, value: 1}}}]}}`, s.Name))
	field := func(path string) string {
		return s.field("autoscaling/v2", "HorizontalPodAutoscaler", s.Name, model.Switch{Path: path})
	}
	awaitBehavior := func(has bool) {
		t.Helper()
		eventually(t, fmt.Sprint("the HPA's having a behavior is ", has), func() bool {
			return has == (field(".spec.behavior") != "")
		})
	}
	s.awaitRule(keepawake.Autoscaler)
	awaitBehavior(false)
	beside.set(load, "0")
	s.awaitAsleep()

	awaitBehavior(true)
	s.call()
	eventually(t, "the HPA would undo the wake", func() bool {
		return strings.Contains(field(".status.conditions"), "ScaleDownLimit")
	})
	s.annotate("idle-after", "1s")
	if !s.awaitAsleep().ByAutoscaler {
		t.Error("the zero is not the HPA's own")
	}

	s.annotate("idle-after", "1h")
	beside.set(load, "1")
	s.await("runs", func(now state) bool { return now.serving() == 1 })
	awaitBehavior(false)
	s.wantSizes(sizes, 1, 0, 1, 0, 1)
	s.wantForbidden("hpa", `{"spec":{"maxReplicas":9}}`)
}
