package scaling

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/torpor/torpor/internal/core/model"
)

func customKind(name string) model.Kind {
	return model.Kind{Name: name, Resource: schema.GroupVersionResource{Group: "example.com", Resource: "herds"}, Paths: model.Paths{Size: ".spec.pool.size"}}
}

// This holds every way to the contract of Way.
func TestEveryWayReadsBackTheSizeThatItSets(t *testing.T) {
	t.Parallel()
	const object = `{"kind":"Any","metadata":{"name":"shop"},"spec":{"template":{"metadata":{"labels":{"app":"shop"}}}}}`
	for _, kind := range append(BuiltInKinds(), customKind("Herd")) {
		way, templates := Of(kind), map[string]bool{}
		for _, size := range []int32{0, 3} {
			var raw unstructured.Unstructured
			resized, err := jsonpatch.MergePatch([]byte(object), fmt.Appendf(nil, `{"spec":%s}`, way.Resize(size)))
			if err = errors.Join(err, raw.UnmarshalJSON(resized)); err != nil {
				t.Fatal(kind.Name, err)
			}
			before := raw.DeepCopy()
			w := Read(kind, &raw)
			atPath, _, _ := unstructured.NestedInt64(raw.Object, model.Fields(way.Traits().SizePath)...)
			if w.Size != size || atPath != int64(size) || w.PodLabels["app"] != "shop" || w.Unsupported != "" || !reflect.DeepEqual(before, &raw) {
				t.Errorf("%s at size %d is read as %+v", kind.Name, size, w)
			}
			templates[w.Template] = true
		}
		if len(templates) != 1 {
			t.Errorf("a change of a %s's size looks like a new release", kind.Name)
		}
		if _, err := regexp.Compile(way.Traits().ChildSuffix); err != nil || way.Traits().Kind != kind || !way.Traits().CanBeApp() {
			t.Errorf("%s has the traits %+v: %v", kind.Name, way.Traits(), err)
		}
	}
}

func TestCustomStatefulSetNeverRunsAPodTwice(t *testing.T) {
	t.Parallel()
	if !Of(customKind("StatefulSet")).Traits().UniquePods || Of(customKind("Herd")).Traits().UniquePods {
		t.Error("only a StatefulSet's pods are unique, whatever its API group")
	}
}
