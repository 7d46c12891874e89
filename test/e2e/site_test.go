//go:build cluster

package e2e

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/test/native"
)

// This file has what differs between the tiers: the native one, the local cluster with its real node, and someone's own.

// isNative reports whether the tests start a cluster of their own, with fake nodes.
func isNative() bool { return os.Getenv("E2E_TIER") != "real" }

func isOwnCluster() bool { return !isNative() && os.Getenv("E2E_REGISTRY") != "" }

// chooseTests adds the tests that are not for this tier to -test.skip. A test's name says where it runs:
//
//	Test…          on every tier
//	TestAlone_…    on every tier, while no other test uses the cluster
//	TestNode_…     on every tier, and in make test on the real node too
//	TestKubelet_…  on a real node only, since it needs a kubelet's own behaviour
//	TestNative_…   on the native tier only, since it needs nodes that come and die, IPv6, routing that lags, or NetworkPolicies
func chooseTests() error {
	flag.Parse()
	skipped := []string{"^TestNative_"}
	if isNative() {
		skipped = []string{"^TestKubelet_"}
	}
	// These have targets of their own.
	for _, name := range []string{"Soak", "GitOps", "LastRelease", "CostOf", "Llama"} {
		if !isAskedFor(name) {
			skipped = append(skipped, "^Test"+name)
		}
	}
	if given := flag.Lookup("test.skip").Value.String(); given != "" {
		skipped = append(skipped, given)
	}
	return flag.Set("test.skip", strings.Join(skipped, "|"))
}

func isAskedFor(name string) bool {
	return strings.Contains(flag.Lookup("test.run").Value.String(), name)
}

// tierPatience bounds each wait. An emulated node that is shared by many tests can take minutes to start a pod.
func tierPatience() time.Duration {
	if isNative() {
		return 50 * time.Second
	}
	return 10 * time.Minute
}

// startNative starts the native tier's cluster, and makes it that of every program that the tests run.
func startNative(ctx context.Context) (*native.Cluster, error) {
	dir, err := native.Isolate()
	if err != nil {
		return nil, err
	}
	images := map[string]string{}
	for _, name := range []string{"torpor", "sample", "busybox", "redis", "postgres", "etcd", "haproxy"} {
		images[image(name)] = imageLayout(name)
	}
	if isAskedFor("LastRelease") {
		images[image("last")] = imageLayout("last")
	}
	if isAskedFor("Llama") {
		images[image("llama")] = imageLayout("llama")
	}
	cluster, err := native.Start(ctx, dir, images)
	if err != nil {
		return nil, err
	}
	return cluster, os.Setenv("KUBECONFIG", cluster.Kubeconfig())
}

func registry() string {
	if isOwnCluster() {
		return os.Getenv("E2E_REGISTRY")
	}
	return "local.test"
}

// hostIP is where pods reach the test's own servers. The local cluster has the native tier's address.
func hostIP() string {
	if isOwnCluster() {
		return os.Getenv("E2E_HOST_IP")
	}
	return native.HostIP
}

// needsLocalCluster skips a test that stops the API server, plays a registry or a webhook, or needs a DLX on every node.
func needsLocalCluster(t *testing.T) {
	t.Helper()
	if isOwnCluster() {
		t.Skip("this needs the local cluster")
	}
}

// outage stops the API server, and returns once it runs again after span.
func outage(ctx context.Context, span time.Duration) error {
	if isNative() {
		return fakes.Outage(ctx, span)
	}
	_, err := execute(ctx, "", root+"hack/cluster/cluster.sh", "outage", fmt.Sprint(span.Seconds()))
	return err
}

func imageLayout(name string) string { return filepath.Join(root, "bin", "images", name) }

func image(name string) string {
	tag, err := os.ReadFile(imageLayout(name) + ".tag")
	if err != nil {
		log.Fatal(err, ": run the tests with make native or make e2e")
	}
	return registry() + "/" + name + ":" + strings.TrimSpace(string(tag))
}

func absentImage() string { return registry() + "/sample:absent" }

// A relayBook has every address that a DLX pod has had.
type relayBook struct {
	mu  sync.Mutex
	ips map[string]bool
}

func watchRelays(ctx context.Context) (*relayBook, error) {
	book := &relayBook{ips: map[string]bool{}}
	return book, kube.NewMirror(clients.Typed.Core.Pods(metav1.NamespaceAll), kube.Source[*corev1.Pod, *model.Pod]{
		What: "the DLX's pods", Labels: "component=dlx", Keep: model.ReadPod,
		OnChange: func(_, pod *model.Pod) {
			book.mu.Lock()
			defer book.mu.Unlock()
			if pod != nil && len(pod.IPs) > 0 {
				book.ips[pod.IPs[0]] = true
			}
		},
	}).Start(ctx, new(sync.WaitGroup))
}

// direct reports whether a pod gave the answer, and no DLX relayed it.
func (a answer) direct() bool {
	relays.mu.Lock()
	defer relays.mu.Unlock()
	return a.peer != "" && !relays.ips[a.peer]
}
