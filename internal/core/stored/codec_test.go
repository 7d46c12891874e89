package stored

import (
	"encoding/json"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

type part struct {
	Name string `json:"name"`
}

type format struct {
	Version int             `json:"version"`
	Count   int64           `json:"count,omitempty"`
	Part    part            `json:"part,omitzero"`
	List    []part          `json:"list,omitempty"`
	ByName  map[string]part `json:"byName,omitempty"`
}

func TestRewriteKeepsTheKeysThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	const big = `9007199254740993` // A float64 cannot hold it.
	for name, c := range map[string]struct {
		old   string
		value format
		want  string
	}{
		"beside a change":                {`{"version":1,"count":1,"new":[` + big + `]}`, format{Version: 1, Count: 2}, `{"count":2,"new":[` + big + `],"version":1}`},
		"beside a removal":               {`{"version":1,"count":1,"new":{"a":"<b>"}}`, format{Version: 1}, `{"new":{"a":"<b>"},"version":1}`},
		"inside an object":               {`{"version":1,"part":{"name":"a","new":1}}`, format{Version: 1, Part: part{"b"}}, `{"part":{"name":"b","new":1},"version":1}`},
		"inside an entry":                {`{"version":1,"byName":{"a":{"name":"a","new":1}}}`, format{Version: 1, ByName: map[string]part{"a": {"a"}, "b": {"b"}}}, `{"byName":{"a":{"name":"a","new":1},"b":{"name":"b"}},"version":1}`},
		"inside an unchanged list":       {`{"version":1,"list":[{"name":"a","new":1}]}`, format{Version: 1, Count: 1, List: []part{{"a"}}}, `{"count":1,"list":[{"name":"a","new":1}],"version":1}`},
		"not in an object that has gone": {`{"version":1,"part":{"name":"a","new":1}}`, format{Version: 1}, `{"version":1}`},
		"not in a list that has changed": {`{"version":1,"list":[{"name":"a","new":1}]}`, format{Version: 1, List: []part{{"b"}}}, `{"list":[{"name":"b"}],"version":1}`},
		"not from damage":                {`{"version":1,"count":"many","new":1}`, format{Version: 1}, `{"version":1}`},
		"not from something else":        {`{"new":1}`, format{Version: 1}, `{"version":1}`},
		"not from null":                  {`null`, format{Version: 1}, `{"version":1}`},
	} {
		var got, want map[string]json.RawMessage
		text := Rewrite(c.old, c.value)
		if json.Unmarshal([]byte(text), &got) != nil || json.Unmarshal([]byte(c.want), &want) != nil || Encode(got) != Encode(want) {
			t.Errorf("%s: got %s, want %s", name, text, c.want)
		}
	}
}

// Writers compare texts, so one that differed would be written again and again.
func TestRewriteOfTheSameValueChangesNoByte(t *testing.T) {
	t.Parallel()
	const old = `{ "new": true, "count": 1, "version": 1 }`
	if got := Rewrite(old, format{Version: 1, Count: 1}); got != old {
		t.Error(got)
	}
}

func TestRewriteIsReadAsTheNewValue(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		before, after := rapid.Make[format]().Draw(t, "before"), rapid.Make[format]().Draw(t, "after")
		// No stored number is near the limit of a float64's whole numbers.
		before.Version, after.Version, before.Count, after.Count = 1, 1, before.Count>>12, after.Count>>12
		old, err := jsonpatch.MergePatch([]byte(Encode(before)), []byte(`{"new":1}`))
		var read struct {
			format
			New int
		}
		if text := Rewrite(string(old), after); err != nil || json.Unmarshal([]byte(text), &read) != nil || Encode(read.format) != Encode(after) || read.New != 1 {
			t.Fatalf("%s becomes %s, want %s: %v", old, text, Encode(after), err)
		}
	})
}

func TestRecordThatWasCopiedWithAManifestPassesOnNothing(t *testing.T) {
	t.Parallel()
	own := Record{Version: RecordVersion, UID: "copy", Phase: PhaseAwake}
	copied := metav1.ObjectMeta{UID: "copy", Annotations: map[string]string{RecordKey: `{"version":1,"uid":"first","phase":"Asleep","new":1}`}}
	if got := own.For(copied); got != own.String() {
		t.Error(got)
	}
}
