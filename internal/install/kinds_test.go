package install

import (
	"strings"
	"testing"

	"github.com/torpor/torpor/internal/stored"
)

func TestBadKindsEntryNamesItsFault(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`"sleep": {"value": true}`: "either a path or an annotation",
		`"sleep": {"path": ".spec.off", "annotation": "off", "value": "on"}`: "either a path or an annotation",
		`"sleep": {"path": ".status.off", "value": true}`:                    "no path into its spec",
		`"sleep": {"path": ".spec.off"}`:                                     "needs a value",
		`"sleep": {"path": ".spec.off", "value": {}}`:                        "needs a value",
		`"sleep": {"annotation": "example.com/off", "value": true}`:          "put its value in quotes",
		`"sleep": {"path": ".spec.off", "value": true}, "wakeValue": true`:   "is the value for sleep",
		`"podLabels": {"app": "database"}`:                                   "put {name} where",
		`"podLabels": {"app": "{name},b=c"}`:                                 "not a valid label",
	} {
		if _, err := parseKinds(`[{"name": "dbs.example.com", ` + entry + `}]`); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "dbs.example.com") {
			t.Errorf("%s gives %v, want %q", entry, err, want)
		}
	}
}

func TestOlderTorporSeesOnlyTheKindsThatSleepBySize(t *testing.T) {
	t.Parallel()
	kinds, err := parseKinds(`[{"name": "clusters.postgresql.cnpg.io", "sizePath": ".spec.instances"}, {"name": "prometheuses.monitoring.coreos.com"},
		{"name": "rollouts.argoproj.io"}, {"name": "herds.example.com", "sleep": {"path": ".spec.size", "value": 0}}]`)
	if err != nil {
		t.Fatal(err)
	}
	for i := range kinds {
		kinds[i] = complete(kinds[i])
	}
	var spec Spec
	spec.setEntries(kinds)
	const want = `[{"name":"rollouts.argoproj.io","sizePath":".spec.replicas","selectorPath":".status.selector"},{"name":"herds.example.com","sizePath":".spec.size"}]`
	if got := stored.Encode(spec.Kinds); got != want || len(spec.SwitchedKinds) != 2 || spec.SwitchedKinds[0].Sleep.Annotation != "cnpg.io/hibernation" {
		t.Errorf("it sees %s, and not %+v", got, spec.SwitchedKinds)
	}
}
