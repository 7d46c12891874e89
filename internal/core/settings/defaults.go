package settings

import (
	"errors"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has an install's defaults, which lie under those of a Namespace.

// ParseDefaults reads NAME=VALUE entries. A name may have the prefix torpor/.
func ParseDefaults(entries []string) (stored.Defaults, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	defaults := stored.Defaults{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		defaults[model.Prefix+strings.TrimPrefix(strings.TrimSpace(name), model.Prefix)] = value
	}
	read := Read(metav1.ObjectMeta{Annotations: defaults}, metav1.ObjectMeta{})
	switch _, enrols := defaults[EnabledKey]; {
	case enrols:
		return nil, errors.New(EnabledKey + " has no default: give a selector of namespaces")
	case read.Invalid != "":
		return nil, errors.New(read.Invalid)
	case len(read.Unknown) > 0:
		return nil, errors.New(strings.Join(read.Unknown, "; "))
	}
	return defaults, nil
}

// WithDefaults returns a Namespace that also has the defaults which it does not overrule.
func WithDefaults(namespace metav1.ObjectMeta, defaults stored.Defaults) metav1.ObjectMeta {
	if len(defaults) == 0 {
		return namespace
	}
	own, all := gather(metav1.ObjectMeta{}, namespace), maps.Clone(defaults)
	maps.DeleteFunc(all, func(key, _ string) bool { return metav1.HasLabel(namespace, key) })
	maps.Copy(all, namespace.Annotations)
	if accepted := defaults[risk.AcceptKey]; accepted != "" && own[risk.AcceptKey] != "" {
		all[risk.AcceptKey] = tidy(accepted) + ", " + tidy(own[risk.AcceptKey])
	}
	namespace.Annotations = all
	return namespace
}
