//go:build cluster

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// This file has GPUs that are handed out by Dynamic Resource Allocation. The real scheduler allocates made-up ones.

// addDevices gives a node a GPU for each size, and the namespace the templates any and large. It returns their class.
func (p place) addDevices(sizes ...int) (class string) {
	p.t.Helper()
	if os.Getenv("KUBERNETES") != "" {
		p.t.Skip("this needs Kubernetes 1.34")
	}
	class = unique("gpu") + ".example.com"
	var devices []string
	for i, size := range sizes {
		devices = append(devices, fmt.Sprintf("{name: gpu-%d, attributes: {memory: {int: %d}}}", i, size))
	}
	const template = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: %s},
  spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: %s, selectors: [{cel: {expression: 'device.attributes["%[2]s"].memory > %d'}}]}}]}}}}`
	manifest := fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %[1]s},
  spec: {extendedResourceName: %[1]s/gpu, selectors: [{cel: {expression: 'device.driver == "%[1]s"'}}]}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %[1]s},
  spec: {driver: %[1]s, nodeName: node-2, pool: {name: node-2, resourceSliceCount: 1}, devices: [%[2]s]}}
---
%[3]s
---
%[4]s`, class, strings.Join(devices, ", "), fmt.Sprintf(template, "any", class, 0), fmt.Sprintf(template, "large", class, 40))
	p.run(manifest, "kubectl", "apply", "-f", "-")
	return class
}

func claims(claim corev1.PodResourceClaim) option {
	return pod(func(spec *corev1.PodSpec) {
		claim.Name = "gpu"
		spec.ResourceClaims, spec.Containers[0].Resources.Claims = []corev1.PodResourceClaim{claim}, []corev1.ResourceClaim{{Name: "gpu"}}
	})
}

func claimsLike(template string) option {
	return claims(corev1.PodResourceClaim{ResourceClaimTemplateName: &template})
}

func TestNative_WarmAppGivesWayToAClaimAndToAnExtendedResourceOfADeviceClass(t *testing.T) {
	slow(t)
	t.Parallel()
	p, quick := newNamespace(t), args("-stop=0s")
	class := p.addDevices(16, 80)
	large := p.deploy(keptWarm, quick, claimsLike("large"), setting("priority", "1"))
	large.awaitWarm()
	small := p.deploy(keptWarm, quick, claimsLike("any"))
	small.awaitWarm()
	sizes := small.history()

	waiter := p.deploy(asleep, neverIdle, quick, claimsLike("large"))
	waiter.call()
	if now := large.awaitAsleep(); now.GaveWay.To != "deployment/"+waiter.Name {
		t.Errorf("it has slept with %v", now.Record)
	}
	small.wantSizes(sizes, 1)

	extended := gpus{name: corev1.ResourceName(class + "/gpu")}
	p.deploy(notEnrolled, noService, extended.take(1)).await("has a pod", func(now state) bool { return now.serving() == 1 })
	small.awaitAsleep()

	answered := callLater(t, large.address+"/echo", 1)
	large.awaitQueue("number 1 in the queue for devices: deployment/" + waiter.Name + " has the room")
	waiter.annotate("turn", "1s")
	answered()
}

func TestNative_AppsThatNameOneClaimTakeTurnsByPausing(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.create(fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpu},
  spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: %s}}]}}}`, p.addDevices(80)))
	e := p.addEndpoint()
	device, uses := p.addDevice()
	apps, names := e.deployModels(2, serves(uses), claims(corev1.PodResourceClaim{ResourceClaimName: new("gpu")}), setting("pause", "vllm"))
	e.ask(names[0])
	sizes := apps[0].history()
	for i := range 5 {
		e.ask(names[(i+1)%2])
	}
	apps[0].wantSizes(sizes, 1)
	wantMostUsers(t, device, 1)
}
