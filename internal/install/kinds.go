package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/model"
	"github.com/torpor/torpor/internal/scaling"
	"github.com/torpor/torpor/internal/stored"
)

// kindsKey is the environment variable that lists an install's custom kinds as JSON. The chart sets it.
const kindsKey = "TORPOR_KINDS"

var pathForm = regexp.MustCompile(`^\.spec(\.[\w-]+)+$`)

// configuredKinds returns the custom kinds of the environment, and whether it has any word on them.
func configuredKinds(clients *kube.Clients) (kinds []stored.CustomKind, given bool, err error) {
	text := os.Getenv(kindsKey)
	if text == "" {
		return nil, false, nil
	}
	if kinds, err = parseKinds(text); err == nil {
		kinds, err = resolve(clients, kinds)
	}
	return kinds, err == nil, err
}

func parseKinds(text string) (kinds []stored.CustomKind, err error) {
	if json.Unmarshal([]byte(text), &kinds) != nil || slices.ContainsFunc(kinds, func(kind stored.CustomKind) bool {
		return kind.Name == "" || kind.Size != "" && !pathForm.MatchString(kind.Size)
	}) {
		return nil, fmt.Errorf(`%s is %q: give a list such as [{"name": "rollouts.argoproj.io", "sizePath": ".spec.replicas"}]`, kindsKey, text)
	}
	for _, kind := range kinds {
		if err := cmp.Or(checkSwitch(kind), checkPodLabels(kind.PodLabels)); err != nil {
			return nil, fmt.Errorf("%s, the chart's kinds: %s: %w", kindsKey, kind.Name, err)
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
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(strings.ReplaceAll(value, model.NamePlaceholder, "x"))) > 0 {
			return fmt.Errorf("%s: %q in its podLabels is not a valid label", key, value)
		}
		named = named || strings.Contains(value, model.NamePlaceholder)
	}
	if !named {
		return errors.New("its podLabels would be the same for every object: put " + model.NamePlaceholder + " where the operator puts the object's name")
	}
	return nil
}

// complete fills in what an entry leaves to its name, and to the defaults.
func complete(kind stored.CustomKind) stored.CustomKind {
	if sleep := kind.Sleep; sleep.Value == "0" && cmp.Or(kind.Size, sleep.Path) == sleep.Path {
		kind.Size, kind.Sleep = sleep.Path, model.Switch{}
	}
	known := scaling.KnownEntry(kind.Name)
	kind.Size, kind.Selector, kind.Sleep = cmp.Or(kind.Size, known.Size), cmp.Or(kind.Selector, known.Selector), cmp.Or(kind.Sleep, known.Sleep)
	if len(kind.PodLabels) == 0 {
		kind.PodLabels = known.PodLabels
	}
	return kind
}

// resolve returns the kinds with what the cluster has for each.
func resolve(clients *kube.Clients, given []stored.CustomKind) (kinds []stored.CustomKind, err error) {
	for _, kind := range given {
		found, err := kube.ResolveKind(clients, kind.Name)
		switch {
		case err == nil:
			kind.Name, kind.Kind, kind.Version = found[0].Resource.GroupResource().String(), found[0].Name, found[0].Resource.Version
		case !meta.IsNoMatchError(err):
			return nil, err
		}
		kinds = append(kinds, complete(kind))
	}
	return kinds, nil
}

// ResolveKinds records what the cluster now has for each kind that is in doubt, and returns the install.
func ResolveKinds(ctx context.Context, clients *kube.Clients, in *Install, inDoubt func(name string) bool) (*Install, error) {
	before, after := in.Entries(), in.Entries()
	for i, entry := range before {
		if inDoubt(entry.Name) {
			resolved, err := resolve(clients, before[i:i+1])
			if err != nil {
				return nil, err
			}
			after[i] = resolved[0]
		}
	}
	if reflect.DeepEqual(before, after) {
		return in, nil
	}
	return edit(ctx, clients, in, func(lease *coordinationv1.Lease) {
		// An upgrade may have brought other entries.
		if spec := Read(lease).Spec; reflect.DeepEqual(spec.Entries(), before) {
			spec.setEntries(after)
			lease.Annotations[stored.InstallKey] = stored.Rewrite(lease.Annotations[stored.InstallKey], spec)
		}
	})
}

// AddLikelyKinds stands in for the entries of an install that is gone: those of the environment, and the known kinds
// for which may reports true.
func (s *Spec) AddLikelyKinds(clients *kube.Clients, may func(model.Kind) bool) error {
	kinds, _, err := configuredKinds(clients)
	if err != nil {
		return err
	}
	known, err := resolve(clients, scaling.KnownEntries())
	for _, entry := range known {
		if entry.Kind != "" && !slices.ContainsFunc(kinds, func(k stored.CustomKind) bool { return k.Name == entry.Name }) && may(kindOf(entry)) {
			kinds = append(kinds, entry)
		}
	}
	s.setEntries(kinds)
	return err
}

// Entries returns the install's custom kinds, whether or not the cluster has them.
func (s *Spec) Entries() []stored.CustomKind { return slices.Concat(s.Kinds, s.SwitchedKinds) }

func (s *Spec) setEntries(all []stored.CustomKind) {
	s.Kinds, s.SwitchedKinds = nil, nil
	for _, kind := range all {
		if kind.Sleep.Exists() || len(kind.PodLabels) > 0 {
			s.SwitchedKinds = append(s.SwitchedKinds, kind)
		} else {
			s.Kinds = append(s.Kinds, kind)
		}
	}
}

// CustomKinds returns the custom kinds that the cluster has.
func (s Spec) CustomKinds() (kinds []model.Kind) {
	for _, entry := range s.Entries() {
		// An older Torpor that starts during an upgrade writes its own Kinds, and leaves SwitchedKinds.
		kinds = slices.DeleteFunc(kinds, func(other model.Kind) bool { return other.Resource.GroupResource().String() == entry.Name })
		if kind := kindOf(entry); kind.Name != "" && !scaling.IsBuiltIn(kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func kindOf(entry stored.CustomKind) model.Kind {
	return model.Kind{
		Name: entry.Kind, Resource: schema.ParseGroupResource(entry.Name).WithVersion(entry.Version),
		Paths: model.Paths{Size: cmp.Or(entry.Size, ".spec.replicas"), Selector: entry.Selector},
		Sleep: entry.Sleep, WakeValue: entry.WakeValue, PodLabels: labels.Set(entry.PodLabels).String(),
	}
}
