//go:build cluster

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/cli/doctor"
	"github.com/torpor/torpor/internal/core/ownership"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what owners and their tools do to an app that Torpor has changed.

func helmDeploy(p place, m *manifest, serverSide bool) {
	chart := p.t.TempDir()
	check(p.t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	check(p.t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: sample, version: 1.0.0}"), 0o600))
	check(p.t, os.WriteFile(filepath.Join(chart, "templates", "app.yaml"), []byte(m.String()), 0o600))
	p.run("", "helm", "upgrade", "--install", m.Name, chart, fmt.Sprint("--server-side=", serverSide))
}

// deployTool deploys a manifest, for the first time or again.
type deployTool func(p place, m *manifest, first bool)

func TestDeployToolsHitADrowsyAndASleepingApp(t *testing.T) {
	t.Parallel()
	for name, tool := range map[string]deployTool{
		"apply":            func(p place, m *manifest, _ bool) { p.run(m.String(), "kubectl", "apply", "-f", "-") },
		"helm-client-side": func(p place, m *manifest, _ bool) { helmDeploy(p, m, false) },
		"helm-server-side": func(p place, m *manifest, _ bool) { helmDeploy(p, m, true) },
	} {
		t.Run(name, tool.hitADrowsyAndASleepingApp)
	}
}

// This test is not parallel. kubectl replace must make its writes within the half second that Torpor leaves to a deploy,
// and beside the other tests it can wait longer than that for a core.
func TestReplaceHitsADrowsyAndASleepingApp(t *testing.T) {
	t.Run("replace", deployTool(func(p place, m *manifest, first bool) {
		p.run(m.String(), "kubectl", map[bool]string{true: "create", false: "replace"}[first], "-f", "-")
	}).hitADrowsyAndASleepingApp)
}

func (tool deployTool) hitADrowsyAndASleepingApp(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		m := newManifest(gated, setting("stay-in-path", "true"))
		tool(p, m, true)
		t.Cleanup(func() { p.remove(m.String()) })
		s := p.adopt(m)
		ip, service := s.address, &m.services[0].Spec
		deploy := func(port int32) {
			s.awaitRest()
			service.Ports[0].Port, s.address = port, fmt.Sprint(ip, ":", port)
			tool(p, m, false)
		}

		s.markOneReady()
		s.torpor("sleep", s.Name)
		service.Ports[0].TargetPort = intstr.FromInt32(8080)
		deploy(81)
		s.awaitRepair("asleep", func() bool {
			// A sleeping app's slice is all of its redirect.
			return isDiverted(s.stored("")) || s.routing == routing.Slice && len(s.listed()) > 0
		})
		eventually(t, "the new port leads to the DLX", func() bool { return peek(t.Context(), s.address).phase != "" })
		answered := callLater(t, s.address+"/echo", 1)
		s.ungate()
		answered()

		s.awaitDrowsy()
		service.Selector["tier"], service.Ports[0].TargetPort = "web", intstr.FromString("http")
		deploy(82)
		s.awaitRepair("drowsy", func() bool { return isDiverted(s.stored("")) })
		s.awaitDrowsy()
		s.torpor("disable", s.Name)
		s.wantRestored()
	})
}

// awaitRest returns once Torpor owns no field, and no controller has written the workload or its Service for a second.
// kubectl replace fails on any write between its read and its own.
func (s *subject) awaitRest() {
	s.t.Helper()
	var seen string
	var since time.Time
	eventually(s.t, s.Name+" is at rest", func() bool {
		w, service := s.current(), s.stored("")
		if versions := w.ResourceVersion + " " + service.ResourceVersion; versions != seen {
			seen, since = versions, time.Now()
		}
		return w.RolledOut && !w.ManagedByTorpor && !ownership.Owns(service.ManagedFields) && time.Since(since) > time.Second
	})
}

// awaitRepair logs how long a repair takes. Only on a node that runs nothing else does that say much.
func (s *subject) awaitRepair(when string, repaired func() bool) {
	s.t.Helper()
	deployed := time.Now()
	eventually(s.t, "the routing is repaired", repaired)
	s.t.Logf("%s, %s: repaired within %s", s.t.Name(), when, time.Since(deployed).Round(time.Millisecond))
}

// isDiverted reports whether a Service leads to the DLX, and is not left half merged with its manifest.
func isDiverted(service *corev1.Service) bool {
	selector := service.Spec.Selector
	return selector[stored.RedirectKey] != "" || len(selector) == 2 && selector["app"] == "scaler" && service.Spec.Ports[0].TargetPort.IntVal >= porttable.FirstPort
}

func TestServicesAndWorkloadChangeDuringSleep(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		s := p.deploy(asleep)
		first := s.address
		t.Log("A Service is added, and one is changed and deleted")
		added := s.service("-added", servicePort("other", 80, intstr.FromInt32(8080)))
		s.create(yaml(added))
		s.address = s.stored("-added").Spec.ClusterIP
		s.awaitAsleep()
		s.kubectl("patch", "service", s.Name, "--type=json", "-p", `[{"op":"add","path":"/spec/ports/-","value":{"name":"two","port":81,"targetPort":8080}}]`)
		eventually(t, "the new port leads to the DLX", func() bool { return peek(t.Context(), first+":81").phase == stored.PhaseAsleep })
		s.kubectl("delete", "service", s.Name)
		s.services = []*corev1.Service{added}

		t.Log("The workload is deleted")
		s.kubectl("delete", "deployment", s.Name)
		s.wantRestored()

		t.Log("It is made again, and opted out")
		s.run(yaml(s.workload()), "kubectl", "create", "-f", "-")
		s.awaitAsleep()
		s.kubectl("label", "--overwrite", "deployment", s.Name, settings.EnabledKey+"=false")
		s.await("is forgotten", func(now state) bool { return now.Phase == "" })
		wantReleased(s)
	})
}

func TestAPersonsScalingWins(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		s := p.deploy(asleep, neverIdle)
		s.kubectl("scale", "deployment", s.Name, "--replicas=2")
		s.call()
		if now := s.awaitDirect(); now.workload.Size != 2 || now.Phase != stored.PhaseAwake {
			t.Errorf("scaled to 2 by hand, it is %s at size %d", now.Phase, now.workload.Size)
		}

		s.kubectl("scale", "deployment", s.Name, "--replicas=0")
		s.await("is stopped", func(now state) bool { return now.Phase == stored.PhaseStopped && len(now.pods) == 0 })
		s.wantRestored()
		if a := oneShot().echo(t.Context(), s.address+"/echo", 16); a.err == nil || s.current().Size != 0 {
			t.Error("traffic has woken an app that was stopped by hand")
		}
		wantText(t, s.torpor("status", s.Name), "Stopped")
	})
}

func TestNewReleaseAndRollbackWakeASleepingApp(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, fakeReady)
	for _, command := range [][]string{{"set", "env", "deployment/" + s.Name, "RELEASE=2"}, {"rollout", "undo", "deployment/" + s.Name}} {
		s.kubectl(command...)
		if by := s.awaitHandedBack().LastWake.By; by != "a new release" {
			t.Errorf("after kubectl %v it was woken by %q", command, by)
		}
		s.torpor("sleep", s.Name)
	}
}

func TestTorporBacksOffFromAControllerThatUndoesSleep(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, setting("stay-in-path", "true"), setting("idle-after", "1s"))
	for range 3 {
		s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep && now.workload.Size == 0 })
		s.kubectl("patch", "deployment", s.Name, "--field-manager=gitops", "-p", `{"spec":{"replicas":1}}`)
	}
	s.await("is left up", func(now state) bool { return now.KeptAwakeByRule != "" && now.serving() == 1 })
	wantText(t, s.torpor("why", s.Name), "gitops undid 3 sleeps in a row")
	s.awaitEvent("BackingOff", "gitops")
}

func TestAppSleepsThoughAToolUndoesItsRedirectAtIntervals(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, setting("stay-in-path", "true"), setting("idle-after", "32s"))
	s.await("is drowsy, and has rolled out", func(now state) bool { return now.FullyRedirected && now.StartBegan.IsZero() })
	// Between two of these, less than idle-after passes.
	defer s.repeat(30*time.Second, func() bool {
		_, err := execute(t.Context(), yaml(s.services[0]), "kubectl", "-n", s.namespace, "apply", "--server-side", "--force-conflicts", "-f", "-")
		return err == nil
	}, func() string { return "kubectl has failed" })()
	lost := s.await("has lost its redirect", func(now state) bool { return !now.Gap.IsZero() })
	awaitClock(t, lost.IdleSince.Add(32*time.Second))
	s.awaitZero()
}

func TestCommitsDuringSleepAreNoFight(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(fakeReady, setting("stay-in-path", "true"), setting("idle-after", "1s"))
	for commit := range 3 {
		s.awaitZero()
		s.kubectl("patch", "deployment", s.Name, "--field-manager=argocd-controller", "-p", fmt.Sprintf(`{"metadata":{"labels":{"commit":"c%d"}},"spec":{"replicas":1}}`, commit))
		s.await("is woken", func(now state) bool { return now.Phase != stored.PhaseAsleep })
	}
	s.awaitZero()
	wantText(t, s.doctorsSetting(), "jqPathExpressions")
}

// doctorsSetting returns the one setting for a GitOps tool that torpor doctor prints.
func (p place) doctorsSetting() string {
	p.t.Helper()
	out, _ := execute(p.t.Context(), "", root+"bin/torpor", "-n", p.namespace, "doctor", "-o", "json") // It fails if it finds a problem.
	var printed struct{ Findings []doctor.Finding }
	check(p.t, json.NewDecoder(strings.NewReader(out)).Decode(&printed))
	found := slices.DeleteFunc(printed.Findings, func(finding doctor.Finding) bool { return finding.Setting == "" })
	if len(found) != 1 {
		p.t.Fatal("torpor doctor does not print one setting:\n", out)
	}
	return found[0].Setting
}

func TestAppWakesToItsHPAsMinimum(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, neverIdle)
	sizes := s.history()
	s.kubectl("autoscale", "deployment", s.Name, "--min=2", "--max=4")
	eventually(t, "the HPA has seen zero pods, and leaves them", func() bool {
		return s.kubectl("get", "hpa", s.Name, "-o", `jsonpath={.status.conditions[?(@.type=="ScalingActive")].reason}`) == "ScalingDisabled"
	})
	s.await("knows the minimum", func(now state) bool { return now.WakeTo == 2 })
	s.call()
	s.awaitDirect()
	s.torpor("sleep", s.Name)
	s.wantSizes(sizes, 0, 2, 0)
}
