package routing

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/torpor/torpor/internal/core/stored"
)

// A snippet is what the docs tell users to give Argo CD or Flux. Any other key, such as a jq expression, fails the test.
type snippet struct {
	SyncPolicy        struct{ SyncOptions []string }
	IgnoreDifferences []struct {
		Group, Kind  string
		JSONPointers []string
	}
	DriftDetection struct {
		Mode   string
		Ignore []struct {
			Paths  []string
			Target struct{ Kind string }
		}
	}
}

func (s snippet) ignoredInServices() (pointers []string) {
	for _, rule := range s.IgnoreDifferences {
		if rule.Kind == "Service" {
			pointers = append(pointers, rule.JSONPointers...)
		}
	}
	for _, rule := range s.DriftDetection.Ignore {
		if rule.Target.Kind == "Service" {
			pointers = append(pointers, rule.Paths...)
		}
	}
	return pointers
}

// drifts stands in for both tools: it compares two Services without what the pointers name.
func drifts(t *testing.T, inGit, live *corev1.Service, pointers []string) bool {
	t.Helper()
	sides := [][]byte{[]byte(stored.Encode(inGit)), []byte(stored.Encode(live))}
	for _, pointer := range pointers {
		removal, err := jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op": "remove", "path": %q}]`, pointer))
		if err != nil {
			t.Fatal(err)
		}
		for i := range sides {
			if rest, err := removal.Apply(sides[i]); err == nil {
				sides[i] = rest
			}
		}
	}
	return !jsonpatch.Equal(sides[0], sides[1])
}

func TestGitOpsSnippetsHideTheRedirectAndNoChangeOfTheOwners(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile("../../../docs/deploying.md")
	blocks := regexp.MustCompile("(?s)```yaml\n(#.*?)```").FindAllSubmatch(doc, -1)
	if err != nil || len(blocks) != 2 {
		t.Fatalf("found %d snippets, want Argo CD's and Flux's: %v", len(blocks), err)
	}
	live := bySlice{}.Redirect(Route{Service: shop()}, goal(Slice, ProxyOnly)).Service
	for _, block := range blocks {
		var s snippet
		if err := yaml.UnmarshalStrict(block[1], &s); err != nil {
			t.Fatal(err)
		}
		if drifts(t, shop(), live, s.ignoredInServices()) {
			t.Errorf("the redirect is drift with:\n%s", block[1])
		}
		for name, change := range map[string]func(*corev1.ServiceSpec){
			"a renamed port":  func(s *corev1.ServiceSpec) { s.Ports[0].Name = "www" },
			"a new target":    func(s *corev1.ServiceSpec) { s.Ports[0].TargetPort = intstr.FromString("www") },
			"a removed port":  func(s *corev1.ServiceSpec) { s.Ports = s.Ports[:1] },
			"a new selection": func(s *corev1.ServiceSpec) { s.Selector["tier"] = "green" },
		} {
			inGit := shop()
			if change(&inGit.Spec); !drifts(t, inGit, live, s.ignoredInServices()) {
				t.Errorf("%s goes unseen with:\n%s", name, block[1])
			}
		}
	}
}
