package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file finds the keys that are meant for Torpor, and the settings that they stand for.

// gather returns the values by their keys. The workload's overrule its Namespace's, and on either an annotation overrules a label.
func gather(workload, namespace metav1.ObjectMeta) map[string]string {
	values := map[string]string{}
	for _, source := range []metav1.ObjectMeta{namespace, workload} {
		own := labels.Merge(model.TorporKeys(source.Labels), model.TorporKeys(source.Annotations))
		if own.Has(risk.AcceptKey) && values[risk.AcceptKey] != "" {
			own[risk.AcceptKey] = tidy(values[risk.AcceptKey]) + ", " + tidy(own[risk.AcceptKey])
		}
		// Where the label and the annotation disagree, the one that opts out wins.
		if label, ok := source.Labels[EnabledKey]; ok {
			if on, err := parseBool(source.Annotations[EnabledKey]); on || err != nil {
				own[EnabledKey] = label
			}
		}
		maps.Copy(values, own)
	}
	delete(values, stored.RecordKey)
	delete(values, stored.SuspendedKey)
	delete(values, stored.SwitchedKey)
	return values
}

// name returns what follows the prefix of a key, however that is spelt.
func name(key string) string {
	return strings.ToLower(strings.TrimLeft(key[max(strings.Index(key, "/"), len("torpor")):], "/.-_"))
}

func nearest(key string, known []Setting) string {
	key = model.Prefix + name(key)
	return slices.MinFunc(known, func(a, b Setting) int {
		return cmp.Or(levenshtein.ComputeDistance(key, a.Key)-levenshtein.ComputeDistance(key, b.Key), cmp.Compare(a.Key, b.Key))
	}).Key
}

// optsOut reports whether a key that is no setting looks like a wish to be left alone.
func optsOut(key string, on bool) bool {
	switch name(key) {
	case "enable", "enabled":
		return !on
	case "disable", "disabled", "ignore", "exclude", "skip":
		return on
	}
	return false
}

// Misplaced returns a warning for each setting among the keys of a pod template, where Torpor does not read it. Charts
// often put the same keys in both places, so one that the workload has too is left out.
func Misplaced(onPods []string, workload metav1.ObjectMeta) (warnings []string) {
	for _, key := range onPods {
		if !metav1.HasLabel(workload, key) && !metav1.HasAnnotation(workload, key) && len(warnings) < mostUnknown {
			warnings = append(warnings, key+" is on its pod template, where it does nothing: move it to the workload's own metadata")
		}
	}
	return warnings
}
