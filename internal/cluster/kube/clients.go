// Package kube talks to the API server: it connects, reads and writes single workloads, retries, and mirrors a resource
// through a watch. It knows nothing of apps and their life cycle.
package kube

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	autoscalingv2 "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	networkingv1 "k8s.io/client-go/kubernetes/typed/networking/v1"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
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

// Typed has the clients of the API groups that Torpor uses. client-go's whole clientset would keep the code of fifty
// more in every program.
type Typed struct {
	Apps           appsv1.AppsV1Interface
	Authentication authenticationv1.AuthenticationV1Interface
	Authorization  authorizationv1.AuthorizationV1Interface
	Autoscaling    autoscalingv2.AutoscalingV2Interface
	Batch          batchv1.BatchV1Interface
	Coordination   coordinationv1.CoordinationV1Interface
	Core           corev1.CoreV1Interface
	Slices         discoveryv1.DiscoveryV1Interface
	Networking     networkingv1.NetworkingV1Interface
	Resource       resourceclient.ResourceV1Interface
	Storage        storagev1.StorageV1Interface
	Discovery      discovery.DiscoveryInterface
}

func newTyped(config *rest.Config) (t Typed, err error) {
	// The first fails for whatever would fail the others. client-go gives them all one transport.
	if t.Discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return t, err
	}
	t.Apps, t.Batch, t.Core = appsv1.NewForConfigOrDie(config), batchv1.NewForConfigOrDie(config), corev1.NewForConfigOrDie(config)
	t.Authentication, t.Authorization = authenticationv1.NewForConfigOrDie(config), authorizationv1.NewForConfigOrDie(config)
	t.Autoscaling, t.Coordination = autoscalingv2.NewForConfigOrDie(config), coordinationv1.NewForConfigOrDie(config)
	t.Slices, t.Networking = discoveryv1.NewForConfigOrDie(config), networkingv1.NewForConfigOrDie(config)
	t.Resource, t.Storage = resourceclient.NewForConfigOrDie(config), storagev1.NewForConfigOrDie(config)
	return t, nil
}
