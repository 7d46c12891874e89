//go:build cluster

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/core/stored"
)

// cronJob returns one whose Jobs never get a node. Its schedule falls on the 29th of February.
func cronJob(name string, suspended bool) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s}, spec: {schedule: "0 0 29 2 *", suspend: %t, jobTemplate: {spec: {template: {spec: {
		restartPolicy: Never, schedulingGates: [{name: test/gate}], containers: [{name: none, image: none}]}}}}}}`, name, suspended)
}

func (p place) suspended(cronJob string) bool {
	p.t.Helper()
	return p.kubectl("get", "cronjob", cronJob, "-o", "jsonpath={.spec.suspend}") == "true"
}

// torporLater starts a command that must succeed, and returns the function that waits for its output.
func (p place) torporLater(args ...string) func() string { return p.torporLaterDespite("", args...) }

// torporLaterDespite runs the command again while it fails for a cause that has just been removed. The controller has
// a watch for each kind, so it can hear of the command first.
func (p place) torporLaterDespite(removed string, args ...string) func() string {
	var running sync.WaitGroup
	var out string
	var err error
	p.t.Cleanup(running.Wait)
	running.Go(func() {
		_ = wait.PollUntilContextTimeout(p.t.Context(), time.Second, patience, true, func(context.Context) (bool, error) {
			if out, err = execute(p.t.Context(), "", root+"bin/torpor", append([]string{"-n", p.namespace}, args...)...); err != nil {
				p.t.Log(err) // The test may give up on the command's effect before it asks for its output.
			}
			return err == nil || removed == "" || !strings.Contains(out, removed), nil
		})
	})
	return func() string {
		p.t.Helper()
		awaitReturn(p.t, "torpor "+strings.Join(args, " ")+" ends", running.Wait)
		check(p.t, err)
		return out
	}
}

func TestGroupStartsAndStopsInOrderWithItsCronJobs(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.kubectl("annotate", "namespace", p.namespace, "torpor/group=preview")
	p.kubectl("label", "namespace", p.namespace, "torpor/enabled=true")
	p.create(cronJob("backup", false) + "\n---\n" + cronJob("paused", true) + "\n---\n" + cronJob("claimed", false))
	cronJobs := func() string {
		return p.kubectl("get", "cronjob", "backup", "paused", "-o", "jsonpath={.items[*]['spec', 'metadata.annotations', 'metadata.labels']}")
	}
	before := cronJobs()
	db, api := p.deploy(notEnrolled, asleep, gated, kind("StatefulSet"), setting("order", "-1")), p.deploy(notEnrolled, asleep, gated)
	worker, other := p.deploy(notEnrolled, asleep, gated, noService), p.deploy(notEnrolled, gated, setting("enabled", "false"))
	for _, s := range []*subject{api, worker} {
		s.await("knows its order", func(now state) bool { return now.HasDependencies })
	}
	eventually(t, "the CronJobs are suspended", func() bool { return p.suspended("backup") && p.suspended("claimed") })
	p.run(cronJob("claimed", true), "kubectl", "apply", "-f", "-")
	status := p.torpor("status", "group/preview")
	if wantText(t, status, db.Name, api.Name, worker.Name); strings.Contains(status, other.Name) {
		t.Error("an app that has opted out is in the group:\n", status)
	}
	wantText(t, p.torporFails(1, "wake", "group/other"), `torpor/group "other"`)

	woken := p.torporLater("wake", "group/preview")
	db.await("starts", func(now state) bool { return len(now.pods) > 0 })
	for _, s := range []*subject{api, worker} {
		s.await("waits for its turn", func(now state) bool { return now.QueuedWake.Announced && now.workload.Size == 0 })
	}
	db.markOneReady()
	worker.await("starts beside the API", func(now state) bool { return len(now.pods) > 0 })
	slow := api.markOneReady()
	worker.markOneReady()
	wantText(t, woken(), "group/preview in "+p.namespace+" is awake")
	eventually(t, "the CronJobs are as they were", func() bool { return cronJobs() == before })

	p.kubectl("create", "job", "by-hand", "--from=cronjob/backup")
	eventually(t, "the Job has a pod", func() bool { return len(listPods(t, p.namespace, "job-name=by-hand")) > 0 })
	wantText(t, p.torpor("why", api.Name), "job/by-hand is running")
	wantText(t, p.torporFails(1, "sleep", "group/preview"), "job/by-hand is running")
	p.kubectl("delete", "job", "by-hand", "--cascade=foreground")

	p.kubectl("patch", "pod", slow, "-p", `{"metadata":{"finalizers":["example.com/slow"]}}`)
	slept := p.torporLaterDespite("job/by-hand is running", "sleep", "group/preview")
	api.await("stops", func(now state) bool { return now.workload.Size == 0 })
	worker.await("has stopped", func(now state) bool { return now.Phase == stored.PhaseAsleep && !now.PodsRemain })
	if now := db.state(); now.Phase != stored.PhaseClosing || now.workload.Size != 1 {
		t.Errorf("while the API has a pod, the database is %s at size %d", now.Phase, now.workload.Size)
	}
	p.kubectl("patch", "pod", slow, "-p", `{"metadata":{"finalizers":null}}`)
	wantText(t, slept(), "is asleep")
	eventually(t, "the CronJob is suspended", func() bool { return p.suspended("backup") })

	p.kubectl("create", "job", "in-sleep", "--from=cronjob/backup")
	wantText(t, db.await("wakes for the Job", func(now state) bool { return now.workload.Size == 1 }).LastWake.By, "job/in-sleep")
	p.kubectl("label", "namespace", p.namespace, "torpor/enabled-")
	eventually(t, "the CronJobs are restored", func() bool { return cronJobs() == before })
	if !p.suspended("claimed") || other.current().Size != 1 {
		t.Error("a CronJob that its owner suspended during the sleep runs, or an app that has opted out was scaled")
	}
}

func TestScheduleWakesAnAppAndKeepsItUp(t *testing.T) {
	unqueued(t)
	t.Parallel()
	zone, err := time.LoadLocation("Asia/Kathmandu")
	check(t, err)
	hours := func(from, to time.Duration) string {
		now := time.Now().In(zone)
		return now.Add(from).Format("Mon 15:04-") + now.Add(to).Format("15:04 ") + zone.String()
	}
	s := newNamespace(t).deploy(asleep, gated, noService, setting("idle-after", "never"), setting("awake", hours(2*time.Hour, 3*time.Hour)))
	s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep && !now.PodsRemain })
	wantText(t, s.torpor("status", s.Name), ", or at ")

	s.annotate("awake", hours(-time.Hour, time.Hour))
	s.markOneReady()
	s.await("is held", func(now state) bool {
		return now.Phase == stored.PhaseAwake && strings.Contains(now.KeptAwakeByRule, "by torpor/awake")
	})

	s.annotate("awake", "Mon-Fri 08:00-19:00 Mars/Olympus")
	s.awaitEvent("BadSetting", `"Mars/Olympus" is not an IANA time zone`, "Europe/Berlin")
	wantText(t, s.torporFails(1, "sleep", s.Name), "Mars/Olympus")

	// Cut to the minute, these hours still end after the wake, also by a node's clock that is ahead.
	end := time.Now().Add(65 * time.Second).Truncate(time.Minute)
	s.annotate("awake", hours(-time.Hour, time.Until(end)+time.Second))
	awaitClock(t, end)
	s.await("sleeps as its hours end", func(now state) bool { return now.Phase == stored.PhaseAsleep && len(now.pods) == 0 })

	woken := s.torporLater("wake", s.Name, "--for", "3h")
	s.markOneReady()
	woken()
	s.await("is held", func(now state) bool { return strings.Contains(now.KeptAwakeByRule, "by torpor/awake-until") })
}

// herdCRD has no controller: the test plays it.
const herdCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: herds.example.com},
	spec: {group: example.com, scope: Namespaced, names: {kind: Herd, plural: herds}, versions: [{name: v1, served: true, storage: true,
	subresources: {scale: {specReplicasPath: .spec.pool.size, statusReplicasPath: .status.size, labelSelectorPath: .status.pods}},
	schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func TestKindWithAScaleSubresourceSleepsLikeADeployment(t *testing.T) {
	t.Parallel()
	p, m := newNamespace(t), newManifest(kind("herd"))
	p.create(yaml(m.services[0]) + fmt.Sprintf(`---
{apiVersion: example.com/v1, kind: Herd, metadata: {name: %[1]s}, spec: {pool: {size: 2, image: first}}, status: {pods: app=%[1]s}}`, m.Name))
	s := &subject{place: p, manifest: m}
	s.address = s.stored("").Spec.ClusterIP
	sized := func(size string) func() bool {
		return func() bool { return p.kubectl("get", "herd", m.Name, "-o", "jsonpath={.spec.pool.size}") == size }
	}
	run := func() {
		p.run(yaml(&corev1.Pod{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: m.Name, Labels: m.template.Labels}, Spec: m.template.Spec,
		}), "kubectl", "create", "-f", "-")
	}
	wantText(t, p.torpor("enable", "herd/"+m.Name), "is enrolled")
	wantText(t, p.torpor("sleep", m.Name), "herd/"+m.Name, "is asleep")
	eventually(t, "the DLX answers", func() bool { return sized("0")() && peek(t.Context(), s.address).phase == stored.PhaseAsleep })

	answered := callLater(t, s.address+"/echo", 1)
	eventually(t, "it has its old size", sized("2"))
	run()
	answered()
	wantText(t, p.torpor("why", m.Name), "pod/"+m.Name, "POST /echo")
	p.torpor("disable", m.Name)
	s.wantRestored()

	out, _ := execute(t.Context(), "", "kubectl", "-n", p.namespace, accounts(clusterHome)[0], "patch", "herd", m.Name, "--type=merge", "-p", `{"spec":{"pool":{"image":"other"}}}`)
	wantText(t, out, "Torpor may change only the size of herds.example.com")
}
