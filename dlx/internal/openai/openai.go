// Package openai has the little of OpenAI's API that it takes to lead a request to its model. It does no I/O.
package openai

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// ModelOf returns the model that a request names in its body or else in its query, or "". A body that is no multipart form
// is taken for JSON whatever its type says, as the servers take it.
func ModelOf(contentType, query string, body []byte) string {
	if name := inBody(contentType, body); name != "" {
		return name
	}
	values, _ := url.ParseQuery(query) // It returns the pairs that it can read.
	return values.Get("model")
}

func inBody(contentType string, body []byte) string {
	if kind, parameters, _ := mime.ParseMediaType(contentType); kind == "multipart/form-data" {
		return inForm(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]))
	}
	return gjson.GetBytes(body, "model").Str
}

func inForm(form *multipart.Reader) string {
	for {
		part, err := form.NextRawPart()
		if err != nil {
			return ""
		}
		if part.FormName() == "model" {
			name, _ := io.ReadAll(io.LimitReader(part, settings.LongestModel+1)) // A name that is cut short is no model's.
			return string(name)
		}
	}
}

// AsksForModels reports whether a path is that of the list of models, or of the one with a name.
func AsksForModels(escaped string) (name string, asks bool) {
	rest, asks := strings.CutPrefix(strings.TrimPrefix(escaped, "/v1"), "/models")
	if !asks || rest != "" && rest[0] != '/' {
		return "", false
	}
	name, err := url.PathUnescape(strings.Trim(rest, "/"))
	return name, err == nil
}

// A Model is one entry of the list.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// NewModel returns an entry.
func NewModel(name, owner string, created time.Time) Model {
	return Model{name, "model", created.Unix(), owner}
}

// String returns it as JSON.
func (m Model) String() string { return stored.Encode(m) }

// List returns the JSON of some models.
func List(models []Model) string {
	return stored.Encode(struct {
		Object string  `json:"object"`
		Data   []Model `json:"data"`
	}{"list", append([]Model{}, models...)})
}

// Error returns the JSON that goes with a status. code may be empty.
func Error(status int, code, message string) string {
	type detail struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    *string `json:"code"`
	}
	d := detail{Message: message, Type: "invalid_request_error"}
	if status >= http.StatusInternalServerError {
		d.Type = "server_error"
	}
	if code != "" {
		d.Code = &code
	}
	return stored.Encode(struct {
		Error detail `json:"error"`
	}{d})
}
