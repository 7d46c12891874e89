package room

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
)

const limitsPrefix = "limits."

var quotaRefusal = regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: `)

// A Quota is a ResourceQuota. What is used of it is counted from the pods, since its status lags them on both sides.
type Quota struct {
	metav1.ObjectMeta
	Hard   model.Amounts
	Scopes []corev1.ScopedResourceSelectorRequirement
}

// ReadQuota keeps the part of raw that Torpor needs.
func ReadQuota(raw *corev1.ResourceQuota) *Quota {
	q := &Quota{ObjectMeta: identity(raw), Hard: quotaAmounts(raw.Spec.Hard)}
	for _, scope := range raw.Spec.Scopes {
		q.Scopes = append(q.Scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := raw.Spec.ScopeSelector; selector != nil {
		q.Scopes = append(q.Scopes, selector.MatchExpressions...)
	}
	return q
}

// ReadRefusal returns what a pod has asked for, from a controller's message that a quota has refused it. That includes
// what a LimitRange or a webhook has added, and names only the resources that were short. Any other message gives nil.
func ReadRefusal(message string) model.Amounts {
	match := quotaRefusal.FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	asked := corev1.ResourceList{}
	for item := range strings.SplitSeq(match[1], ",") {
		name, amount, _ := strings.Cut(item, "=")
		if quantity, err := model.ParseQuantity(amount); err == nil {
			asked[corev1.ResourceName(name)] = quantity
		}
	}
	return quotaAmounts(asked)
}

// quotaAmounts names requests as a pod does. Of two names for one resource, the lower amount holds.
func quotaAmounts(list corev1.ResourceList) model.Amounts {
	amounts := model.Amounts{}
	for name, amount := range model.ReadAmounts(list) {
		if name = corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix)); name == "count/pods" {
			name = corev1.ResourcePods
		}
		if other, twice := amounts[name]; !twice || amount < other {
			amounts[name] = amount
		}
	}
	return amounts
}

// charge returns what a pod counts for in a quota.
func charge(needs *model.Needs) model.Amounts {
	all := model.Amounts{}
	maps.Copy(all, needs.Requests)
	for name, amount := range needs.Limits {
		all[limitsPrefix+name] = amount
	}
	return all
}

// covers reports whether a pod of the quota's namespace counts in it.
func (q *Quota) covers(p *pod) bool {
	return !slices.ContainsFunc(q.Scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !inScope(scope, p) })
}

func inScope(scope corev1.ScopedResourceSelectorRequirement, p *pod) bool {
	bestEffort := p.charge[corev1.ResourceCPU]+p.charge[corev1.ResourceMemory]+p.charge[corev1.ResourceLimitsCPU]+
		p.charge[corev1.ResourceLimitsMemory] == 0
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return p.needs.HasDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !p.needs.HasDeadline
	case corev1.ResourceQuotaScopeBestEffort:
		return bestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !bestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return p.needs.CrossesNamespaces
	case corev1.ResourceQuotaScopePriorityClass:
		named := slices.Contains(scope.Values, p.needs.PriorityClass) || len(scope.Values) == 0 && p.needs.PriorityClass != ""
		return named == (scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpExists)
	default:
		return false
	}
}
