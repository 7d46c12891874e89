package install

import (
	"strings"
	"testing"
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
		if _, err := ParseKinds(`[{"name": "dbs.example.com", ` + entry + `}]`); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "dbs.example.com") {
			t.Errorf("%s gives %v, want %q", entry, err, want)
		}
	}
}
