//go:build cluster

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has starts that cannot succeed, and sleeps that do not. Each must say so.

// wantRefusal wants a 503 with a cause, which the tests' hold-timeout would not give.
func (s *subject) wantRefusal(cause diagnose.Class) {
	s.t.Helper()
	a := oneShot().do(s.t.Context(), http.MethodGet, s.address, nil)
	if dog.Progress(s.t.Name()); a.status != http.StatusServiceUnavailable || a.header.Get("Torpor-Cause") != string(cause) {
		s.t.Fatalf("a caller of %s gets %d with %v: %v", s.Name, a.status, a.header, a.err)
	}
}

// wantShown wants a fault in status, why and doctor, and a series above zero in the metrics.
func (s *subject) wantShown(text, series string) {
	s.t.Helper()
	eventually(s.t, "status says "+text, func() bool { return strings.Contains(s.torpor("status", s.Name), text) })
	wantText(s.t, s.torpor("why", s.Name), text)
	out, err := execute(s.t.Context(), "", root+"bin/torpor", "doctor", "-n", s.namespace)
	if wantText(s.t, out, text); err == nil {
		s.t.Error("doctor has succeeded")
	}
	eventually(s.t, series+" counts it", func() bool { return metricOf(s.metrics(), series) > 0 })
}

// forbid has the API server refuse the updates of the app's workload that do not meet a condition, until the result is called.
func (s *subject) forbid(condition string) (allow func()) {
	s.t.Helper()
	policy := fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
		matchConstraints: {resourceRules: [{operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments], resourceNames: [%[1]s]}]},
		validations: [{expression: "%[2]s", message: the platform team says no}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`,
		s.Name, condition)
	s.create("---\n" + policy)
	await := func(inForce bool) {
		eventually(s.t, fmt.Sprint("the policy's being in force is ", inForce), func() bool {
			_, err := clients.Typed.Apps.Deployments(s.namespace).Patch(s.t.Context(), s.Name, types.MergePatchType,
				[]byte(`{"spec":{"replicas":7}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return (err != nil) == inForce
		})
	}
	await(true)
	return func() {
		s.remove("---\n" + policy)
		await(false)
	}
}

func TestRefusedWakeGivesAQuick503AndShowsUntilItIsAllowed(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(asleep)
	allow := s.forbid("'owner' in object.metadata.labels")
	s.wantRefusal(diagnose.Forbidden)
	s.awaitEvent("WriteRefused", "the platform team says no")
	s.wantShown("the platform team says no", `torpor_app_problems{cause="write-refused"}`)
	allow()
	s.call()
	if out := s.torpor("why", s.Name); strings.Contains(out, "says no") {
		t.Error("the refusal is still shown: ", out)
	}
}

func TestWakeWhoseRecordDoesNotFitGivesAQuick503(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep)
	eventually(t, "the annotations are full", func() bool {
		d, err := clients.Typed.Apps.Deployments(s.namespace).Get(t.Context(), s.Name, metav1.GetOptions{})
		check(t, err)
		room := 256<<10 - len("filler")
		for key, value := range d.Annotations {
			room -= len(key) + len(value)
		}
		// kubectl's own key is not copied to the ReplicaSet.
		d.Annotations[corev1.LastAppliedConfigAnnotation] = strings.Repeat("x", room-len(corev1.LastAppliedConfigAnnotation))
		_, err = clients.Typed.Apps.Deployments(s.namespace).Update(t.Context(), d, metav1.UpdateOptions{})
		return err == nil
	})
	s.wantRefusal(diagnose.Forbidden)
	s.awaitEvent("WriteRefused", "metadata.annotations")
}

func TestWakeThatOnlyTheControllerIsRefusedGivesAQuick503(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.deploy(asleep, fakeReady, setting("group", "shop"))
	s := p.deploy(asleep, setting("group", "shop"), setting("order", "1"))
	s.await("waits for the other", func(now state) bool { return now.HasDependencies })
	allow := s.forbid("object.spec.replicas == 0")
	s.wantRefusal(diagnose.Forbidden)
	allow()
	s.call()
}

func TestPodsThatALimitRangeForbidsFailTheStart(t *testing.T) {
	t.Parallel()
	for _, of := range []string{"Deployment", "StatefulSet"} {
		t.Run(of, func(t *testing.T) {
			t.Parallel()
			large := corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}
			s := newNamespace(t).deploy(asleep, kind(of), container(func(c *corev1.Container) { c.Resources.Limits = large.Limits }))
			s.create(`{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: {memory: 100Mi}}]}}`)
			s.wantRefusal(diagnose.Forbidden)
			s.awaitEvent("StartFailed", "maximum memory usage")
			s.wantShown("maximum memory usage", `torpor_wakes_total{outcome="forbidden"}`)
			s.kubectl("delete", "limitrange", "small")
			eventually(t, "the API server has forgotten the LimitRange", func() bool {
				trial := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: corev1.PodSpec{Containers: []corev1.Container{
					{Name: "trial", Image: image("sample"), Resources: large},
				}}}
				_, err := clients.Typed.Core.Pods(s.namespace).Create(t.Context(), trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				return !strings.Contains(fmt.Sprint(err), "maximum memory usage")
			})
			s.call()
		})
	}
}

func TestPodIsMadeAsSoonAsItsQuotaIsLifted(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, lift := range map[string][]string{"deleted": {"delete", "quota", "team"}, "raised": {"patch", "quota", "team", "-p", `{"spec":{"hard":{"pods":1}}}`}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newNamespace(t).deploy(asleep)
			s.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 0}}}`)
			answered := callLater(t, s.address+"/echo", 1)
			// The ReplicaSet's own pause doubles from 5 ms. After so many tries, it outlasts the test's patience.
			for try := range 16 {
				patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"try":"%d"}}}`, try)
				s.awaitQueue("resourcequota/team")
				sets, err := clients.Typed.Apps.ReplicaSets(s.namespace).List(t.Context(), metav1.ListOptions{})
				check(t, err)
				_, err = clients.Typed.Apps.ReplicaSets(s.namespace).Patch(t.Context(), sets.Items[0].Name, types.MergePatchType, patch, metav1.PatchOptions{})
				check(t, err)
			}
			s.kubectl(lift...)
			answered()
		})
	}
}

func TestNative_GroupThatCanNeverFitTellsItsCallers(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	model, group := p.addGPUs(1).take(1), setting("group", "models")
	running := p.deploy(keptWarm, model, group)
	running.awaitRedirected()
	s := p.deploy(keptWarm, model, group)
	s.awaitQueue("its own group has all that there is")
	wantText(t, p.torpor("status", running.Name), "stays up with its group: deployment/"+s.Name+" waits for")
	eventually(t, "the DLX answers", func() bool { return peek(t.Context(), s.address).phase != "" })
	s.wantRefusal(diagnose.NoCapacity)
	s.wantShown("its own group has all that there is", `torpor_wakes_total{outcome="no capacity"}`)
}

func TestOperatorThatIgnoresItsSwitchIsShownAndSavesNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	deaf := cacheOperator()
	deaf.size = func(*unstructured.Unstructured) int32 { return 1 }
	s := newNamespace(t).operate(deaf, setting("stay-in-path", "true"), setting("idle-after", "1s"))
	s.await("is at zero", func(now state) bool { return now.Phase == stored.PhaseAsleep })
	s.awaitEvent("Overdue", "has not stopped")
	s.wantShown("has not stopped", `torpor_app_problems{cause="overdue"}`)
	if saved := s.savings(s.Name).Total; saved.AsleepSeconds > 0 {
		t.Errorf("it has saved %+v", saved)
	}
	s.call()
}

func TestWarningGoesWithItsCause(t *testing.T) {
	t.Parallel()
	m := newManifest(fakeReady)
	service := yaml(m.services[0])
	s := newNamespace(t).deploy(noService, func(own *manifest) { own.ObjectMeta, own.template = m.ObjectMeta, m.template })
	s.awaitEvent("KeptUp", "no-waker")
	wantText(t, s.torpor("why", s.Name), "no-waker")
	s.create(service)
	s.awaitEvent("Resolved", "no-waker")
	if out := s.torpor("why", s.Name, "-o", "json"); strings.Contains(out, "no-waker") {
		t.Error("the warning is still shown: ", out)
	}
}

func TestDryRunCountsNoSleepOfAnAppWithSmallRequests(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	dry := []option{setting("dry-run", "true"), setting("idle-after", "2s")}
	called := p.deploy(dry...)
	called.awaitDirect()
	called.steady(keepAlive(), time.Second, 16)
	quiet := p.deploy(dry...)
	quiet.await("would sleep", func(now state) bool { return !now.DryRun.From.IsZero() })
	wantText(t, p.torpor("status", quiet.Name), "would have been asleep", "a dry run misses")
	if estimate := called.state().DryRun; !estimate.From.IsZero() || estimate.Seconds > 0 {
		t.Errorf("the app that is called has the estimate %+v", estimate)
	}
}
