package install

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
)

// KindsKey is the environment variable that lists an install's custom kinds as JSON. The chart sets it.
const KindsKey = "TORPOR_KINDS"

var pathForm = regexp.MustCompile(`^\.spec(\.[\w-]+)+$`)

// ParseKinds reads the value of KindsKey.
func ParseKinds(text string) (kinds []stored.CustomKind, err error) {
	if json.Unmarshal([]byte(text), &kinds) != nil || slices.ContainsFunc(kinds, func(kind stored.CustomKind) bool {
		return kind.Name == "" || kind.Size != "" && !pathForm.MatchString(kind.Size)
	}) {
		return nil, fmt.Errorf(`%s is %q: give a list such as [{"name": "rollouts.argoproj.io", "sizePath": ".spec.replicas"}]`,
			KindsKey, text)
	}
	for _, kind := range kinds {
		if err := cmp.Or(checkSwitch(kind), checkPodLabels(kind.PodLabels)); err != nil {
			return nil, fmt.Errorf("%s, the chart's kinds: %s: %w", KindsKey, kind.Name, err)
		}
	}
	return kinds, nil
}

func checkSwitch(kind stored.CustomKind) error {
	switch sleep := kind.Sleep; {
	case !sleep.Exists():
	case (sleep.Path == "") == (sleep.Annotation == ""):
		return errors.New("its sleep needs either a path or an annotation")
	case sleep.Path != "" && !pathForm.MatchString(sleep.Path):
		return fmt.Errorf("%q is no path into its spec: give one such as .spec.suspend", sleep.Path)
	case sleep.Value == "" || strings.ContainsAny(string(sleep.Value[:1]), "{["):
		return errors.New("its sleep needs a value that is a string, a number, true or false")
	case sleep.Value == kind.WakeValue:
		return errors.New("its wakeValue is the value for sleep")
	case sleep.Annotation != "" && (sleep.Value.Text() == nil || kind.WakeValue != "" && kind.WakeValue.Text() == nil):
		return fmt.Errorf("the annotation %s can only hold a string: put its value in quotes", sleep.Annotation)
	}
	return nil
}

func checkPodLabels(pattern map[string]string) error {
	named := len(pattern) == 0
	for key, value := range pattern {
		if len(validation.IsQualifiedName(key))+
			len(validation.IsValidLabelValue(strings.ReplaceAll(value, model.NamePlaceholder, "x"))) > 0 {
			return fmt.Errorf("%s: %q in its podLabels is not a valid label", key, value)
		}
		named = named || strings.Contains(value, model.NamePlaceholder)
	}
	if !named {
		return errors.New("its podLabels would be the same for every object: put " + model.NamePlaceholder +
			" where the operator puts the object's name")
	}
	return nil
}

// Complete fills in what an entry leaves to its name, and to the defaults.
func Complete(kind stored.CustomKind) stored.CustomKind {
	if sleep := kind.Sleep; sleep.Value == "0" && cmp.Or(kind.Size, sleep.Path) == sleep.Path {
		kind.Size, kind.Sleep = sleep.Path, model.Switch{}
	}
	known := scaling.KnownEntry(kind.Name)
	kind.Size, kind.Selector = cmp.Or(kind.Size, known.Size), cmp.Or(kind.Selector, known.Selector)
	kind.Sleep = cmp.Or(kind.Sleep, known.Sleep)
	if len(kind.PodLabels) == 0 {
		kind.PodLabels = known.PodLabels
	}
	return kind
}

// Entries returns the install's custom kinds, whether or not the cluster has them.
func (s *Spec) Entries() []stored.CustomKind { return slices.Concat(s.Kinds, s.SwitchedKinds) }

// SetEntries replaces them.
func (s *Spec) SetEntries(all []stored.CustomKind) { s.Kinds, s.SwitchedKinds = all, nil }

// CustomKinds returns the custom kinds that the cluster has.
func (s Spec) CustomKinds() (kinds []model.Kind) {
	for _, entry := range s.Entries() {
		if kind := KindOf(entry); kind.Name != "" && !scaling.IsBuiltIn(kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// KindOf returns the kind that an entry describes. It has no name if the cluster lacks it.
func KindOf(entry stored.CustomKind) model.Kind {
	return model.Kind{
		Name: entry.Kind, Resource: schema.ParseGroupResource(entry.Name).WithVersion(entry.Version),
		Paths: model.Paths{Size: cmp.Or(entry.Size, ".spec.replicas"), Selector: entry.Selector},
		Sleep: entry.Sleep, WakeValue: entry.WakeValue, PodLabels: labels.Set(entry.PodLabels).String(),
	}
}
