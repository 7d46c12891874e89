package ui

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/pkg/workload"
)

// A filter is what has been typed above the list, as the commands would read it.
type filter struct {
	// Words are each a part of an app's ID, or of its group's name.
	Words        []string      `json:"words"`
	Requirements []requirement `json:"requirements"`
}

// A requirement is a labels.Requirement.
type requirement struct {
	Key      string             `json:"key"`
	Operator selection.Operator `json:"operator"`
	Values   []string           `json:"values"`
}

func serveFilter(x *exchange) error {
	found, err := readFilter(x.request.URL.Query().Get("search"), x.request.URL.Query().Get("label"))
	if err != nil {
		return badRequest(err)
	}
	return send(x, found)
}

func readFilter(search, label string) (filter, error) {
	f := filter{[]string{}, []requirement{}}
	// Nobody has a label such as namespace/pr-42.
	if ref := workload.ParseRef("", strings.TrimSpace(label)); lookup.IsWhole(ref) && !strings.ContainsAny(ref.Name, "=,( ") {
		search, label = search+" "+label, ""
	}
	parsed, err := labels.ParseToRequirements(label)
	if err != nil {
		return f, fmt.Errorf("these are no labels: %w; give some such as team=web, tier in (api,db)", err)
	}
	for _, one := range parsed {
		f.Requirements = append(f.Requirements, requirement{one.Key(), one.Operator(), one.Values().List()})
	}
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		ref := workload.ParseRef("", word)
		switch kind, known := kube.KnownKind(ref.Kind); {
		case lookup.IsWhole(ref) && ref.Name == "":
		case lookup.IsNamespace(ref):
			f.Requirements = append(f.Requirements, requirement{app.NamespaceLabel, selection.In, []string{ref.Name}})
		case lookup.IsGroup(ref):
			f.Requirements = append(f.Requirements, requirement{app.GroupLabel, selection.In, []string{ref.Name}})
		case known:
			f.Words = append(f.Words, "/"+model.KindName(kind.Name, ref.Name))
		default:
			f.Words = append(f.Words, strings.FieldsFunc(word, func(r rune) bool { return r == '/' })...)
		}
	}
	return f, nil
}
