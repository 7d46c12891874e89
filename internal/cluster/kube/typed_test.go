package kube

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestProtobufIsOnlyForServersWhoseFieldsAreKnown(t *testing.T) {
	t.Parallel()
	modules, err := os.ReadFile("../../../go.mod")
	if want := fmt.Sprintf("k8s.io/api v0.%d.", knownMinor); err != nil || !strings.Contains(string(modules), want) {
		t.Errorf("go.mod lacks %s: set knownMinor to its version; %v", want, err)
	}
	for version, want := range map[string]bool{"v1.30.2-eks-1a2b": true, fmt.Sprintf("v1.%d.9+k3s1", knownMinor): true, fmt.Sprintf("v1.%d.0", knownMinor+1): false, "": false} {
		if got := knowsVersion(fmt.Appendf(nil, `{"gitVersion":%q}`, version)); got != want {
			t.Errorf("%q gives %t", version, got)
		}
	}
}
