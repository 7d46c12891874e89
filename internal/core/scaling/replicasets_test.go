package scaling

import (
	"fmt"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestLastReleaseGetsItsPodsBackWhereItWouldHaveKeptThem(t *testing.T) {
	t.Parallel()
	set := func(name, revision string, size int32) appsv1.ReplicaSet {
		return appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Replicas: &size}, ObjectMeta: metav1.ObjectMeta{
			Name: name, Annotations: map[string]string{deploymentNotes + "revision": revision, stored.RecordKey: "{}"},
			OwnerReferences: []metav1.OwnerReference{{UID: "own", Controller: new(name != "foreign")}},
		}}
	}
	sets := map[string]appsv1.ReplicaSet{"foreign": set("foreign", "3", 0), "other": set("other", "2", 3), "last": set("last", "3", 0)}
	for name, c := range map[string]struct {
		takeover       model.Takeover
		served, paused bool
		want           string
	}{
		"rolling":         {model.ByReplicaSets, true, false, "last 3 of 3"},
		"never worked":    {model.ByReplicaSets, false, false, "last 0 of "},
		"Recreate":        {model.Recreate, true, false, "last 0 of "},
		"paused Recreate": {model.Recreate, false, true, "last 3 of 3, other 0 of 3"},
	} {
		w := &model.Workload{ObjectMeta: metav1.ObjectMeta{UID: "own"}, Kind: deployment{}.Traits().Kind, Size: 3, Takeover: c.takeover, Paused: c.paused}
		var got []string
		for _, patch := range ResumeSets(w, stored.Resume{Revision: "3", Served: c.served}, []appsv1.ReplicaSet{sets["foreign"], sets["other"], sets["last"]}) {
			var after appsv1.ReplicaSet
			text, err := jsonpatch.MergePatch([]byte(stored.Encode(sets[patch.Name])), patch.Body)
			if err != nil || json.Unmarshal(text, &after) != nil || after.Annotations[stored.RecordKey] != "" {
				t.Fatalf("%s: the patch %s gives %s: %v", name, patch.Body, text, err)
			}
			got = append(got, fmt.Sprint(after.Name, " ", *after.Spec.Replicas, " of ", after.Annotations[deploymentNotes+"desired-replicas"]))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
