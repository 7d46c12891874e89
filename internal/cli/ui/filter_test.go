package ui

import (
	"fmt"
	"strings"
	"testing"
)

func TestFilterIsReadAsTheCommandsReadIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ search, label, want string }{
		{"", "team in (web, ops), !legacy", "{[] [{legacy ! []} {team in [ops web]}]}"},
		{"NS/pr-42 Shop", "", "{[shop] [{kubernetes.io/metadata.name in [pr-42]}]}"},
		{"", " namespace/pr-42", "{[] [{kubernetes.io/metadata.name in [pr-42]}]}"},
		{"group/shop sts/db", "", "{[/statefulset/db] [{torpor/group in [shop]}]}"},
		{"pr-42 / shop", "", "{[pr-42 shop] []}"},
		{"namespace/", "", "{[] []}"},
		{"", "team in web", "these are no labels"},
	} {
		f, err := readFilter(c.search, c.label)
		if got := fmt.Sprint(f, err); !strings.Contains(got, c.want) {
			t.Errorf("%q and %q give %s, want %s", c.search, c.label, got, c.want)
		}
	}
}
