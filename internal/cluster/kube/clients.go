// Package kube talks to the API server: it connects, reads and writes single workloads, retries, and mirrors a resource
// through a watch. It knows nothing of apps and their life cycle.
package kube

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/torpor/torpor/internal/core/fault"
)

// Clients reach one API server.
type Clients struct {
	Config  *rest.Config
	Typed   Typed
	Dynamic dynamic.Interface

	// knowsFields means that the last watch of workloads has found a server that is no newer than this program.
	knowsFields atomic.Bool
}

// LoadConfig reads the kubeconfig at path. An empty path means the pod's own service account.
func LoadConfig(path string) (*rest.Config, error) {
	if path == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fault.Explain(err, "no kubeconfig was given and this is not a pod with a service account: "+
				"give the path of a kubeconfig")
		}
		return config, nil
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: path}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	return config, Unreadable(err)
}

// Unreadable explains an error from loading a kubeconfig, and returns nil for nil.
func Unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fault.Explain(err, fmt.Sprintf("cannot read the kubeconfig: %s; give the path of a valid one", fault.Text(err.Error())))
}

// Connect makes the clients. It sends no request.
func Connect(base *rest.Config) (*Clients, error) {
	config := rest.CopyConfig(base)
	// A wake must not queue behind other writes. The server's own fairness still limits the rate.
	config.QPS = -1
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, Unreadable(err)
	}
	binary := rest.CopyConfig(config)
	binary.ContentType = runtime.ContentTypeProtobuf
	binary.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	typed, err := newTyped(binary)
	if err != nil {
		return nil, Unreadable(err)
	}
	return &Clients{Config: config, Typed: typed, Dynamic: untyped}, nil
}

// PodNamespace returns the namespace of the pod that this process runs in, or "" outside one.
func PodNamespace() string {
	name, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(name))
}

// Open makes the clients for the kubeconfig at path, as LoadConfig reads it.
func Open(path string) (*Clients, error) {
	config, err := LoadConfig(path)
	if err != nil {
		return nil, err
	}
	return Connect(config)
}
