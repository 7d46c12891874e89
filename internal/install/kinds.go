package install

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/internal/object"
)

// kindsKey is the environment variable that lists an install's further kinds as JSON. The chart sets it.
const kindsKey = "TORPOR_KINDS"

var sizePathForm = regexp.MustCompile(`^\.spec(\.[\w-]+)+$`)

// A FurtherKind has a scale subresource, and its objects can be apps.
type FurtherKind struct {
	// Name is RESOURCE.GROUP, as a CustomResourceDefinition is named.
	Name string `json:"name"`
	object.Paths
	// Kind and Version are what the cluster had when the install last started. They are empty if it lacked the kind.
	Kind    string `json:"kind,omitempty"`
	Version string `json:"version,omitempty"`
}

// configuredKinds returns the further kinds of the environment, and whether it has any word on them.
func configuredKinds(clients *kube.Clients) (kinds []FurtherKind, given bool, err error) {
	text := os.Getenv(kindsKey)
	if text == "" {
		return nil, false, nil
	}
	if json.Unmarshal([]byte(text), &kinds) != nil || slices.ContainsFunc(kinds, func(kind FurtherKind) bool {
		return kind.Name == "" || kind.Size != "" && !sizePathForm.MatchString(kind.Size)
	}) {
		return nil, false, fmt.Errorf(`%s is %q: give a list such as [{"name": "rollouts.argoproj.io", "sizePath": ".spec.replicas"}]`, kindsKey, text)
	}
	for i := range kinds {
		found, err := live.Kinds(clients, kinds[i].Name)
		if err == nil {
			kinds[i].Name, kinds[i].Kind, kinds[i].Version = found[0].Resource.GroupResource().String(), found[0].Name, found[0].Resource.Version
		} else if !meta.IsNoMatchError(err) {
			return nil, false, err
		}
	}
	return kinds, true, nil
}

// Further returns the further kinds that the cluster has.
func (s Spec) Further() (kinds []object.Kind) {
	for _, further := range s.Kinds {
		kind := object.Kind{
			Name: further.Kind, Resource: schema.ParseGroupResource(further.Name).WithVersion(further.Version),
			Paths: object.Paths{Size: cmp.Or(further.Size, ".spec.replicas"), Selector: further.Selector},
		}
		if kind.Name != "" && !kind.Known() {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
