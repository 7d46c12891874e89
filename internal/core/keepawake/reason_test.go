package keepawake

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestReferenceHasEveryCodeOnce(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared, listed []Code
	for _, match := range regexp.MustCompile(`\bCode = "(.*)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, Code(match[1]))
	}
	for _, entry := range Catalogue() {
		listed = append(listed, entry.Code)
	}
	if !slices.Equal(declared, listed) || len(slices.Compact(slices.Sorted(slices.Values(listed)))) != len(listed) {
		t.Errorf("the codes are %v, and the reference has %v", declared, listed)
	}
}
