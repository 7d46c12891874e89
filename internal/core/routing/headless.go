package routing

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// The callers of a headless Service dial a pod's own port, so only an address can tell the DLX whom they want. Each
// host therefore has a helper: a Service beside the DLX, with the pod's ports and an address of its own. Torpor's slice
// lists that address under the pod's name.

// MostHosts bounds the cluster IPs that one headless Service can make Torpor take.
const MostHosts = 32

// HelperSelector is the label selector of the helpers.
const HelperSelector = roleKey + "=" + helperRole

const roleKey, helperRole = model.Prefix + "role", "helper"

// A Host is what one name of a headless Service leads to.
type Host struct {
	// Name is that of a pod, or KIND/NAME for any pod of the workload.
	Name     string
	Workload *model.Workload
	// Hostname comes before the Service's name in the DNS. It may be empty.
	Hostname string
	// Ports are the pod's TCP ports, in order.
	Ports []int32
	// IPs are those of its helper, once that leads to the DLX.
	IPs []string
}

// Has reports whether a pod answers to the host.
func (h Host) Has(pod *model.Pod) bool {
	return h.Workload.Runs(pod) && (h.Name == pod.Name || h.Name == h.Workload.String())
}

// IsHeadless reports whether the Service's name gives the pods' own addresses.
func IsHeadless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

// TargetPorts returns the TCP ports of a workload's pods that a Service's callers can dial, in order. Through a headless
// Service that is any port, so it takes all that the pods declare.
func TargetPorts(service *corev1.Service, w *model.Workload) []int32 {
	var numbers []int32
	for _, port := range service.Spec.Ports {
		if number := model.PortNumber(port.TargetPort, w.Ports); number != 0 && IsTCP(port) {
			numbers = append(numbers, number)
		}
	}
	for _, port := range w.Ports {
		if IsHeadless(service) && port.Protocol == corev1.ProtocolTCP {
			numbers = append(numbers, port.ContainerPort)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Hosts returns those that a workload of some size has behind a headless Service. It stops at one more than MostHosts.
func Hosts(service *corev1.Service, w *model.Workload, size int32) []Host {
	whole := Host{Name: w.String(), Workload: w, Ports: TargetPorts(service, w)}
	if w.Names.Subdomain != service.Name {
		return []Host{whole}
	}
	if !w.Names.Numbered {
		whole.Hostname = w.Names.Hostname
		return []Host{whole}
	}
	hosts := make([]Host, min(size, MostHosts+1))
	for i := range hosts {
		name := fmt.Sprint(w.Names.Prefix, w.Name, "-", int(w.Names.First)+i)
		hosts[i] = Host{Name: name, Workload: w, Hostname: name, Ports: whole.Ports}
	}
	return hosts
}

// IsHelper reports whether a Service of the DLX's namespace is a helper.
func IsHelper(service *corev1.Service) bool { return service.Labels[roleKey] == helperRole }

// HelperName returns the name of the helper that stands for a host.
func HelperName(of stored.Helper) string {
	sum := sha256.Sum256(fmt.Append(nil, of.Workload, " ", of.Service, " ", of.Host))
	return fmt.Sprintf("torpor-%x", sum[:8])
}

// Helper returns a helper as it should be, and whether it is so already. current has only metadata if there is none yet.
func Helper(current *corev1.Service, of stored.Helper, ports []int32,
	dlxPort func(stored.PortClaim) int32) (wanted *corev1.Service, done bool) {
	wanted = current.DeepCopy()
	wanted.Labels = labels.Merge(wanted.Labels, labels.Set{roleKey: helperRole})
	of.Mark(&wanted.ObjectMeta)
	wanted.Spec.Selector, wanted.Spec.IPFamilyPolicy, wanted.Spec.Ports = DLXLabels(), new(corev1.IPFamilyPolicyPreferDualStack), nil
	for _, port := range ports {
		name := strconv.Itoa(int(port))
		wanted.Spec.Ports = append(wanted.Spec.Ports, corev1.ServicePort{
			Name: name, Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(dlxPort(of.Claim(name))),
		})
	}
	return wanted, equality.Semantic.DeepEqual(current, wanted)
}

func headlessSlice(service *corev1.Service, family corev1.IPFamily, goal Goal) *discoveryv1.EndpointSlice {
	s := emptySlice(service, family, goal)
	metav1.SetMetaDataLabel(&s.ObjectMeta, corev1.IsHeadlessService, "")
	var declared []corev1.ContainerPort
	for _, host := range goal.Hosts {
		declared = append(declared, host.Workload.Ports...)
		if ip := ofFamily(host.IPs, family); ip != "" {
			s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{Addresses: []string{ip}, Hostname: given(host.Hostname),
				Conditions: conditions(true, false)})
		}
	}
	for _, port := range service.Spec.Ports {
		if number := model.PortNumber(port.TargetPort, declared); number != 0 && IsTCP(port) {
			s.Ports = append(s.Ports, slicePort(port, number))
		}
	}
	return s
}
