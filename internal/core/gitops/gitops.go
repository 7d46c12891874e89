// Package gitops knows the tools that put a size from git back, and the setting that stops each. It does no I/O.
package gitops

import (
	"fmt"
	"strings"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
)

// A Tool is a GitOps controller.
type Tool string

// The tools, as a message names them.
const (
	ArgoCD        Tool = "Argo CD"
	Kustomization Tool = "a Flux Kustomization"
	HelmRelease   Tool = "a Flux HelmRelease"
)

// ByManager returns the tool that writes as a field manager, or "".
func ByManager(manager string) Tool {
	switch {
	case strings.HasPrefix(manager, "argocd"):
		return ArgoCD
	case manager == "kustomize-controller":
		return Kustomization
	case manager == "helm-controller":
		return HelmRelease
	}
	return ""
}

// Enrolment says how the apps are enrolled that a setting must cover.
type Enrolment struct {
	// Namespaces are those that enrol their workloads.
	Namespaces []string
	// CustomKinds have apps too.
	CustomKinds []model.Kind
}

// Advice returns where a tool's setting goes, and the setting as YAML.
func (t Tool) Advice(e Enrolment) (where, setting string) {
	switch t {
	case ArgoCD:
		return "the data of the ConfigMap argocd-cm", "resource.customizations.ignoreDifferences.all: |\n" +
			"  jqPathExpressions:\n    - '" + e.expression() + "'"
	case Kustomization:
		return "the Kustomization's spec, which takes Flux 2.9 or its kustomize-controller 1.9", "ignore:" + e.rules("  ")
	case HelmRelease:
	}
	return "the HelmRelease's spec", "driftDetection:\n  mode: enabled\n  ignore:" + e.rules("    ")
}

// A field is one that Torpor changes in each object of a kind.
type field struct {
	kind string
	keys []string
}

func (f field) jq() string {
	if len(f.keys) == 3 && f.keys[0] == "metadata" {
		return fmt.Sprintf(".metadata.annotations[%q]", f.keys[2])
	}
	return "." + strings.Join(f.keys, ".")
}

func (f field) pointer() (pointer string) {
	for _, key := range f.keys {
		pointer += "/" + strings.ReplaceAll(key, "/", "~1")
	}
	return pointer
}

func (e Enrolment) fields() (all []field) {
	for _, kind := range append(scaling.BuiltInKinds(), e.CustomKinds...) {
		all = append(all, field{kind.Name, scaling.Of(kind).Traits().Written()})
	}
	return append(all, field{model.CronJobKind().Name, model.Fields(".spec.suspend")})
}

// expression selects by what is in git as well as in the cluster, since Argo CD runs it on both.
func (e Enrolment) expression() string {
	enabled := fmt.Sprintf(`(.metadata.labels[%[1]q] // .metadata.annotations[%[1]q])`, settings.EnabledKey)
	tests := []string{enabled + ` == "true"`,
		fmt.Sprintf(`(.kind == "CronJob" and (.metadata.labels[%[1]q] // .metadata.annotations[%[1]q]))`, settings.GroupKey)}
	for _, namespace := range e.Namespaces {
		tests = append(tests, fmt.Sprintf(`(.metadata.namespace == %q and .kind != "Job" and %s != "false")`, namespace, enabled))
	}
	var choices []string
	for _, f := range e.fields() {
		choices = append(choices, fmt.Sprintf(`(select(.kind == %q) | %s)`, f.kind, f.jq()))
	}
	return "select(" + strings.Join(tests, " or ") + ") | (" + strings.Join(choices, ", ") + ")"
}

func (e Enrolment) rules(indent string) string {
	var rules strings.Builder
	for _, f := range e.fields() {
		fmt.Fprintf(&rules, "\n%s- {paths: [%s], target: {kind: %s}}", indent, f.pointer(), f.kind)
	}
	return rules.String()
}
