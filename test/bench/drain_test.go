//go:build cluster

package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/routing"
)

// stopOneOfTwo starts a second DLX at another address, and stops that as a kubelet would. It calls it for apps whose slices
// still lead there, until none does. It returns how many of how many calls had no answer.
func (c *crowd) stopOneOfTwo(ip string) (lost, calls float64) {
	const name = "dlx-2"
	ctx, pods, second := c.b.Context(), c.Clients.Typed.Core.Pods(c.namespace), *c.stage
	second.ip = ip
	leaving := second.startReplica(name, root+"bin/dlx")
	leadsThere := func(slice discoveryv1.EndpointSlice) bool {
		return slices.ContainsFunc(routing.Chosen(&slice), func(e discoveryv1.Endpoint) bool { return e.TargetRef.Name == name })
	}
	eventually(c.b, "every slice lists both", 10*time.Second, func() bool { return len(slices.DeleteFunc(c.ownSlices(), leadsThere)) == 0 })

	// A pod without a node would be gone at once.
	_, err := pods.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":["bench/kubelet"]}}`), metav1.PatchOptions{})
	check(c.b, err)
	check(c.b, pods.Delete(ctx, name, metav1.DeleteOptions{}))
	process, err := os.FindProcess(leaving.pid)
	check(c.b, err)
	check(c.b, process.Signal(syscall.SIGTERM))
	for try := 1; try%100 != 0 || slices.ContainsFunc(c.ownSlices(), leadsThere); try++ {
		time.Sleep(100 * time.Millisecond)
		app := fmt.Sprint("app-", rand.N(c.apps)) //nolint:gosec // No secret.
		slice, err := c.Clients.Typed.Slices.EndpointSlices(c.namespace).Get(ctx, app+"-torpor-ipv4", metav1.GetOptions{})
		check(c.b, err)
		if !leadsThere(*slice) {
			continue
		}
		calling, cancel := context.WithTimeout(ctx, 10*time.Second)
		if _, err := get(calling, net.JoinHostPort(ip, fmt.Sprint(*slice.Ports[0].Port)), "kube-probe"); err != nil {
			lost++
		}
		cancel()
		calls++
	}
	return lost, calls
}
