//go:build cluster

package e2e

import (
	"net/http"
	"testing"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file checks that a sleep deletes and damages no data.

func TestAppWhoseDataEndsWithItsPodSleepsOnlyWhenToldTo(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(kind("StatefulSet"), release("first", true), emptyDir("/data"), inPath, setting("idle-after", "1s"))
	note := func(method, text string) answer {
		return oneShot().do(t.Context(), method, s.address+"/note", []byte(text))
	}
	eventually(t, "a note is stored", func() bool { return note(http.MethodPost, "kept").status == http.StatusOK })
	s.awaitRule(keepawake.Risk)
	doctor, _ := execute(t.Context(), "", root+"bin/torpor", "-n", s.namespace, "doctor")
	for _, said := range []string{doctor, s.torpor("why", s.Name), s.torporFails(1, "sleep", s.Name)} {
		wantText(t, said, "risk loses-data", "/data")
	}
	wantText(t, string(note(http.MethodGet, "").body), "kept")

	wantText(t, s.torporFails(2, "sleep", s.Name, "--accept", "lose-data"), "loses-data")
	wantText(t, s.torpor("sleep", s.Name, "--accept", "loses-data"), "is asleep")
	s.call()
	s.awaitRule(keepawake.Risk)
	s.annotate("accept", "loses-data")
	s.awaitAsleep()
}

func TestWakeJustAfterASleepWaitsUntilTheOldPodHasLeftItsClaim(t *testing.T) {
	t.Parallel()
	for name, wake := range map[string]func(*subject){
		"by a caller":   func(*subject) {},
		"by a scale-up": func(s *subject) { s.change(`{"spec": {"replicas": 1}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newNamespace(t)
			s := watchTwin(p.deploy(p.onClaim, args("-stop", "5s"), inPath, setting("idle-after", "1s"), specPatch(`{"strategy": {"type": "Recreate"}}`)))
			old := s.await("stops its pod", func(now state) bool {
				return now.Phase == stored.PhaseAsleep && len(now.pods) == 1 && !now.pods[0].Live()
			}).pods[0]
			s.annotate("idle-after", "1h")
			wake(s.subject)
			if a := s.call(); a.pod == old.Name || s.takePeak() != 1 {
				t.Errorf("%s has answered after %s, with two pods at once", a.pod, old.Name)
			}
		})
	}
}
