package openai

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/torpor/torpor/test/fuzzing"
)

func field(disposition, value string) string {
	return "--b\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + value + "\r\n"
}

func TestModelIsFoundWhereverClientsPutIt(t *testing.T) {
	t.Parallel()
	const form = "multipart/form-data; boundary=b"
	upload := field(`name="file"; filename="model"`, `{"model": "decoy"}`)
	for _, c := range []struct{ contentType, query, body, want string }{
		{"application/json", "", `{"model":"a"}`, "a"},
		{"", "", "\ufeff \r\n{ \"model\" :\t\"org\\/a:8b\" }", "org/a:8b"},
		{"application/x-www-form-urlencoded", "", `{"mod\u0065l": "a"}`, "a"},
		{"", "", `{"tools": [{"model": "decoy"}], "text": "\"model\": \"decoy\" }", "x": {"model": 1}, "model": "a"}`, "a"},
		{"", "", `{"deep": ` + strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20) + `, "model": "a"}`, "a"},
		{"", "model=b", `{"model": "a"}`, "a"},
		{"", "x=%zz&model=org%2Fb", "", "org/b"},
		{form, "", upload + field(`name="model"`, "a") + "--b--\r\n", "a"},
		{`Multipart/Form-Data; boundary="b"`, "", field("name=model", "a") + upload + "--b--", "a"},
		{form, "", upload + "--b--\r\n", ""},
		{"multipart/form-data", "", field(`name="model"`, "a") + "--b--", ""},
		{"", "", `{"model": 7}`, ""},
		{"", "", `[{"model": "a"}]`, ""},
		{"", "", `{"model": "a`, ""},
	} {
		if got := ModelOf(c.contentType, c.query, []byte(c.body)); got != c.want {
			t.Errorf("%.100q: got %q, want %q", c.body, got, c.want)
		}
	}
}

func TestPathsOfTheListOfModels(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"/v1/models": "", "/models/": "", "/v1/models/org/a": "org/a", "/v1/models/org%2Fa": "org/a",
		"/v1/modelsx": "no", "/v1/chat/completions": "no", "/v1/models/%zz": "no",
	} {
		if name, asks := AsksForModels(path); asks != (want != "no") || asks && name != want {
			t.Errorf("%s: got %q and %t", path, name, asks)
		}
	}
}

func FuzzModelIsThatWhichAJSONEncoderWrote(f *testing.F) {
	f.Add("a", `"model": "b"`, []byte(`{"model": "c"}`))
	f.Fuzz(func(t *testing.T, name, text string, other []byte) {
		fuzzing.Cap(t, len(name)+len(text)+len(other))
		ModelOf("multipart/form-data; boundary="+name, text, other)
		if !json.Valid(other) {
			other = []byte("null")
		}
		body, err := json.Marshal(struct {
			Text  string          `json:"text"`
			Other json.RawMessage `json:"other"`
			Model string          `json:"model"`
		}{text, other, name})
		var want struct{ Model string }
		if err != nil || json.Unmarshal(body, &want) != nil {
			t.Skip("it is nested too deeply")
		}
		if got := ModelOf("", "", body); got != want.Model {
			t.Errorf("got %q from %s", got, body)
		}
	})
}
