package kube

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestLabelThatThousandsShareLengthensNoSearch(t *testing.T) {
	t.Parallel()
	var s store[*corev1.ConfigMap]
	initStore(&s, Source[*corev1.ConfigMap, *corev1.ConfigMap]{
		Index:  func(*corev1.ConfigMap) []string { return []string{"all", "all"} },
		Rarest: func(m *corev1.ConfigMap) [][]string { return [][]string{{"shared", m.Name}, nil} },
	})
	const objects = 2000
	for version := range 2 * objects {
		name := fmt.Sprint(version % objects)
		s.Put(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: fmt.Sprint(version + 1)}})
	}
	if s.Count("all") != objects {
		t.Errorf("%d objects are under the key that all have", s.Count("all"))
	}
	for _, object := range s.All() {
		if found := append(s.Lookup("shared"), s.Lookup(object.Name)...); len(found) > 2 || !slices.Contains(found, object) {
			t.Fatalf("the search for %s finds %d", object.Name, len(found))
		}
		s.Drop(object)
	}
	if len(s.index.buckets) > 0 {
		t.Errorf("%d keys outlast their objects", len(s.index.buckets))
	}
}

func TestProtobufIsOnlyForServersWhoseFieldsAreKnown(t *testing.T) {
	t.Parallel()
	modules, err := os.ReadFile("../../go.mod")
	if want := fmt.Sprintf("k8s.io/api v0.%d.", knownMinor); err != nil || !strings.Contains(string(modules), want) {
		t.Errorf("go.mod lacks %s: set knownMinor to its version; %v", want, err)
	}
	for version, want := range map[string]bool{"v1.30.2-eks-1a2b": true, fmt.Sprintf("v1.%d.9+k3s1", knownMinor): true, fmt.Sprintf("v1.%d.0", knownMinor+1): false, "": false} {
		if got := knowsVersion(fmt.Appendf(nil, `{"gitVersion":%q}`, version)); got != want {
			t.Errorf("%q gives %t", version, got)
		}
	}
}
