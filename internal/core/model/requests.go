package model

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Requests are what pods ask of their nodes, in cores, GiB and whole GPUs.
type Requests struct {
	CPU    float64 `json:"cpu,omitempty"`
	Memory float64 `json:"memory,omitempty"`
	GPU    float64 `json:"gpu,omitempty"`
}

// Plus returns the sum.
func (r Requests) Plus(more Requests) Requests {
	return Requests{r.CPU + more.CPU, r.Memory + more.Memory, r.GPU + more.GPU}
}

// Times returns each amount multiplied.
func (r Requests) Times(factor float64) Requests {
	return Requests{r.CPU * factor, r.Memory * factor, r.GPU * factor}
}

// podRequests returns what a pod requests once it runs. What it requests as a whole stands for its containers' sum.
func podRequests(spec corev1.PodSpec) Requests {
	var sum Requests
	for _, container := range lasting(spec) {
		sum = sum.Plus(requests(container.Resources))
	}
	if spec.Resources != nil {
		whole := requests(*spec.Resources)
		sum.CPU, sum.Memory = max(sum.CPU, whole.CPU), max(sum.Memory, whole.Memory)
	}
	return sum
}

// requests takes a limit for a request that is not given, as the API server does when it admits the pod.
func requests(given corev1.ResourceRequirements) Requests {
	all := requestsOrLimits(given)
	r := Requests{CPU: all.Cpu().AsApproximateFloat64(), Memory: all.Memory().AsApproximateFloat64() / (1 << 30)}
	for name, amount := range all {
		if strings.HasSuffix(string(name), "/gpu") || name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe" {
			r.GPU += amount.AsApproximateFloat64()
		}
	}
	return r
}
