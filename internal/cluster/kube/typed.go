package kube

import (
	"k8s.io/client-go/discovery"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	authenticationv1 "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	autoscalingv2 "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	batchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	networkingv1 "k8s.io/client-go/kubernetes/typed/networking/v1"
	storagev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/rest"
)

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
	t.Storage = storagev1.NewForConfigOrDie(config)
	return t, nil
}
