package model

import (
	"errors"
	"math"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// This file bounds quantities. To parse, compare or add one takes time and memory that grow with its exponent's value.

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
