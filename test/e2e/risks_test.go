//go:build cluster

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

func (p place) applyCRD(apiVersion, kind, subresources string) {
	p.t.Helper()
	check(p.t, define(p.t.Context(), "-", openCRD(apiVersion, kind, subresources)))
}

// openCRD defines a kind whose objects may have any fields. subresources is the inside of a YAML map.
func openCRD(apiVersion, kind, subresources string) string {
	named, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
		spec: {group: %[2]s, scope: Namespaced, names: {kind: %[3]s, plural: %[1]s}, versions: [{name: %[5]s, served: true, storage: true,
		subresources: {%[4]s}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, named.Resource, named.Group, kind, subresources, named.Version)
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

	for _, c := range []struct {
		name   risk.Name
		option option
		// later brings the risk about after enrolment. NAME and SPACE stand for the app's name and namespace.
		later string
		// defined is the apiVersion and the kind of an add-on that later needs.
		defined []string
	}{
		{name: "no-waker", option: noService},
		{name: "job", option: kind("Job")},
		{name: "headless", option: func(m *manifest) {
			m.services = append(m.services, m.service("-peers"))
			m.services[1].Spec.ClusterIP, m.template.Spec.Containers[0].Ports = corev1.ClusterIPNone, nil
		}},
		{name: "owned", option: func(m *manifest) { m.OwnerReferences = []metav1.OwnerReference{owner} }},
		{name: "udp", option: service(func(spec *corev1.ServiceSpec) {
			spec.Ports = append(spec.Ports, corev1.ServicePort{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP, TargetPort: intstr.FromInt32(53)})
		})},
		{name: "torpor-itself", option: func(m *manifest) { m.template.Labels["app.kubernetes.io/name"] = "torpor" }},
		{name: "kube-system"},
		{name: "network-policy", option: setting("routing", "slice"), later: `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: NAME}, spec: {podSelector: {matchLabels: {app: NAME}}}}`},
		{name: "webhook", later: `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME},
			webhooks: [{name: none.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: SPACE, name: NAME}}}]}`},
		{name: "no-placeholder", defined: []string{"cilium.io/v2", "CiliumNetworkPolicy"}, later: `{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: NAME},
			spec: {endpointSelector: {matchLabels: {app: NAME}}, ingress: [{}]}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: NAME}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME},
			metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 80}}}]}}`},
		{name: "shared-service", later: `{apiVersion: v1, kind: Pod, metadata: {name: NAME, labels: {app: NAME}},
			spec: {schedulingGates: [{name: test/gate}], containers: [{name: other, image: other}]}}`},
		{name: "deletes-volumes", option: kind("StatefulSet"), later: `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: NAME},
			spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}}`},
	} {
		t.Run(string(c.name), func(t *testing.T) {
			t.Parallel()
			safe := newNamespace(t)
			// Only the risk stands between such an app and its sleep, once its idle-after is short.
			p, options := safe, []option{fakeReady, setting("stay-in-path", "true"), setting("idle-after", "1h")}
			if c.name == "kube-system" {
				p.namespace = metav1.NamespaceSystem
			}
			if c.defined != nil {
				p.applyCRD(c.defined[0], c.defined[1], "")
			}
			twin := safe.deploy(options...)
			if c.option != nil {
				options = append(options, c.option)
			}
			s := p.deploy(options...)
			sizes := s.history()
			s.await("has started", func(now state) bool { return now.Phase != "" && now.StartBegan.IsZero() && now.serving() == 1 })
			if c.later != "" {
				s.run(strings.NewReplacer("NAME", s.Name, "SPACE", s.namespace).Replace(c.later), "kubectl", "apply", "--server-side", "--force-conflicts", "--field-manager=later", "-f", "-")
			}
			named := "risk " + string(c.name) + ":"
			s.await("is kept up", func(now state) bool { return strings.Contains(now.KeptAwakeByRule, named) })
			wantText(t, s.torpor("why", s.Name), named)
			wantKeptUp(t, newScaler(t, p.namespace).SetScale(resources(s.Name), 0), named)

			s.annotate("idle-after", "1s")
			twin.annotate("idle-after", "3s")
			twin.awaitAsleep()
			if now := s.state(); now.Phase != stored.PhaseAwake && now.Phase != stored.PhaseDrowsy || now.SleepRequest.ID != "" {
				t.Error("its twin without the risk sleeps, and it is on its way too: ", now.Record)
			}
			s.wantSizes(sizes, 1)

			s.annotate("accept", "no-waker, job, headless, network-policy, owned, udp, webhook, no-placeholder")
			if slices.Contains(risk.AcceptableNames(), c.name) {
				s.await("sleeps, with the risk accepted", func(now state) bool { return now.Phase == stored.PhaseAsleep && now.KeptAwakeByRule == "" })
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
	s := newNamespace(t).deploy(fakeReady, setting("routing", "slice"), setting("stay-in-path", "true"), setting("idle-after", "1s"))
	s.awaitAsleep()
	s.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all}, spec: {podSelector: {}}}`)
	wantText(t, s.awaitHandedBack().LastWake.By, "network-policy")
	s.wantRestored()
}
