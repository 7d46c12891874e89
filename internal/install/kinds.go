package install

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"slices"

	"github.com/nuclio/errors"
	"k8s.io/apimachinery/pkg/api/meta"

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
}

// configuredKinds returns the further kinds of the environment, and whether it has any word on them.
func configuredKinds() (kinds []FurtherKind, given bool, err error) {
	text := os.Getenv(kindsKey)
	if text == "" {
		return nil, false, nil
	}
	if json.Unmarshal([]byte(text), &kinds) != nil || slices.ContainsFunc(kinds, func(kind FurtherKind) bool {
		return kind.Name == "" || kind.Size != "" && !sizePathForm.MatchString(kind.Size)
	}) {
		return nil, false, errors.Errorf(`%s is %q: give a list such as [{"name": "rollouts.argoproj.io", "sizePath": ".spec.replicas"}]`, kindsKey, text)
	}
	return kinds, true, nil
}

// Resolve returns the further kinds that the cluster has, and the names of those that it lacks.
func (s Spec) Resolve(clients *kube.Clients) (kinds []object.Kind, missing []string, err error) {
	for _, further := range s.Kinds {
		found, err := live.Kinds(clients, further.Name)
		switch {
		case meta.IsNoMatchError(err):
			missing = append(missing, further.Name)
		case err != nil:
			return nil, nil, err
		case !found[0].Known():
			found[0].Paths = object.Paths{Size: cmp.Or(further.Size, ".spec.replicas"), Selector: further.Selector}
			kinds = append(kinds, found[0])
		}
	}
	return kinds, missing, nil
}
