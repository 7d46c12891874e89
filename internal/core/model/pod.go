package model

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/diagnose"
)

// A Pod is what Torpor needs to count, probe and dial a pod.
type Pod struct {
	metav1.ObjectMeta
	// Labels stand in for those of the metadata.
	Labels Labels
	// Workload is KIND/NAME, in lower case, of what controls the pod; a Deployment stands for its ReplicaSet.
	Workload string
	Node     string
	Needs    PackedNeeds
	// Unscheduled is nil unless the pod is live, and has no node.
	Unscheduled *Unscheduled
	IPs         []string
	// HostNetwork means that its IPs are its node's.
	HostNetwork bool
	Ports       []corev1.ContainerPort
	// Ready is the kubelet's verdict. It can stay true while the pod terminates.
	Ready bool
	// Unprobed means that a container has neither a readiness nor a startup probe, and so is Ready once it has started.
	Unprobed bool
	// Ended means that the pod has succeeded or failed, and will not run again.
	Ended   bool
	Finding diagnose.Finding
	// Restarts is the most that one of its containers has had.
	Restarts int32
	// Program is nil unless the pod reads the endpoints of other Services.
	Program *Program
	// Background is what it does while nobody uses it.
	Background Background
	// Checks stand between the pod and Ready. They are kept only while it is not, and has an address.
	Checks []Check
	// KubeletOnly means that no one but the kubelet can tell when its containers are ready.
	KubeletOnly bool
	// AwaitsGates means that they are, and that a readiness gate is shut.
	AwaitsGates bool
	// Fittings is nil for a pod with nothing but one container.
	Fittings *Fittings
}

// Live reports whether the pod runs or is going to.
func (p *Pod) Live() bool { return p.DeletionTimestamp == nil && !p.Ended }

// Serving reports whether the pod is ready and not on its way out.
func (p *Pod) Serving() bool { return p.Live() && p.Ready }

// HasCrashed reports whether a container of a live pod has ever ended when it should not have.
func (p *Pod) HasCrashed() bool {
	return p.Live() && (p.Restarts > 0 || p.Finding.Class == diagnose.Crash)
}

// PortNumber resolves a port given by name or number among ports. It returns 0 for an unknown name.
func PortNumber(port intstr.IntOrString, ports []corev1.ContainerPort) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}
	for _, known := range ports {
		if known.Name == port.StrVal && known.Protocol == corev1.ProtocolTCP {
			return known.ContainerPort
		}
	}
	return 0
}

func webPorts(container corev1.Container) []intstr.IntOrString {
	var numbers []int32
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
		if probe != nil && probe.HTTPGet != nil {
			numbers = append(numbers, PortNumber(probe.HTTPGet.Port, container.Ports))
		} else if probe != nil && probe.GRPC != nil {
			numbers = append(numbers, probe.GRPC.Port)
		}
	}
	var ports []intstr.IntOrString
	for _, number := range slices.Compact(numbers) {
		ports = append(ports, intstr.FromInt32(number))
	}
	for _, port := range container.Ports {
		if slices.Contains(numbers, port.ContainerPort) && port.Name != "" {
			ports = append(ports, intstr.FromString(port.Name))
		}
	}
	return ports
}

// ReadPod keeps the part of raw that Torpor needs.
func ReadPod(raw *corev1.Pod) *Pod {
	boundResources(&raw.Spec)
	pod := &Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: raw.Namespace, Name: raw.Name, UID: raw.UID, ResourceVersion: raw.ResourceVersion,
			CreationTimestamp: raw.CreationTimestamp, DeletionTimestamp: raw.DeletionTimestamp,
		},
		Workload:    controller(raw),
		Labels:      readLabels(raw.Labels),
		Node:        raw.Spec.NodeName,
		Needs:       readNeeds(raw),
		HostNetwork: raw.Spec.HostNetwork,
		Ended:       raw.Status.Phase == corev1.PodSucceeded || raw.Status.Phase == corev1.PodFailed,
	}
	for _, c := range raw.Status.Conditions {
		if c.Type == corev1.PodReady {
			// Only this reason tells a shut gate from a dead node, whose pods keep their other conditions.
			pod.Ready, pod.AwaitsGates = c.Status == corev1.ConditionTrue, c.Reason == "ReadinessGatesNotReady"
		}
	}
	for _, ip := range raw.Status.PodIPs {
		pod.IPs = append(pod.IPs, ip.IP)
	}
	if pod.Live() && pod.Node == "" {
		pod.Unscheduled = readUnscheduled(raw)
	}
	containers := lasting(raw.Spec)
	if fittings := readFittings(raw.Spec, containers); !fittings.plain() {
		pod.Fittings = fittings
	}
	for _, container := range containers {
		pod.Ports = append(pod.Ports, container.Ports...)
		pod.Unprobed = pod.Unprobed || container.ReadinessProbe == nil && container.StartupProbe == nil
	}
	pod.Background, pod.Program = readBackground(containers), readProgram(containers)
	pod.Background.addLease(raw)
	for _, status := range slices.Concat(raw.Status.InitContainerStatuses, raw.Status.ContainerStatuses) {
		pod.Restarts = max(pod.Restarts, status.RestartCount)
	}
	if pod.Live() && !pod.Ready {
		pod.Finding = diagnose.Pod(raw)
	}
	if pod.Live() && !pod.Ready && len(pod.IPs) > 0 {
		pod.readChecks(raw, containers)
	}
	return pod
}

// lasting returns the containers that run for as long as their pod.
func lasting(spec corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.Containers, slices.DeleteFunc(slices.Clone(spec.InitContainers),
		func(c corev1.Container) bool { return c.RestartPolicy == nil }))
}

func (p *Pod) readChecks(raw *corev1.Pod, containers []corev1.Container) {
	statuses := slices.Concat(raw.Status.ContainerStatuses, raw.Status.InitContainerStatuses)
	for _, container := range containers {
		var status corev1.ContainerStatus
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name }); i >= 0 {
			status = statuses[i]
		}
		if status.Ready {
			continue
		}
		check := Check{Ports: container.Ports, Running: status.State.Running != nil,
			Run: fmt.Sprint(container.Name, "/", status.RestartCount)}
		if container.StartupProbe != nil && !ptr.Deref(status.Started, false) {
			check.Probes = append(check.Probes, readProbe(container.StartupProbe, container))
		}
		if container.ReadinessProbe != nil {
			check.Probes = append(check.Probes, readProbe(container.ReadinessProbe, container))
		}
		p.KubeletOnly = p.KubeletOnly || slices.ContainsFunc(check.Probes, (*Probe).needsKubelet)
		p.Checks = append(p.Checks, check)
	}
	// Every container is ready and the pod is not: the node is in doubt, or the kubelet is about to say Ready.
	p.KubeletOnly = p.KubeletOnly || len(p.Checks) == 0
}

func controller(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return ""
	}
	if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; owner.Kind == "ReplicaSet" && hash != "" {
		return "deployment/" + strings.TrimSuffix(owner.Name, "-"+hash)
	}
	return KindName(owner.Kind, owner.Name)
}

// Diagnose says why a workload has no ready pod among pods.
func Diagnose(w *Workload, pods []*Pod) diagnose.Finding {
	var findings []diagnose.Finding
	for _, pod := range pods {
		if pod.Live() && !pod.Ready {
			findings = append(findings, pod.Finding)
		}
	}
	if worst := diagnose.Worst(findings); worst.Detail != "" {
		return worst
	}
	return w.Finding
}

// SortPods orders pods by name.
func SortPods(pods []*Pod) []*Pod {
	slices.SortFunc(pods, func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods
}

// Count returns how many of pods have a quality, such as (*Pod).Serving.
func Count(pods []*Pod, has func(*Pod) bool) int32 {
	var count int32
	for _, pod := range pods {
		if has(pod) {
			count++
		}
	}
	return count
}

// Exists reports whether the pod runs, or is on its way out. One that has ended and is kept, as a Job's is, does not.
func (p *Pod) Exists() bool { return !p.Ended || p.DeletionTimestamp != nil }

// A PodIndex finds the pods of any workload in one list.
type PodIndex struct {
	byNamespace map[string][]*Pod
	byWorkload  map[[2]string][]*Pod
}

// IndexPods indexes those of some pods that some workloads may have.
func IndexPods(pods []*Pod, workloads []*Workload) PodIndex {
	index := PodIndex{map[string][]*Pod{}, map[[2]string][]*Pod{}}
	for _, w := range workloads {
		if w.PodsBySelector {
			index.byNamespace[w.Namespace] = nil
		} else {
			index.byWorkload[[2]string{w.Namespace, w.String()}] = nil
		}
	}
	for _, pod := range pods {
		if others, wanted := index.byNamespace[pod.Namespace]; wanted {
			index.byNamespace[pod.Namespace] = append(others, pod)
		}
		key := [2]string{pod.Namespace, pod.Workload}
		if others, wanted := index.byWorkload[key]; wanted {
			index.byWorkload[key] = append(others, pod)
		}
	}
	return index
}

// Of returns a workload's pods, by name.
func (index PodIndex) Of(w *Workload) []*Pod {
	if !w.PodsBySelector {
		return SortPods(index.byWorkload[[2]string{w.Namespace, w.String()}])
	}
	return SortPods(slices.DeleteFunc(slices.Clone(index.byNamespace[w.Namespace]), func(pod *Pod) bool { return !w.Runs(pod) }))
}
