package kube

import (
	"errors"
	"testing"
	"time"
)

func TestOnlyRefusalsThatGoOnAreLasting(t *testing.T) {
	t.Parallel()
	for answer, patience := range map[string]int64{"a policy says no": 2, `User "dlx" cannot patch resource "deployments"`: 20} {
		var r Refusal
		for _, start := range []int64{1e9, 2e9} {
			for second := range patience + 1 {
				if got := r.Lasts(errors.New(answer), time.Unix(start+second, 0)); got != (second == patience) {
					t.Errorf("after %d s of %q, lasting is %t", second, answer, got)
				}
			}
		}
	}
}
