//go:build cluster

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// metrics returns what all of an install's pods publish.
func (p place) metrics() (text string) {
	for _, ip := range addresses(listPods(p.t, p.home, "app=scaler")) {
		text += string(oneShot().do(p.t.Context(), http.MethodGet, ip+":8091/metrics", nil).body)
	}
	return text
}

func TestUpgradeLosesNoHeldRequestAndIsWatched(t *testing.T) {
	t.Parallel()
	p := newNamespace(t).install(fmt.Sprint("dlx.terminationGracePeriodSeconds=", holdTimeout.Seconds()))
	called := []*subject{p.deploy(asleep, gated, neverIdle), p.deploy(asleep, gated, neverIdle, setting("routing", "slice"))}
	idle := p.deploy(asleep, fakeReady, neverIdle, setting("waiting-page", "true"), setting("routing", "slice"))
	savings, old := idle.state().Savings, p.dlxPods()
	var held []func()
	for _, s := range called {
		held = append(held, callLater(t, s.address+"/echo", 20))
		s.await("is waking", func(now state) bool { return now.Phase == stored.PhaseWaking })
	}

	check(t, helmInstall(t.Context(), p.home, "clusterWide=false", "logLevel=debug", "dlx.waitingPage=Our own page",
		"networkPolicy.enabled=true", "networkPolicy.monitoringNamespace="+p.home, "monitoring.dashboard=true"))
	p.kubectl("delete", "networkpolicy", "torpor") // A cluster that enforces it would hide the metrics.
	eventually(t, "the old replicas are told to stop", func() bool {
		return !slices.ContainsFunc(p.dlxPods(), func(pod *model.Pod) bool {
			return pod.Live() && slices.ContainsFunc(old, func(o *model.Pod) bool { return o.UID == pod.UID })
		})
	})
	eventually(t, "the slice lists only the new replicas as ready", func() bool { return slices.Equal(called[1].listed(), addresses(p.dlxPods())) })
	// Cilium would reset the held connections of one that had left the slice.
	if len(called[1].listedAs(func(c discoveryv1.EndpointConditions) bool { return *c.Terminating })) == 0 {
		t.Error("no replica that drains is listed as terminating")
	}
	for _, s := range called {
		held = append(held, callLater(t, s.address+"/echo", 20))
		s.ungate()
	}
	for _, answered := range held {
		answered()
	}
	eventually(t, "the old replicas have gone", func() bool { return len(p.dlxPods()) == 2 })

	if now := idle.awaitAsleep(); !now.Savings.From.Equal(savings.From) || p.savings(idle.Name).Total.AsleepSeconds <= 0 {
		t.Errorf("the upgrade has changed the savings from %+v to %+v", savings, now.Savings)
	}
	eventually(t, "the chart's page is served", func() bool {
		return string(oneShot().with("Accept", "text/html").do(t.Context(), http.MethodGet, idle.address, nil).body) == "Our own page\n"
	})
	p.wantWatchable(len(called) + 1)
}

// wantWatchable checks the metrics and logs of an install, once it has woken its apps.
func (p place) wantWatchable(apps int) {
	t := p.t
	t.Helper()
	counted := regexp.MustCompile(`torpor_wakes_total{outcome="started"} [1-9]`)
	eventually(t, "the wake is counted", func() bool {
		text := p.metrics()
		return counted.MatchString(text) && strings.Contains(text, fmt.Sprint(`torpor_apps{phase="Awake"} `, apps))
	})
	published := p.metrics()
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		text, err := os.ReadFile(root + "charts/torpor/files/" + file)
		check(t, err)
		wantText(t, published, regexp.MustCompile(`torpor_\w+`).FindAllString(string(text), -1)...)
	}
	for _, ip := range addresses(p.dlxPods()) {
		if status := oneShot().do(t.Context(), http.MethodGet, ip+":8091/debug/pprof/", nil).status; status != http.StatusNotFound {
			t.Errorf("profiles are served by default, with status %d", status)
		}
	}
	for line := range strings.Lines(p.kubectl("logs", "-l", "app=scaler", "--tail", "-1")) {
		if !json.Valid([]byte(line)) {
			t.Error("a line of the log is not JSON: ", line)
		}
	}
}

func TestDoctorNamesEachFaultWithItsFix(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(asleep)
	wantText(t, p.torpor("doctor"), "ok       dlx in "+p.home, "ok       permissions in ", "ok       kubelet access in ", "ok       deployment/"+s.Name, "no kind absent.example.com")

	s.annotate("idle-after", "15")
	p.create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {renewTime: "2020-01-01T00:00:00.000000Z"}, metadata: {name: torpor,
		labels: {torpor/role: install}, annotations: {torpor/install: '{"version":1,"serves":"` + p.namespace + `"}'}}}`)
	out, err := execute(t.Context(), "", root+"bin/torpor", "doctor", "-n", p.namespace)
	wantText(t, out, "give a unit", "fix: correct the annotation", "none of its pods has been its leader", "no sleeping app can be reached",
		"torpor-dlx may not patch deployments", "may not read nodes/stats", "checks found a problem")
	if err == nil || strings.Contains(out, "\x1b") {
		t.Error("it has succeeded, or has written colour to a pipe")
	}
	completions, _ := execute(t.Context(), "", root+"bin/torpor", "__complete", "why", "-n", p.namespace, "")
	wantText(t, completions, s.Name)
}
