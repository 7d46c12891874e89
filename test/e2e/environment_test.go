//go:build cluster

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

// deployRedis returns a Redis that keeps its data on a persistent volume.
func (p place) deployRedis(options ...option) *subject {
	redis := pod(func(spec *corev1.PodSpec) {
		spec.SecurityContext = nil // The volume is root's.
		c := &spec.Containers[0]
		c.Image, c.Args = image("redis"), strings.Fields("--dir /data --appendonly yes --protected-mode no")
		c.Ports, c.VolumeMounts = nil, []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		c.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(6379)}}
		c.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m")}
	})
	return p.deployStore(append(options, redis, func(m *manifest) {
		m.services = []*corev1.Service{m.service("", servicePort("redis", 6379, intstr.FromInt32(6379)))}
	})...)
}

// deployStore returns a StatefulSet with a persistent volume called data.
func (p place) deployStore(options ...option) *subject {
	m := newManifest(append(options, notEnrolled, governed)...)
	m.template.Spec.Volumes = nil
	delete(m.Annotations, risk.AcceptKey)
	set := m.workload().(*appsv1.StatefulSet)
	set.Spec.VolumeClaimTemplates = make([]corev1.PersistentVolumeClaim, 1)
	check(p.t, json.Unmarshal(fmt.Appendf(nil, `{"metadata": {"name": "data"},
		"spec": {"accessModes": ["ReadWriteOnce"], "volumeName": %q, "resources": {"requests": {"storage": "1Mi"}}}}`, m.Name), &set.Spec.VolumeClaimTemplates[0]))
	p.create(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Mi},
 hostPath: {path: /var/volumes/%[1]s, type: DirectoryOrCreate}}}
`, m.Name) + yaml(m.services[0], m.services[1], set))
	return p.adopt(m)
}

func (p place) savings(args ...string) (all status.Savings) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.torpor(append([]string{"report", "-o", "json"}, args...)...)), &all))
	return all
}

func TestNode_EnvironmentSleepsWhileWatchedAndOneRequestBringsItBack(t *testing.T) {
	slow(t)
	t.Parallel()
	needsLocalCluster(t)
	p := newNamespace(t)
	db := p.deployRedis(setting("order", "-1"))
	api := p.deploy(notEnrolled, args("-store", db.member(0)+":6379"))
	web := p.deploy(notEnrolled, args("-api", "http://"+api.Name), func(m *manifest) {
		// kube-proxy then leads to the DLX only if its endpoints name the node.
		m.Annotations["torpor/routing"] = "slice"
		m.services[0].Spec.Ports = append(m.services[0].Spec.Ports, corev1.ServicePort{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP, TargetPort: intstr.FromInt32(53)})
		m.services[0].Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
	})
	worker := p.deploy(notEnrolled, noService, args("-work", db.Name+":6379"))
	all := []*subject{db, api, web, worker}
	p.kubectl("autoscale", "deployment", api.Name, "--min=1", "--max=3")
	p.create(cronJob("backup", false))
	eventually(t, "a word is stored", func() bool {
		return oneShot().do(t.Context(), http.MethodPost, web.address+"/data", []byte("remembered")).status == http.StatusOK
	})

	scraped := beside.scrape(t, web.address)
	var checking sync.WaitGroup
	t.Cleanup(checking.Wait)
	checking.Go(func() {
		for t.Context().Err() == nil {
			oneShot().with("User-Agent", "Uptime-Kuma/2").do(t.Context(), http.MethodGet, web.address+"/healthz?from=berlin", nil)
			select {
			case <-t.Context().Done():
			case <-time.After(3 * time.Second):
			}
		}
	})
	p.kubectl("annotate", "namespace", p.namespace, "torpor/group=preview", "torpor/idle-after=15s", "torpor/ignore-paths=/healthz")
	p.kubectl("label", "namespace", p.namespace, "torpor/enabled=true")
	web.await("is at risk", func(now state) bool { return now.KeptAwakeByRule != "" })
	worker.await("has started", func(now state) bool { return now.Phase != "" && now.StartBegan.IsZero() })
	wantText(t, p.torpor("why", worker.Name), "stays up with its group", "risk udp")
	p.kubectl("annotate", "namespace", p.namespace, "torpor/accept=udp")

	for _, s := range all {
		s.await("is drowsy", func(now state) bool { return now.Phase != stored.PhaseAwake })
	}
	for _, s := range all {
		s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep && !now.PodsRemain })
	}
	asleep := time.Now()
	eventually(t, "Prometheus has scraped the sleeping app", func() bool { return scraped().After(asleep) })
	if pods := listPods(t, p.namespace, ""); len(pods) > 0 || !p.suspended("backup") {
		t.Fatalf("%d pods are left, or the CronJob still runs", len(pods))
	}

	p.kubectl("annotate", "--overwrite", "namespace", p.namespace, "torpor/idle-after=never")
	if a := oneShot().with("User-Agent", "Reviewer/1").do(t.Context(), http.MethodGet, web.address+"/data?token=secret", nil); string(a.body) != "remembered" {
		t.Fatalf("the request got %d with %q: %v", a.status, a.body, a.err)
	}
	for _, s := range all {
		s.await("is handed back", func(now state) bool { return now.Phase == stored.PhaseAwake && !now.Redirected && now.serving() == 1 })
	}
	why := p.torpor("why", db.Name)
	if wantText(t, why, "GET /data from ", "(Reviewer/1), by way of deployment/"+web.Name); strings.Contains(why, "secret") || p.suspended("backup") {
		t.Error("why shows the query, or the CronJob is still suspended:\n", why)
	}
	if total := p.savings().Total; total.Wakes != len(all) || total.CPUHours <= 0 || total.MedianWakeSeconds <= 0 || total.AsleepShare <= 0 || total.AsleepShare >= 1 {
		t.Errorf("the report's total is %+v", total)
	}
}

func TestDryRunEstimatesSleepAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(setting("dry-run", "true"), setting("idle-after", "5s"))
	sizes, version := s.history(), s.stored("").ResourceVersion
	s.await("would have been asleep", func(now state) bool { return !now.DryRun.From.IsZero() })
	wantText(t, s.torpor("why", s.Name), "would have been asleep")
	s.awaitDirect()
	s.steady(keepAlive(), 500*time.Millisecond, 8<<10)
	s.await("would have woken", func(now state) bool { return now.DryRun.Wakes > 0 })
	if all := s.savings(); all.Estimate == nil || all.Estimate.AsleepSeconds <= 0 || all.Total.Seconds != 0 || s.stored("").ResourceVersion != version {
		t.Errorf("the Service has changed, or the report is %+v", all)
	}
	s.wantSizes(sizes, 1)
}
