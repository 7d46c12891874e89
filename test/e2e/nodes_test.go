//go:build cluster

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/native"
)

// This file has clusters of several nodes, and nodes that die.

func onePerNode(m *manifest) {
	m.template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": m.Name}},
	}}}}
}

func TestNative_TrafficToAPodOnAnyNodeKeepsAnAppAwake(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	// Each app is busy on another node.
	var apps []*subject
	var flows []*traffic
	for range 3 {
		apps = append(apps, p.deploy(size(3), onePerNode, notEnrolled, setting("idle-after", "4s")))
	}
	for i, s := range apps {
		pods := s.awaitDirect().pods
		slices.SortFunc(pods, func(a, b *model.Pod) int { return strings.Compare(a.Node, b.Node) })
		onePod := *s
		onePod.address = pods[i].IPs[0] + ":8080"
		flows = append(flows, onePod.steady(keepAlive(), 200*time.Millisecond, 8<<10))
		sizes := s.history()
		defer s.wantSizes(sizes, 3, 0)
		s.torpor("enable", s.Name)
	}
	for _, s := range apps {
		s.await("is seen to be busy", func(now state) bool {
			return now.Phase == stored.PhaseAwake && strings.Contains(now.KeptAwakeByEvidence, "busy-bytes")
		})
	}
	for _, flow := range flows {
		flow.stop()
	}
	for _, s := range apps {
		s.awaitAsleep()
	}
}

const poolKey = "test/pool"

// addPool adds two nodes that only the pods of this place may use.
func (p place) addPool() map[string]*native.Node {
	nodes := map[string]*native.Node{}
	p.t.Cleanup(func() {
		if p.t.Failed() {
			taints, _ := execute(context.WithoutCancel(p.t.Context()), "", "kubectl", "get", "nodes", "-l", poolKey+"="+p.namespace, "-o", "custom-columns=NAME:.metadata.name,TAINTS:.spec.taints")
			p.t.Log(taints)
		}
	})
	for _, name := range []string{p.namespace + "-a", p.namespace + "-b"} {
		node, err := fakes.AddNode(p.t.Context(), name, corev1.Taint{Key: poolKey, Value: p.namespace, Effect: corev1.TaintEffectNoSchedule})
		check(p.t, err)
		p.kubectl("label", "node", name, poolKey+"="+p.namespace)
		nodes[name] = node
	}
	return nodes
}

// inPool has the pods run in the place's pool, and leave a dead node at once.
func (p place) inPool(spec *corev1.PodSpec) {
	spec.NodeSelector = map[string]string{poolKey: p.namespace}
	spec.Tolerations = []corev1.Toleration{
		{Key: poolKey, Operator: corev1.TolerationOpExists},
		{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64)},
	}
}

func TestNative_CallersAreHeldWhileAnAppsNodeIsDead(t *testing.T) {
	slow(t)
	forBothRoutings(t, func(t *testing.T, p place) {
		pool := p
		pool.namespace = unique("pool")
		nodes := pool.addPool()
		s := p.deploy(pod(pool.inPool), setting("stay-in-path", "true"))
		doomed := s.awaitDrowsy().pods[0]
		// Until routing has settled, a caller can still be sent straight to the pod.
		awaitClock(t, time.Now().Add(settle))
		sizes := s.history()

		check(t, nodes[doomed.Node].Kill())
		callLater(t, s.address+"/echo", 10)()
		if pod := s.call().pod; pod == doomed.Name {
			t.Error("the dead node's pod has answered")
		}
		s.wantSizes(sizes, 1)
	})
}

func TestNative_SleepingAppsWakeAfterTheLeadersNodeDies(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	nodes := p.addPool()
	p = p.install("nodeSelector."+poolKey+"="+p.namespace, fmt.Sprintf("tolerations[0].key=%s,tolerations[0].operator=Exists", poolKey),
		fmt.Sprintf("tolerations[1].key=%s,tolerations[1].operator=Exists,tolerations[1].effect=NoExecute,tolerations[1].tolerationSeconds=0", corev1.TaintNodeUnreachable))
	p.scalePart("autoscaler", 0)
	apps := []*subject{p.deploy(asleep), p.deploy(asleep, setting("routing", "slice"))}
	pods, holder := p.dlxPods(), p.holder()
	doomed := pods[slices.IndexFunc(pods, func(pod *model.Pod) bool { return strings.HasPrefix(holder, pod.Name) })]

	check(t, nodes[doomed.Node].Kill())
	eventually(t, "the slice lists two DLX pods, and not the dead one", func() bool {
		listed := apps[1].listed()
		return len(listed) == 2 && !slices.Contains(listed, doomed.IPs[0])
	})
	for _, s := range apps {
		if now := s.state(); now.Phase != stored.PhaseAsleep || !now.LastWake.At.IsZero() {
			t.Errorf("%s has woken: %v", s.Name, now.Record)
		}
		callLater(t, s.address+"/echo", 20)()
		s.awaitDirect()
		s.wantRestored()
	}
}
