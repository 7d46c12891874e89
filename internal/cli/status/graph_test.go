package status

import (
	"fmt"
	"strings"
	"testing"
)

func TestCallersAreDrawnAboveWhatTheyCall(t *testing.T) {
	t.Parallel()
	for calls, want := range map[string]string{
		"":                       "[[web api db]]",
		"web>api api>db web>db":  "[[web] [api] [db]]",
		"web>db api>db":          "[[web api] [db]]",
		"db>web web>api api>web": "[[db] [web] [api]]",
		"web>api api>db db>web":  "[[web] [api] [db]]",
	} {
		var edges []Edge
		for call := range strings.FieldsSeq(calls) {
			from, to, _ := strings.Cut(call, ">")
			edges = append(edges, Edge{from, to})
		}
		if got := fmt.Sprint(layers([]string{"web", "api", "db"}, edges)); got != want {
			t.Errorf("%s gives %s, want %s", calls, got, want)
		}
	}
}
