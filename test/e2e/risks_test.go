//go:build cluster

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/app"
)

// applyCRD defines a kind whose objects may have any fields. subresources is the inside of a YAML map.
func (p place) applyCRD(group, kind, subresources string) {
	p.t.Helper()
	plural := strings.ToLower(kind) + "s"
	// It stays, since a watch on a kind that is deleted fails until the kind is back.
	p.run(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
		spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s}, versions: [{name: v1alpha1, served: true, storage: true,
		subresources: {%[4]s}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, group, kind, subresources),
		"kubectl", "apply", "-f", "-")
	p.kubectl("wait", "--for", "condition=Established", "crd/"+plural+"."+group)
}

func TestEveryRiskIsRefusedAndNamed(t *testing.T) {
	t.Parallel()
	// It is cluster-scoped, and so can own an app in any namespace.
	operator, err := clients.Typed.Core.Namespaces().Get(t.Context(), metav1.NamespaceDefault, metav1.GetOptions{})
	check(t, err)
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: operator.Name, UID: operator.UID, Controller: new(true)}
	service := func(change func(*corev1.ServiceSpec)) option {
		return func(m *manifest) { change(&m.services[0].Spec) }
	}

	for _, risk := range []struct {
		name   app.RiskName
		option option
		// later brings the risk about after enrolment. NAME stands for the app's name.
		later string
	}{
		{name: app.NoWaker, option: noService},
		{name: app.IsJob, option: kind("Job")},
		{name: app.Headless, option: service(func(spec *corev1.ServiceSpec) { spec.ClusterIP = corev1.ClusterIPNone })},
		{name: app.Owned, option: func(m *manifest) { m.OwnerReferences = []metav1.OwnerReference{owner} }},
		{name: app.LocalTraffic, option: service(func(spec *corev1.ServiceSpec) {
			spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
		})},
		{name: app.UDP, option: service(func(spec *corev1.ServiceSpec) {
			spec.Ports = append(spec.Ports, corev1.ServicePort{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP, TargetPort: intstr.FromInt32(53)})
		})},
		{name: app.TorporItself, option: func(m *manifest) { m.template.Labels["app.kubernetes.io/name"] = "torpor" }},
		{name: app.KubeSystem},
		{name: app.NetworkPolicy, later: `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: NAME}, spec: {podSelector: {matchLabels: {app: NAME}}}}`},
		{name: app.KEDA, later: `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: NAME}, spec: {scaleTargetRef: {name: NAME}}}`},
		{name: app.SharedService, later: `{apiVersion: v1, kind: Pod, metadata: {name: NAME, labels: {app: NAME}},
			spec: {schedulingGates: [{name: test/gate}], containers: [{name: other, image: other}]}}`},
		{name: app.DeletesVolumes, option: kind("StatefulSet"), later: `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: NAME},
			spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}`},
	} {
		t.Run(string(risk.name), func(t *testing.T) {
			t.Parallel()
			safe := newNamespace(t)
			// Only the risk stands between such an app and its sleep, once its idle-after is short.
			p, options := safe, []option{feigned, setting("stay-in-path", "true"), setting("idle-after", "1h")}
			if risk.name == app.KubeSystem {
				p.namespace = metav1.NamespaceSystem
			}
			if risk.name == app.KEDA {
				p.applyCRD("keda.sh", "ScaledObject", "")
			}
			twin := safe.deploy(options...)
			if risk.option != nil {
				options = append(options, risk.option)
			}
			s := p.deploy(options...)
			sizes := s.history()
			s.await("has started", func(now state) bool { return now.Phase != "" && now.Starting.IsZero() && now.serving() == 1 })
			if risk.later != "" {
				s.run(strings.ReplaceAll(risk.later, "NAME", s.Name), "kubectl", "apply", "--server-side", "--force-conflicts", "--field-manager=later", "-f", "-")
			}
			named := "risk " + string(risk.name) + ":"
			s.await("is kept up", func(now state) bool { return strings.Contains(now.Blocker, named) })
			wantText(t, s.torpor("why", s.Name), named)
			wantKeptUp(t, newScaler(t, p.namespace).SetScale(resources(s.Name), 0), named)

			s.annotate("idle-after", "1s")
			twin.annotate("idle-after", "3s")
			twin.awaitAsleep()
			if now := s.state(); now.Phase != app.Awake && now.Phase != app.Drowsy || now.Wish.ID != "" {
				t.Error("its twin without the risk sleeps, and it is on its way too: ", now.Record)
			}
			s.wantSizes(sizes, 1)

			s.annotate("accept", "no-waker, job, headless, network-policy, owned, local-traffic, udp")
			if (app.Risk{Name: risk.name}).Acceptable() {
				s.await("sleeps, with the risk accepted", func(now state) bool { return now.Phase == app.Asleep && now.Blocker == "" })
				return
			}
			wantText(t, s.torporFails(1, "sleep", s.Name), named, "cannot be accepted")
			if s.current().Size != 1 {
				t.Error("it was scaled")
			}
		})
	}
}

func TestRiskThatAppearsDuringSleepWakesTheApp(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(feigned, setting("stay-in-path", "true"), setting("idle-after", "1s"))
	s.awaitAsleep()
	s.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all}, spec: {podSelector: {}}}`)
	wantText(t, s.awaitHandedBack().Woke.By, "network-policy")
	s.wantRestored()
}
