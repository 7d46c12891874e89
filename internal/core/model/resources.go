package model

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// mostAmount is more than any node has, and small enough that sums do not overflow.
const mostAmount = 1 << 50

// Amounts are of resources, counted as the scheduler does: CPU in thousandths, and all else in whole units.
type Amounts map[corev1.ResourceName]int64

// ReadAmounts converts quantities.
func ReadAmounts(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, len(list))
	for name, quantity := range list {
		scale := resource.Scale(0)
		if slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU}, name) {
			scale = resource.Milli
		}
		quantity = bounded(quantity)
		amounts[name] = min(quantity.ScaledValue(scale), mostAmount)
	}
	return amounts
}

// Add adds more to the amounts.
func (a Amounts) Add(more Amounts) {
	for name, amount := range more {
		a[name] += amount
	}
}

// RaiseTo raises each amount that is below the one in least.
func (a Amounts) RaiseTo(least Amounts) {
	for name, amount := range least {
		a[name] = max(a[name], amount)
	}
}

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

// The rest of this file bounds quantities. To parse, compare or add one takes time and memory that grow with its exponent's value.

var quantityForm = regexp.MustCompile(`^\s*[+-]?\d{0,30}(\.\d{0,30})?([eE][+-]?\d{1,2}|[A-Za-z]{0,2})\s*$`)

// ParseQuantity takes up to 30 digits on each side of the point, and two of an exponent.
func ParseQuantity(text string) (resource.Quantity, error) {
	if !quantityForm.MatchString(text) {
		return resource.Quantity{}, errors.New("give a quantity with an exponent of at most two digits")
	}
	return resource.ParseQuantity(text)
}

// DropAbsurdQuantities takes those that ParseQuantity would refuse out of a part of a custom object, which the API server
// has not parsed. No pod could be made with one.
func DropAbsurdQuantities(fields map[string]any) {
	absurd := func(value any) bool {
		text, isText := value.(string)
		return isText && !quantityForm.MatchString(text)
	}
	for key, value := range fields {
		switch inner := value.(type) {
		case map[string]any:
			for name, amount := range inner {
				if slices.Contains([]string{"requests", "limits", "overhead"}, key) && absurd(amount) {
					delete(inner, name)
				}
			}
			DropAbsurdQuantities(inner)
		case []any:
			for _, item := range inner {
				if object, isObject := item.(map[string]any); isObject {
					DropAbsurdQuantities(object)
				}
			}
		default:
			if (key == "sizeLimit" || key == "divisor") && absurd(value) {
				delete(fields, key)
			}
		}
	}
}

// bounded returns a quantity between 0 and mostAmount, on which arithmetic is cheap.
func bounded(quantity resource.Quantity) resource.Quantity {
	switch {
	case quantity.Sign() <= 0:
		return resource.Quantity{}
	case math.Abs(quantity.AsApproximateFloat64()) < mostAmount:
		return quantity
	}
	return *resource.NewQuantity(mostAmount, resource.DecimalSI)
}

// boundResources bounds, in place, all that a pod requests or is limited to.
func boundResources(spec *corev1.PodSpec) {
	lists := []corev1.ResourceList{spec.Overhead}
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			lists = append(lists, containers[i].Resources.Requests, containers[i].Resources.Limits)
		}
	}
	if spec.Resources != nil {
		lists = append(lists, spec.Resources.Requests, spec.Resources.Limits)
	}
	for _, list := range lists {
		for name, quantity := range list {
			if within := bounded(quantity); within != quantity {
				list[name] = within
			}
		}
	}
}
