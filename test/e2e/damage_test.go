//go:build cluster

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file damages what Torpor has stored, as people and their tools do.

// backup returns an app's objects as a backup tool keeps them, without what the server gives each anew.
func (s *subject) backup() string {
	s.t.Helper()
	text := s.kubectl("get", "service/"+s.Name, "deployment/"+s.Name, "-o", "yaml")
	return regexp.MustCompile(`(?m)^    (uid|resourceVersion|namespace|clusterIP): .*\n|^    clusterIPs:\n    - .*\n`).ReplaceAllString(text, "")
}

// putToSleep has a running app sleep from its present size.
func (s *subject) putToSleep() {
	s.t.Helper()
	s.awaitHandedBack()
	s.torpor("sleep", s.Name)
	s.awaitAsleep()
}

// wantWakeTo wakes the app by a connection, which its fake pods never answer.
func (s *subject) wantWakeTo(size int32) {
	s.t.Helper()
	s.awaitAsleep()
	callLater(s.t, s.address+"/echo", 1)
	if now := s.await("wakes", func(now state) bool { return now.workload.Size > 0 }); now.workload.Size != size {
		s.t.Errorf("%s has woken to %d, want %d", s.Name, now.workload.Size, size)
	}
}

func TestRestoreFromABackupKeepsSizeStopAndRouting(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		t.Helper()
		sleeper, stopped := p.deploy(size(3), fakeReady), p.deploy(size(2), fakeReady)
		stopped.await("is enrolled", func(now state) bool { return now.Phase == stored.PhaseAwake && now.Revision != "" })
		p.kubectl("scale", "deployment/"+stopped.Name, "--replicas", "0")
		stopped.await("is stopped", func(now state) bool { return now.Phase == stored.PhaseStopped })
		sleeper.putToSleep()

		for _, s := range []*subject{sleeper, stopped} {
			backup := s.backup()
			p.remove(s.String())
			p.run(backup, "kubectl", "create", "-f", "-")
			s.address = s.stored("").Spec.ClusterIP
		}
		if now := stopped.await("is enrolled again", func(now state) bool { return now.Phase != "" }); now.Phase != stored.PhaseStopped || now.Size != 2 {
			t.Errorf("the app that was stopped is %s, with the size %d", now.Phase, now.Size)
		}
		sleeper.awaitEvent("Adopted", "Asleep", "3")
		sleeper.wantWakeTo(3)
		sleeper.torpor("disable", sleeper.Name)
		sleeper.wantRestored()
	})
}

func TestCopyOfASleepingAppHarmsNeitherOfThem(t *testing.T) {
	t.Parallel()
	original := newNamespace(t).deploy(asleep, fakeReady)
	before, elsewhere := original.state(), anotherNamespace(t)
	elsewhere.run(original.backup(), "kubectl", "create", "-f", "-")
	elsewhere.adopt(original.manifest).wantWakeTo(1)
	if now := original.awaitAsleep(); now.LastWake.Exists() || !now.Since.Equal(before.Since) {
		t.Errorf("the original has changed: %v", now.Record)
	}
}

func TestDamageWhileTorporIsDownIsRepairedOrReported(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t).install("dlx.replicas=1")
	cutLate, cutEarly := p.deploy(size(3), fakeReady), p.deploy(asleep, fakeReady)
	unmarked, stranded := p.deploy(asleep), p.deploy(asleep, fakeReady)
	cutLate.putToSleep()
	for _, s := range []*subject{unmarked, stranded} {
		s.await("has a copy of its Service's selector", func(now state) bool { return len(now.Originals) == 1 })
	}
	p.scalePart("autoscaler", 0)
	p.scalePart("dlx", 0)

	cut := func(s *subject, before string) {
		text, _, _ := strings.Cut(p.annotation("deployment/"+s.Name, stored.RecordKey), before)
		s.annotate("record", text)
	}
	cut(cutLate, `"updated"`)
	cut(cutEarly, `"phase"`)
	record := stranded.state().Record
	record.Originals = nil
	stranded.annotate("record", record.String())
	p.kubectl("annotate", "service/"+unmarked.Name, "service/"+stranded.Name, stored.RedirectKey+"-")
	out, _ := execute(t.Context(), "", root+"bin/torpor", "doctor", "-n", p.namespace)
	wantText(t, out, "problem  service/"+min(stranded.Name, unmarked.Name)+" in "+p.namespace+", service/"+max(stranded.Name, unmarked.Name)+" in "+p.namespace+": it selects Torpor's proxy",
		"problem  deployment/"+unmarked.Name+" in "+p.namespace+": a connection would not wake it: service/"+unmarked.Name+" has lost its torpor/redirect")
	p.scalePart("dlx", 1)

	cutLate.awaitEvent("DamagedRecord", "its size is 3")
	cutLate.wantWakeTo(3)

	cutEarly.awaitEvent("DamagedRecord", "Torpor has taken 1")
	cutEarly.awaitAsleep()
	wantText(t, p.torpor("status", cutEarly.Name), "Warning:", "Torpor has taken 1")
	wantText(t, p.torpor("why", cutEarly.Name), "Warning:", "Torpor has taken 1")

	unmarked.awaitEvent("Repaired", "service/"+unmarked.Name)
	unmarked.awaitAsleep()
	unmarked.wantOwnAnswer()
	unmarked.torpor("disable", unmarked.Name)
	unmarked.wantRestored()

	stranded.awaitEvent("CannotWake", "service/"+stranded.Name, "replace it with its manifest")
	wantText(t, p.torpor("status", stranded.Name, "-o", "json"), "cannot wake", string(keepawake.OriginalLost))
	eventually(t, "the metric counts both problems", func() bool {
		text := p.metrics()
		return strings.Contains(text, `torpor_app_problems{cause="original-lost"} 1`) && strings.Contains(text, `torpor_app_problems{cause="size-guessed"} 1`)
	})
	wantText(t, p.torporFails(1, "disable", stranded.Name), "is not restored", "service/"+stranded.Name)
	p.run(yaml(stranded.services[0]), "kubectl", "replace", "-f", "-")
	stranded.await("is released", func(now state) bool { return now.Phase == "" })
	stranded.wantRestored()
}
