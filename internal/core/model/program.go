package model

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// A Reader is a program that finds a Service's pods by itself, and has ways of its own with Torpor's EndpointSlices.
type Reader string

// The readers, as a message names them.
const (
	Traefik      Reader = "Traefik"
	Contour      Reader = "Contour"
	AWS          Reader = "the AWS load balancer controller"
	F5           Reader = "F5's NGINX Ingress Controller"
	IngressNginx Reader = "ingress-nginx"
	OpenShift    Reader = "OpenShift's router"
	KubeDNS      Reader = "kube-dns"
)

// A Program is a reader that a pod runs.
type Program struct {
	Reader Reader
	// Version is nil if the image's tag has none.
	Version *version.Version
}

// readProgram goes by the end of an image's name, which mirrors keep. It returns nil for any other pod.
func readProgram(containers []corev1.Container) *Program {
	for _, container := range containers {
		name, tag := imageName(container.Image)
		var reader Reader
		switch {
		case name == "traefik" || strings.HasSuffix(name, "-library-traefik"):
			reader = Traefik
		case name == "contour":
			reader = Contour
		case name == "aws-load-balancer-controller":
			reader = AWS
		case name == "nginx-ingress" || name == "nginx-plus-ingress":
			reader = F5
		case name == "nginx-ingress-controller" || strings.Contains(container.Image, "ingress-nginx/controller"):
			reader = IngressNginx
		case strings.HasPrefix(name, "k8s-dns-kube-dns"):
			reader = KubeDNS
		default:
			continue
		}
		known, _ := version.ParseGeneric(tag) // A tag such as latest tells nothing.
		return &Program{reader, known}
	}
	return nil
}
