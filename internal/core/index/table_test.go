package index

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestLabelThatThousandsShareLengthensNoSearch(t *testing.T) {
	t.Parallel()
	s := New(Options[*corev1.ConfigMap]{
		Keys:   func(*corev1.ConfigMap) []string { return []string{"all", "all"} },
		Rarest: func(m *corev1.ConfigMap) [][]string { return [][]string{{"shared", m.Name}, nil} },
	})
	const objects = 2000
	for version := range 2 * objects {
		name := fmt.Sprint(version % objects)
		s.Set(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: fmt.Sprint(version + 1)}})
	}
	if s.Count("all") != objects {
		t.Errorf("%d objects are under the key that all have", s.Count("all"))
	}
	for _, object := range s.All() {
		if found := append(s.Lookup("shared"), s.Lookup(object.Name)...); len(found) > 2 || !slices.Contains(found, object) {
			t.Fatalf("the search for %s finds %d", object.Name, len(found))
		}
		s.Swap(object, nil)
	}
	if len(s.index.byHash) > 0 {
		t.Errorf("%d keys outlast their objects", len(s.index.byHash))
	}
}
