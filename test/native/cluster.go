//go:build linux

// Package native is a Kubernetes cluster for tests that needs no root. Its control plane and DNS are the real programs.
// Its nodes are fakes, whose pods are plain processes in network namespaces, and nftables rules play its Services. It
// uses no kubelet, container runtime or cgroup.
//
// The test program runs itself again in new user, network, mount and process namespaces, so two runs do not meet, and
// everything ends with it. Linux must allow that without root: Debian does, and Ubuntu 24.04 needs an AppArmor profile.
// make versions KUBERNETES=1.33 picks another control plane. Programs are installed under /var/tmp, for each user.
//
// There are three nodes, and more with AddNode. They run probes, restart containers, and serve logs and counters. Kill
// silences one, and Kubernetes gives it up after 15 s. A Service's annotation test/routing-lag: 3s makes its rules late.
// NetworkPolicies are enforced for TCP over IPv4, by code that shares nothing with Torpor's.
//
// A fake node is not a kubelet:
//
//   - A sidecar starts with the other containers, and is killed once those have ended.
//   - A pod with init containers that end, a limit on CPU, hooks, Secrets, or gRPC or startup probes does not start, and its
//     status says why. Of security contexts, only a container's runAsUser is heeded. A volume is filled once.
//   - It kills a container whose first process has more resident than its limit, and counts no kernel buffers.
//   - It runs no exec and no port-forward, writes no Events, and has fresh counters. On 1.30 it counts no processes.
//   - The statuses of a missing image and a crash loop are recorded from the real node, in recorded.go.
//   - Services have TCP cluster IPs only, with no affinity or traffic policy, and a pod cannot reach itself through one.
package native

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/index"
)

const (
	firstNodes = 3
	// startTimeout bounds the start of the control plane.
	startTimeout = 45 * time.Second
)

// A Cluster runs until its process ends, which ends all that it has started.
type Cluster struct {
	dir     string
	clients *kube.Clients
	plane   *controlPlane
	images  map[string]*image
	// minor is that of Kubernetes' version.
	minor string
	// lastNode and lastPod count the addresses that are given out. None is given twice.
	lastNode, lastPod atomic.Uint32
	// sandboxes has each pod's by its IPv4 address.
	sandboxes sync.Map
}

// Start starts a cluster of three nodes in the directory that Isolate has returned. images has the directory of an OCI
// layout for each name that a pod may use. The programs of the control plane must be on PATH.
func Start(ctx context.Context, dir string, images map[string]string) (c *Cluster, err error) {
	c = &Cluster{dir: dir, images: map[string]*image{}}
	for name, layout := range images {
		c.images[name] = newImage(layout, filepath.Join(dir, "images", filepath.Base(layout)))
	}
	if err := setUpHostNetwork(); err != nil {
		return nil, fmt.Errorf("set up the network: %w", err)
	}
	if c.plane, err = startControlPlane(ctx, dir); err != nil {
		return nil, err
	}
	c.clients = c.plane.clients
	version, err := c.clients.Typed.Discovery.ServerVersion()
	if err != nil {
		return nil, err
	}
	c.minor = version.Minor
	log.Print("native: Kubernetes ", version.GitVersion)
	if err := startProxy(ctx, c.clients); err != nil {
		return nil, fmt.Errorf("start the Services' proxy: %w", err)
	}
	if err := enforcePolicies(ctx, c.clients); err != nil {
		return nil, fmt.Errorf("enforce NetworkPolicies: %w", err)
	}
	for i := range firstNodes {
		if _, err := c.AddNode(ctx, fmt.Sprint("node-", i+1)); err != nil {
			return nil, err
		}
	}
	return c, c.plane.await(ctx, "the controllers run", func(ctx context.Context) error {
		_, err := c.clients.Typed.Core.ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// Kubeconfig returns the path of an administrator's kubeconfig.
func (c *Cluster) Kubeconfig() string { return c.plane.kubeconfig() }

// DialFrom opens a TCP connection to an address and a port, as the running pod with an IPv4 address would.
func (c *Cluster) DialFrom(ctx context.Context, podIP, address string) (conn net.Conn, err error) {
	err = c.inPod(podIP, func() error {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
		return err
	})
	return conn, err
}

// StartIn starts a program of the host's in the network of such a pod.
func (c *Cluster) StartIn(podIP string, cmd *exec.Cmd) error { return c.inPod(podIP, cmd.Start) }

func (c *Cluster) inPod(podIP string, work func() error) error {
	found, _ := c.sandboxes.Load(podIP)
	network, exists := found.(*sandbox)
	if !exists {
		return fmt.Errorf("no pod has the address %s", podIP)
	}
	return network.inside(work)
}

// Outage kills the control plane and DNS, and returns once they run again after span.
func (c *Cluster) Outage(ctx context.Context, span time.Duration) error {
	c.plane.stopKubernetes()
	time.Sleep(span)
	return c.plane.startKubernetes(ctx)
}

// BackUp saves etcd's data. restore stops the control plane and starts it on that, as after a disaster.
func (c *Cluster) BackUp(ctx context.Context) (restore func() error, err error) {
	snapshot, data := filepath.Join(c.dir, "snapshot"), filepath.Join(c.dir, "restored")
	return func() error {
		c.plane.stopKubernetes()
		_ = c.plane.etcd.Process.Kill()
		_ = c.plane.etcd.Wait()
		if out, err := exec.CommandContext(ctx, "etcdctl", "snapshot", "restore", snapshot, "--data-dir", data).CombinedOutput(); err != nil {
			return fmt.Errorf("restore etcd: %w: %s", err, out)
		}
		return errors.Join(c.plane.startEtcd(ctx, data), c.plane.startKubernetes(ctx))
	}, exec.CommandContext(ctx, "etcdctl", "snapshot", "save", snapshot).Run()
}

// Is130 reports whether the cluster has Kubernetes 1.30.
func (c *Cluster) Is130() bool { return c.minor == "30" }

// persist repeats a request to the API server until it succeeds, its object is gone, or ctx ends.
func persist(ctx context.Context, what string, request func() error) {
	const pause, quietTries = 200 * time.Millisecond, 10
	tries := 0
	_ = wait.PollUntilContextCancel(ctx, pause, true, func(context.Context) (bool, error) {
		err := request()
		done := err == nil || apierrors.IsNotFound(err) || ctx.Err() != nil
		// Only an answer of the server's is worth a line: an outage is some test's doing.
		if tries++; !done && tries == quietTries && apierrors.ReasonForError(err) != metav1.StatusReasonUnknown {
			log.Printf("native: cannot %s: %v", what, err)
		}
		return done, nil
	})
}

// whole is the Keep of a mirror that keeps all of each object.
func whole[T index.Object](object T) T { return object }

// watchPods calls changed, which must not block, for each change of a node's pods until ctx ends.
func (c *Cluster) watchPods(ctx context.Context, node string, changed func(before, after *corev1.Pod)) error {
	return kube.NewMirror(c.clients.Typed.Core.Pods(metav1.NamespaceAll), kube.Source[*corev1.Pod, *corev1.Pod]{
		What: "the pods of " + node, Fields: "spec.nodeName=" + node, Keep: whole[*corev1.Pod], OnChange: changed,
	}).Start(ctx, new(sync.WaitGroup))
}
