package room

import (
	"fmt"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/torpor/torpor/internal/core/allocate"
)

const unallocated = "0/2 nodes are available: 2 cannot allocate all claims. still not schedulable."

// withDevices gives node a a small and a large GPU, and node b a large one. Templates ask for any, a large one, or two.
func (r *rig) withDevices() {
	d := &r.cluster.Devices
	d.Allocator = allocate.New()
	for node, devices := range map[string]string{
		"a": "{name: small, attributes: {memory: {int: 16}}}, {name: large, attributes: {memory: {int: 80}}}",
		"b": "{name: large, attributes: {memory: {int: 80}}}",
	} {
		text := fmt.Sprintf("spec: {driver: gpu.example.com, nodeName: %[1]s, pool: {name: %[1]s, resourceSliceCount: 1}, devices: [%[2]s]}", node, devices)
		d.Slices = append(d.Slices, read(r, text, &resourcev1.ResourceSlice{}))
	}
	d.Classes = []*resourcev1.DeviceClass{read(r, "{metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}", &resourcev1.DeviceClass{})}
	for name, wish := range map[string]string{
		"any": "count: 1", "two": "count: 2",
		"large": `count: 1, selectors: [{cel: {expression: 'device.attributes["gpu.example.com"].memory > 40'}}]`,
	} {
		text := fmt.Sprintf("{metadata: {namespace: dev, name: %s}, spec: {spec: %s}}", name, asking(wish))
		d.Templates = append(d.Templates, read(r, text, &resourcev1.ResourceClaimTemplate{}))
	}
}

func asking(wish string) string {
	return "{devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, allocationMode: ExactCount, " + wish + "}}]}}"
}

// holds allocates a claim, with the workload's name, to its pod and to those of others.
func (w *workload) holds(device string, others ...*workload) *workload {
	claim := read(w.rig, fmt.Sprintf(`{metadata: {namespace: dev, name: %s}, spec: %s, status: {allocation: {
		devices: {results: [{request: gpu, driver: gpu.example.com, pool: %[3]s, device: %[4]s}]},
		nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[3]s]}]}]}}}}`,
		w.Workload.Name, asking("count: 1"), w.pod.Spec.NodeName, device), &resourcev1.ResourceClaim{})
	for _, user := range append(others, w) {
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", UID: user.pod.UID})
	}
	w.rig.cluster.Devices.Claims = append(w.rig.cluster.Devices.Claims, claim)
	return w
}

func (r *rig) claimant(name, template string) *workload {
	return r.add(name, "", 0).with("resourceClaims: [{name: gpu, resourceClaimTemplateName: " + template + "}]").refused(unallocated)
}

func TestWarmAppsGiveWayToAClaimThatCannotBeAllocated(t *testing.T) {
	t.Parallel()
	full := func(more func(r *rig, small, large, other *workload)) func(*rig) {
		return func(r *rig) {
			r.withDevices()
			more(r, r.add("small", "a", 0).warm(9*minute).holds("small"), r.add("large", "a", 0).warm(5*minute).holds("large"),
				r.add("other", "b", 0).warm(7*minute).holds("large"))
		}
	}
	nodes := []int64{0, 0}
	play(t, []scene{
		{"the longest idle", nodes, full(func(r *rig, _, _, _ *workload) { r.claimant("new", "any") }), "small for new"},
		{"one whose device suits", nodes, full(func(r *rig, _, _, _ *workload) { r.claimant("new", "large") }), "other for new"},
		{"two of one node", nodes, full(func(r *rig, _, _, _ *workload) { r.claimant("new", "two") }), "small for new, large for new"},
		{"none if one of those is busy", nodes, full(func(r *rig, small, _, _ *workload) { small.busy(minute); r.claimant("new", "two") }), ""},
		{"one for each waiter", nodes, full(func(r *rig, _, _, _ *workload) { r.claimant("new", "any"); r.claimant("next", "any") }), "small for new, other for next"},
		{"none for a missing template", nodes, full(func(r *rig, _, _, _ *workload) { r.claimant("new", "gone") }), ""},
		{"none while a claim outlives its pod", nodes, full(func(r *rig, _, large, _ *workload) { large.gone = true; r.claimant("new", "any") }), ""},
		{"for an extended resource", nodes, full(func(r *rig, _, _, _ *workload) {
			r.add("new", "", 0).with("containers: [{name: app, resources: {requests: {example.com/gpu: 1}}}]").refused(unallocated)
		}), "small for new"},
		{"for a class by its own name", nodes, full(func(r *rig, _, _, _ *workload) {
			r.add("new", "", 0).with("containers: [{name: app, resources: {requests: {deviceclass.resource.kubernetes.io/gpu: 2}}}]").refused(unallocated)
		}), "small for new, large for new"},
		{"all who share a claim", nodes, func(r *rig) {
			r.withDevices()
			r.add("small", "a", 0).busy(minute).holds("small")
			r.add("large", "a", 0).busy(minute).holds("large")
			r.add("first", "b", 0).warm(7*minute).holds("large", r.add("second", "b", 0).warm(5*minute))
			r.claimant("new", "any")
		}, "first for new, second for new"},
		{"on the node of a claim that is allocated already", nodes, full(func(r *rig, _, large, other *workload) {
			cores := "containers: [{name: app, resources: {requests: {cpu: 5}}}]"
			large.with(cores)
			other.busy(minute)
			r.add("neighbour", "b", 0).with(cores).warm(minute)
			r.add("new", "", 0).with(cores).with("resourceClaims: [{name: gpu, resourceClaimName: other}]").refused("2 Insufficient cpu.")
		}), "neighbour for new"},
	})
}

func TestAppsQueueForDevices(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, 0)
	r.withDevices()
	r.add("large", "a", 0).busy(minute).holds("large")
	r.add("other", "b", 0).busy(time.Second).turn(minute).holds("large")
	first, second := r.claimant("first", "large").woken(2*time.Second).turn(minute), r.claimant("second", "large").woken(time.Second).turn(minute)
	r.want("")
	for want, w := range map[string]*workload{
		"is number 1 in the queue for devices: deployment/other has its turn": first, "is number 2 in the queue for devices: others have waited longer": second,
	} {
		if got := w.Record.Queue.Describe(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
