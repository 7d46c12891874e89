package model

import (
	"slices"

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
