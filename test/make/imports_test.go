package make_test

import (
	"regexp"
	"strings"
	"testing"
)

// The linter sees only a package's own imports. This follows them to their ends.
func TestDecisionsReachNoClientOfTheCluster(t *testing.T) {
	t.Parallel()
	c := &checkout{t: t, dir: root}
	client := regexp.MustCompile(`(?m)^(k8s\.io/client-go/|.*/torpor/internal/cluster/).*`)
	reached := func(pkg string) []string { return client.FindAllString(c.run("go", "list", "-deps", pkg), 3) }
	for _, pure := range []string{"./internal/core/...", "./dlx/internal/gate"} {
		if found := reached(pure); len(found) > 0 {
			t.Errorf("%s does no I/O, and reaches %s", pure, strings.Join(found, ", "))
		}
	}
	for program, wanted := range map[string]bool{"./cmd/autoscaler": true, "./cmd/dlx": false, "./cmd/torpor": false} {
		if has := strings.Contains(c.run("go", "list", "-deps", program), "/cel-go/"); has != wanted {
			t.Errorf("%s has the libraries of the device allocator: %t", program, has)
		}
	}
	if len(reached("./cmd/torpor")) == 0 {
		t.Error("the check misses the clients of the CLI, which imports none by itself")
	}
}
