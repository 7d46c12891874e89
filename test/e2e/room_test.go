//go:build cluster

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has apps that stay warm, and give way.

// gpus are a made-up extended resource, which only one test uses.
type gpus struct {
	name  corev1.ResourceName
	nodes []string
}

// addGPUs gives each of the first nodes that take any pod a number of them.
func (p place) addGPUs(counts ...int) gpus {
	p.t.Helper()
	g, nodes := gpus{name: corev1.ResourceName(unique("example.com/gpu"))}, clients.Typed.Core.Nodes()
	list, err := nodes.List(p.t.Context(), metav1.ListOptions{LabelSelector: "!" + poolKey})
	check(p.t, err)
	list.Items = slices.DeleteFunc(list.Items, func(node corev1.Node) bool { return len(node.Spec.Taints) > 0 })
	for i, count := range counts {
		node := list.Items[i].Name
		set := func(ctx context.Context, value string) {
			patch := fmt.Appendf(nil, `{"status": {"capacity": {%[1]q: %[2]s}, "allocatable": {%[1]q: %[2]s}}}`, g.name, value)
			_, err := nodes.Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
			check(p.t, err)
		}
		set(p.t.Context(), fmt.Sprintf(`"%d"`, count))
		p.t.Cleanup(func() { set(context.WithoutCancel(p.t.Context()), "null") })
		g.nodes = append(g.nodes, node)
	}
	return g
}

// take has each pod ask for some, and stop at once.
func (g gpus) take(count int64) option {
	return container(func(c *corev1.Container) {
		c.Args, c.Resources.Limits = []string{"-stop=0s"}, corev1.ResourceList{g.name: *resource.NewQuantity(count, resource.DecimalSI)}
	})
}

// keptWarm is idle as soon as the DLX has seen nobody for a moment.
func keptWarm(m *manifest) {
	for key, value := range map[string]string{"keep-warm": "forever", "idle-after": "1s", "stay-in-path": "true"} {
		setting(key, value)(m)
	}
}

func (s *subject) awaitWarm() state {
	s.t.Helper()
	return s.await("is warm", func(now state) bool { return now.Phase == stored.PhaseDrowsy && !now.WarmSince.IsZero() })
}

func (s *subject) awaitQueue(parts ...string) state {
	s.t.Helper()
	return s.await("waits with "+strings.Join(parts, ", "), func(now state) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(now.Queue.Describe(), part) })
	})
}

func (s *subject) awaitRefusedPod() {
	s.t.Helper()
	s.await("has a pod without a node", func(now state) bool {
		return len(now.pods) > 0 && now.pods[0].Unscheduled != nil && now.pods[0].Unscheduled.Refused
	})
}

func TestNative_LongestIdleAppGivesWayToAPodOfAnyNamespace(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	g := p.addGPUs(3)
	first, second := p.deploy(keptWarm, g.take(1)), p.deploy(keptWarm, g.take(1), setting("stay-in-path", "false"))
	favoured := p.deploy(keptWarm, g.take(1), setting("priority", "1"))
	for _, s := range []*subject{favoured, first, second} {
		s.awaitWarm()
	}
	first.awaitEvent("Warm")
	wantText(t, p.torpor("status", first.Name), "it is warm until its room is needed")
	firstSizes, favouredSizes := first.history(), favoured.history()

	first.call()
	first.await("has avoided a cold start, and is warm again", func(now state) bool { return now.Savings.Avoided == 1 && !now.WarmSince.IsZero() })
	var report status.Savings
	check(t, json.Unmarshal([]byte(p.torpor("report", "-o", "json")), &report))
	if report.Total.AvoidedColdStarts != 1 {
		t.Errorf("the report is %+v", report)
	}

	// Neither of the first two could run, whoever went.
	other := anotherNamespace(t)
	other.deploy(notEnrolled, noService, g.take(4)).awaitRefusedPod()
	other.deploy(notEnrolled, noService, g.take(1), pod(func(spec *corev1.PodSpec) {
		spec.NodeSelector = map[string]string{corev1.LabelHostname: "node-3"}
	})).awaitRefusedPod()
	stranger := other.deploy(notEnrolled, noService, g.take(1))
	stranger.await("has a pod", func(now state) bool { return now.serving() == 1 })
	second.awaitAsleep()
	second.awaitEvent("GivingWay", "a pod of another namespace")
	told := p.torpor("why", second.Name)
	if wantText(t, told, "gave way to a pod of another namespace"); strings.Contains(told, stranger.Name) || strings.Contains(told, other.namespace) {
		t.Errorf("one namespace learns a name from another:\n%s", told)
	}
	first.wantSizes(firstSizes, 1)

	second.call()
	first.awaitAsleep()
	wantText(t, p.torpor("why", first.Name), "Last gave way:", "to deployment/"+second.Name)
	favoured.wantSizes(favouredSizes, 1)
}

func TestNative_AppThatBlocksAStartIsNamedAndGivesWayOnceItIsWarm(t *testing.T) {
	slow(t)
	forBothRoutings(t, func(t *testing.T, p place) {
		g := p.addGPUs(1)
		holder := p.deploy(g.take(1), setting("stay-in-path", "true"))
		holder.awaitRedirected()
		// It has never had a pod.
		waiter := p.deploy(g.take(1), setting("keep-warm", "1h"))
		eventually(t, "the DLX answers for "+waiter.Name, func() bool { return peek(t.Context(), waiter.address).phase == stored.PhaseWaking })
		answered := callLater(t, waiter.address+"/echo", 3)
		waiter.awaitQueue("deployment/" + holder.Name)
		wantText(t, p.torpor("why", waiter.Name), "number 1 in the queue for "+string(g.name), "deployment/"+holder.Name+" has the room, and no torpor/keep-warm")
		waiter.awaitEvent("WaitingForRoom", holder.Name)

		holder.annotate("keep-warm", "1h")
		holder.annotate("awake-until", "2100-01-01T00:00:00Z")
		holder.annotate("idle-after", "1s")
		waiter.awaitQueue("held awake by torpor/awake-until")
		holder.annotate("awake-until", "2000-01-01T00:00:00Z")
		answered()
		if now := holder.awaitAsleep(); now.GaveWay.To != "deployment/"+waiter.Name {
			t.Errorf("it has slept with %v", now.Record)
		}
		waiter.await("has left the queue", func(now state) bool { return !now.Queue.Exists() })
	})
}

func TestNative_WarmGroupGivesWayToAPodThatAQuotaRefuses(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	// No template shows what a pod is charged.
	p.create(`
{apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.cpu: 250m}}}`)
	quick := args("-stop=0s")
	group := []*subject{p.deploy(keptWarm, quick, setting("group", "shop")), p.deploy(keptWarm, quick, setting("group", "shop"), setting("order", "1"))}
	waiter := p.deploy(asleep, quick, kind("StatefulSet"))
	for _, s := range group {
		s.awaitWarm()
	}

	waiter.call()
	for _, s := range group {
		if now := s.awaitAsleep(); now.GaveWay.To != "statefulset/"+waiter.Name {
			t.Errorf("%s has slept with %v", s.Name, now.Record)
		}
	}
	waiter.awaitEvent("WaitingForRoom", "cpu within resourcequota/team")
}

func TestNative_OnlyTheAppOnTheNodeOfAPodsVolumeGivesWay(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	g := p.addGPUs(1, 1)
	apps := []*subject{p.deploy(keptWarm, g.take(1), setting("priority", "1")), p.deploy(keptWarm, g.take(1))}
	node := apps[0].awaitWarm().pods[0].Node
	apps[1].awaitWarm()
	sizes := apps[1].history()

	p.create(fmt.Sprintf(`
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], local: {path: /weights},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%[2]s]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: weights}, spec: {volumeName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		p.namespace, node))
	p.deploy(notEnrolled, noService, g.take(1), pod(func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{{Name: "weights", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "weights"}}}}
	})).await("has a node", func(now state) bool { return len(now.pods) > 0 && now.pods[0].Node == node })
	apps[0].awaitAsleep()
	apps[1].wantSizes(sizes, 1)
}

func TestNode_TwoModelsShareOneGPU(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	g := p.addGPUs(1)
	first, second := p.deploy(keptWarm, g.take(1)), p.deploy(asleep, neverIdle, g.take(1))
	first.awaitWarm()
	firstSizes := first.history()

	callLater(t, second.address+"/echo", 10)()
	if now := first.awaitAsleep(); now.GaveWay.To != "deployment/"+second.Name {
		t.Errorf("it has slept with %v", now.Record)
	}
	first.wantSizes(firstSizes, 1, 0)
}
