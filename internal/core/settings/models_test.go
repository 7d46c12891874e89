package settings

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func noted(pairs ...string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{}
	for pair := range slices.Chunk(pairs, 2) {
		metav1.SetMetaDataAnnotation(&meta, "torpor/"+pair[0], pair[1])
	}
	return meta
}

func TestAnyServerNamesItsTwoRequests(t *testing.T) {
	t.Parallel()
	s := Read(noted("pause", " :8000/sleep?level=2 ", "resume", `'put admin/load {"all": true, "a": "b"}'`), noted())
	want := LightSleep{
		Pause:  PodRequest{"POST", intstr.FromInt32(8000), "/sleep?level=2", ""},
		Resume: PodRequest{"PUT", intstr.FromString("admin"), "/load", `{"all": true, "a": "b"}`},
	}
	if s.LightSleep != want || s.Invalid != "" {
		t.Errorf("got %+v and %q", s.LightSleep, s.Invalid)
	}
	for path, reserved := range map[string]bool{"/sleep": true, "//sleep/": true, "/v1/../%73leep": true, "/load": true, "/v1/sleep": false} {
		if s.LightSleep.Reserves(path) != reserved {
			t.Errorf("that %s is reserved is not %v", path, reserved)
		}
	}
	for given, missing := range map[string]string{"pause": "give torpor/resume too", "resume": "needs torpor/pause"} {
		if half := Read(noted(given, ":80/a"), noted()); !strings.Contains(half.Invalid, missing) || half.LightSleep.Exists() {
			t.Errorf("%s alone gives %q", given, half.Invalid)
		}
	}
}

func TestNamespaceGivesPlacesOnlyToAppsThatPause(t *testing.T) {
	t.Parallel()
	namespace := noted("places", "2", "model", "everyone")
	if chat := Read(noted(), namespace); chat.Places.Exists() || chat.Models != nil || chat.StayInPath {
		t.Errorf("a chat page has %+v", chat)
	}
	if server := Read(noted("pause", "vllm"), namespace); server.Places != (Places{Count: 2}) {
		t.Errorf("a server has %+v", server.Places)
	}
}

func TestSharedClaimIsAPool(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		given metav1.ObjectMeta
		want  Places
	}{
		{noted("pause", "vllm"), Places{"resourceclaim/gpu", 1}},
		{noted("pause", "vllm", "places", "3"), Places{"resourceclaim/gpu", 3}},
		{noted("pause", "vllm", "places", "a=3"), Places{"a", 3}},
		{noted("pause", "vllm", "places", "0"), Places{}},
		{noted("enabled", "true"), Places{}},
	} {
		s := Read(c.given, noted())
		if s.ShareClaim("gpu"); s.Places != c.want {
			t.Errorf("%v gives %+v, want %+v", c.given.Annotations, s.Places, c.want)
		}
	}
}
