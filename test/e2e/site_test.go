//go:build cluster

package e2e

import (
	"cmp"
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/object"
)

// This file has what differs between the local cluster and someone's own.

func registry() string { return cmp.Or(os.Getenv("E2E_REGISTRY"), "local.test") }

// hostIP is where pods reach the test's own servers.
func hostIP() string { return cmp.Or(os.Getenv("E2E_HOST_IP"), "198.18.0.1") }

// needsLocalCluster skips a test that stops the API server, or plays the node's registry.
func needsLocalCluster(t *testing.T) {
	t.Helper()
	if os.Getenv("E2E_REGISTRY") != "" {
		t.Skip("this needs the local cluster")
	}
}

func image(name string) string {
	tag, err := os.ReadFile(filepath.Join(root, "bin", name+".tag"))
	if err != nil {
		log.Fatal(err, ": run the tests with make e2e")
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
	return book, kube.NewMirror(clients.Typed.Core.Pods(metav1.NamespaceAll), kube.Source[*corev1.Pod, *object.Pod]{
		What: "the DLX's pods", Labels: "component=dlx", Keep: object.ReadPod,
		OnChange: func(_, pod *object.Pod) {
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
