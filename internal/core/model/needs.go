package model

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/ephemeral"
)

// Needs are all that decides whether a pod fits on a node, and within a quota.
type Needs struct {
	// Requests count the pod itself too.
	Requests, Limits Amounts   `json:",omitempty"`
	Nodes            NodeRules `json:",omitzero"`
	// Near and Apart are its required affinity and anti-affinity to other pods, and Spread its required spread.
	Near, Apart []corev1.PodAffinityTerm          `json:",omitempty"`
	Spread      []corev1.TopologySpreadConstraint `json:",omitempty"`
	HostPorts   []corev1.ContainerPort            `json:",omitempty"`
	// Claims name its persistent volume claims.
	Claims []string `json:",omitempty"`
	// Devices are its claims through Dynamic Resource Allocation.
	Devices []corev1.PodResourceClaim `json:",omitempty"`

	// A quota's scope asks for these.
	PriorityClass                  string `json:",omitempty"`
	HasDeadline, CrossesNamespaces bool   `json:",omitempty"`
}

// NodeRules say which nodes a pod accepts.
type NodeRules struct {
	Selector    map[string]string    `json:",omitempty"`
	Affinity    *corev1.NodeSelector `json:",omitempty"`
	Tolerations []corev1.Toleration  `json:",omitempty"`
}

// PackedNeeds are Needs of which all pods that have the same share one copy. They can be compared.
type PackedNeeds struct{ text unique.Handle[string] }

// Unpack returns the needs. The zero value has none.
func (p PackedNeeds) Unpack() *Needs {
	var needs Needs
	if p != (PackedNeeds{}) {
		_ = json.Unmarshal([]byte(p.text.Value()), &needs) // readNeeds has written it.
	}
	return &needs
}

func readNeeds(pod *corev1.Pod) PackedNeeds {
	spec, options := &pod.Spec, resourcehelper.PodResourcesOptions{UseStatusResources: true}
	needs := Needs{
		Requests: ReadAmounts(resourcehelper.PodRequests(pod, options)), Limits: ReadAmounts(resourcehelper.PodLimits(pod, options)),
		Nodes:   NodeRules{Selector: spec.NodeSelector, Tolerations: spec.Tolerations},
		Devices: spec.ResourceClaims, PriorityClass: spec.PriorityClassName, HasDeadline: spec.ActiveDeadlineSeconds != nil,
	}
	needs.Requests[corev1.ResourcePods] = 1
	if spec.Affinity != nil {
		needs.readAffinity(spec.Affinity)
	}
	for _, spread := range spec.TopologySpreadConstraints {
		if spread.WhenUnsatisfiable == corev1.DoNotSchedule {
			needs.Spread = append(needs.Spread, withOwnLabels(spread, pod.Labels))
		}
	}
	for _, container := range lasting(*spec) {
		needs.HostPorts = append(needs.HostPorts, slices.DeleteFunc(slices.Clone(container.Ports),
			func(port corev1.ContainerPort) bool { return port.HostPort == 0 })...)
	}
	for i, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			needs.Claims = append(needs.Claims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			needs.Claims = append(needs.Claims, ephemeral.VolumeClaimName(pod, &spec.Volumes[i]))
		}
	}
	text, _ := json.Marshal(needs) // It is made of API types.
	return PackedNeeds{unique.Make(string(text))}
}

func (n *Needs) readAffinity(affinity *corev1.Affinity) {
	var preferred []corev1.WeightedPodAffinityTerm
	if nodes := affinity.NodeAffinity; nodes != nil {
		n.Nodes.Affinity = nodes.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if near := affinity.PodAffinity; near != nil {
		n.Near, preferred = near.RequiredDuringSchedulingIgnoredDuringExecution, near.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if apart := affinity.PodAntiAffinity; apart != nil {
		n.Apart = apart.RequiredDuringSchedulingIgnoredDuringExecution
		preferred = slices.Concat(preferred, apart.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	terms := slices.Concat(n.Near, n.Apart)
	for _, weighted := range preferred {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	n.CrossesNamespaces = slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}

// withOwnLabels puts a constraint's matchLabelKeys into its selector. The API server does that only from Kubernetes 1.34.
func withOwnLabels(spread corev1.TopologySpreadConstraint, podLabels map[string]string) corev1.TopologySpreadConstraint {
	spread.LabelSelector = spread.LabelSelector.DeepCopy()
	for _, key := range spread.MatchLabelKeys {
		if value, given := podLabels[key]; given && spread.LabelSelector != nil {
			spread.LabelSelector = metav1.AddLabelToSelector(spread.LabelSelector, key, value)
		}
	}
	return spread
}

// templateNeeds returns those of a pod that is yet to be made. The API server will take each limit for a request that is
// not given.
func templateNeeds(template corev1.PodTemplateSpec) PackedNeeds {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Spec.Containers, pod.Spec.InitContainers = slices.Clone(pod.Spec.Containers), slices.Clone(pod.Spec.InitContainers)
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			containers[i].Resources.Requests = requestsOrLimits(containers[i].Resources)
		}
	}
	return readNeeds(pod)
}

func requestsOrLimits(given corev1.ResourceRequirements) corev1.ResourceList {
	all := corev1.ResourceList{}
	maps.Copy(all, given.Limits)
	maps.Copy(all, given.Requests)
	return all
}

// Devices stands among the resources that a pod lacks for those of Dynamic Resource Allocation.
const Devices corev1.ResourceName = "devices"

var insufficient = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)

// Unscheduled is what the scheduler has said of a pod that has no node.
type Unscheduled struct {
	// Refused means that it has found no node, and Lacks names the resources of which some had too little.
	Refused bool
	Lacks   []corev1.ResourceName
	// Nominated is the node on which it is preempting other pods for this one.
	Nominated string
	// Gated means that it may not look at the pod yet.
	Gated bool
}

func readUnscheduled(raw *corev1.Pod) *Unscheduled {
	u := &Unscheduled{Nominated: raw.Status.NominatedNodeName, Gated: len(raw.Spec.SchedulingGates) > 0}
	for _, condition := range raw.Status.Conditions {
		if condition.Type != corev1.PodScheduled || condition.Reason != corev1.PodReasonUnschedulable {
			continue
		}
		u.Refused = true
		for _, match := range insufficient.FindAllStringSubmatch(condition.Message, -1) {
			u.Lacks = append(u.Lacks, corev1.ResourceName(match[1]))
		}
		if strings.Contains(condition.Message, "cannot allocate all claims") {
			u.Lacks = append(u.Lacks, Devices)
		}
		if strings.Contains(condition.Message, "Too many pods") {
			u.Lacks = append(u.Lacks, corev1.ResourcePods)
		}
	}
	slices.Sort(u.Lacks)
	u.Lacks = slices.Compact(u.Lacks)
	return u
}
