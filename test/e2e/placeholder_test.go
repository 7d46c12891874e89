//go:build cluster

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/placeholder"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the placeholder's promises, and all that a pod with an app's labels could upset.

func byPlaceholder(m *manifest) { m.Annotations[routing.Key] = string(routing.Placeholder) }

// sleepByPlaceholder returns the app's only one, once that stands alone.
func (s *subject) sleepByPlaceholder() *model.Pod {
	s.t.Helper()
	s.await("runs", func(now state) bool { return now.Phase != "" && now.serving() > 0 })
	s.torpor("sleep", s.Name, "--timeout", patience.String())
	s.awaitAsleep()
	return s.awaitPlaceholder(nil)
}

// awaitPlaceholder waits until the app has one ready placeholder, which is not old.
func (s *subject) awaitPlaceholder(old *model.Pod) *model.Pod {
	s.t.Helper()
	var ready []*model.Pod
	eventually(s.t, s.Name+" has one placeholder", func() bool {
		ready = slices.DeleteFunc(s.placeholders(), func(pod *model.Pod) bool { return !pod.Serving() })
		return len(ready) == 1 && (old == nil || ready[0].UID != old.UID)
	})
	return ready[0]
}

// The namespace has the strictest Pod Security, and the app a port that only root could bind.
func TestNode_PlaceholderTakesAnAppThroughOneCycle(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	p.kubectl("label", "namespace", p.namespace, "pod-security.kubernetes.io/enforce=restricted")
	s := p.deploy(byPlaceholder, neverIdle, container(func(c *corev1.Container) { c.Ports = append(c.Ports, corev1.ContainerPort{ContainerPort: 80}) }))
	standing := s.sleepByPlaceholder()
	wantText(t, s.kubectl("get", "endpoints", s.Name), standing.IPs[0]+":8080")
	wantText(t, s.kubectl("logs", "deployment/"+s.Name), "Torpor's placeholder for deployment/"+s.Name)
	wantText(t, s.torpor("why", s.Name), "placeholder, since its torpor/routing says so", "leads to its placeholder")

	flow := s.steady(oneShot(), 200*time.Millisecond, 16)
	s.awaitHandedBack()
	eventually(t, "the placeholder has ended", func() bool { return len(s.placeholders()) == 0 })
	flow.awaitAnswers(t, 3)
	s.wantRestored()
}

func TestNative_PlaceholderKeepsEachHeadlessNameAndIsNotAdopted(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(governed, size(2), byPlaceholder, neverIdle, func(m *manifest) { m.services[1].Spec.PublishNotReadyAddresses = false })
	s.awaitOwnNames()
	s.torpor("sleep", s.Name)
	s.awaitZero()
	for _, pod := range s.placeholders() {
		if !strings.HasPrefix(pod.Workload, "replicaset/") {
			t.Errorf("%q controls the placeholder %s", pod.Workload, pod.Name)
		}
	}
	for _, ordinal := range []int{1, 0} {
		if a := byName().echo(t.Context(), s.member(ordinal)+":8080/echo", 16); a.err != nil || a.pod != fmt.Sprint(s.Name, "-", ordinal) {
			t.Errorf("the name of pod %d led to %q: %v", ordinal, a.pod, a.err)
		}
	}
	s.awaitHandedBack()
	s.wantRestored()
}

// The budget forbids its eviction, so it must leave a cordoned node by itself.
func TestNative_PlaceholderIsReplacedWhenItIsDeletedDrainedOrDead(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	nodes := p.addPool()
	p.admitPods(func(*corev1.Pod) string {
		return fmt.Sprintf(`[{"op": "add", "path": "/spec/nodeSelector", "value": {%q: %q}}]`, poolKey, p.namespace)
	})
	s := p.deploy(byPlaceholder, pod(p.inPool))
	p.create(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app}, spec: {minAvailable: 1, selector: {matchLabels: {app: ` + s.Name + `}}}}`)
	standing := s.sleepByPlaceholder()
	sizes, stop := s.history(), trip{s, oneShot(), s.address, 0}.watch()

	s.kubectl("delete", "pod", standing.Name, "--wait=false")
	standing = s.awaitPlaceholder(standing)
	drained := standing.Node
	s.kubectl("drain", drained, "--timeout", patience.String())
	standing = s.awaitPlaceholder(standing)
	stop()

	s.kubectl("uncordon", drained)
	check(t, nodes[standing.Node].Kill())
	s.awaitPlaceholder(standing)
	s.awaitAsleep()
	s.wantSizes(sizes, 0)
	s.call()
}

func TestNative_AppWakesWhenItsPlaceholderCannotComeBack(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	var barred atomic.Bool
	p.admitPods(func(pod *corev1.Pod) string {
		if barred.Load() && pod.Labels[model.StandsForKey] != "" {
			return `[{"op": "add", "path": "/spec/nodeSelector/none", "value": "has-this"}]`
		}
		return "[]"
	})
	s := p.deploy(byPlaceholder)
	standing := s.sleepByPlaceholder()
	barred.Store(true)
	s.kubectl("delete", "pod", standing.Name, "--wait=false")
	defer trip{s, oneShot(), s.address, 0}.watch()()
	now := s.await("is kept up", func(now state) bool { return now.RuleCode == keepawake.Unreachable && now.serving() == 1 })
	wantText(t, now.LastWake.By+now.KeptAwakeByRule, "its placeholder is gone", "waiting for a node")
}

// Each of these would leave no room for the app's own pod, if the placeholder came first.
func TestNative_AppStaysUpWhereAPlaceholderWouldTakeItsPlace(t *testing.T) {
	slow(t)
	t.Parallel()
	for reason, arrange := range map[string]func(place) option{
		"anti-affinity": func(p place) option {
			p.admitPods(func(*corev1.Pod) string {
				return `[{"op": "add", "path": "/spec/nodeSelector", "value": {"kubernetes.io/hostname": "node-1"}}]`
			})
			return onePerNode
		},
		"exceeded quota": func(p place) option {
			p.create(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: 1}}}`)
			return size(1)
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			p := newNamespace(t)
			s := p.deploy(arrange(p), byPlaceholder, setting("idle-after", "2s"), setting("stay-in-path", "true"), notEnrolled, asleep)
			s.torpor("enable", s.Name)
			s.await("has been started for the proof", func(now state) bool { return now.serving() == 1 })
			sizes := s.history()
			wantText(t, s.await("is kept up", func(now state) bool { return now.RuleCode == keepawake.Unreachable }).KeptAwakeByRule, reason)
			s.call()
			s.wantSizes(sizes, 1)
		})
	}
}

func TestNative_PlaceholderFitsALimitRangeAndAQuota(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.create(`{apiVersion: v1, kind: LimitRange, metadata: {name: range}, spec: {limits: [{type: Container, min: {memory: 32Mi, cpu: 5m},
		max: {memory: 100Mi}, maxLimitRequestRatio: {memory: 2}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {limits.memory: 1Gi, requests.cpu: 1}}}`)
	s := p.deploy(byPlaceholder)
	s.sleepByPlaceholder()
	s.call()
}

func TestNative_PolicyThatKeepsThePlaceholderFromTheDLXKeepsTheAppUp(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	p.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: mute}, spec: {podSelector: {}, policyTypes: [Egress]}}`)
	s := p.deploy(byPlaceholder)
	s.awaitDirect()
	defer trip{s, oneShot(), s.address, 0}.watch()()
	wantText(t, s.torporFails(1, "sleep", s.Name), "its placeholder cannot", "let it connect to")
}

func TestNative_PlaceholdersCallersOutliveARolloutOfTheDLX(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t).install()
	s := p.deploy(byPlaceholder, neverIdle)
	p.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own}, spec: {podSelector: {matchLabels: {app: ` + s.Name + `}},
		ingress: [{from: [{podSelector: {matchLabels: {app: ` + s.Name + `}}}]}]}}`)
	s.sleepByPlaceholder()
	var open atomic.Bool
	p.admitPods(func(pod *corev1.Pod) string {
		if pod.Labels["app"] != s.Name || open.Load() {
			return "[]"
		}
		return `[{"op": "add", "path": "/spec/schedulingGates", "value": [{"name": "test/gate"}]}]`
	})
	answered := callLater(t, s.address+"/echo", 20)
	s.await("wakes", func(now state) bool { return now.Phase == stored.PhaseWaking && now.Proof.ByPlaceholder })
	p.kubectl("rollout", "restart", "deployment/torpor-dlx")
	p.kubectl("rollout", "status", "deployment/torpor-dlx")
	later := callLater(t, s.address+"/echo", 20)
	// By then the old pods have left every Service, and only finish what they hold.
	awaitClock(t, time.Now().Add(2*settle))
	open.Store(true)
	s.ungate()
	answered()
	later()

	s.torpor("release", "--all")
	s.wantRestored()
	if sets := s.kubectl("get", "replicasets", "-l", placeholder.Selector, "-o", "name"); strings.Contains(sets, "placeholder") {
		t.Error("a placeholder is left: ", sets)
	}
}

func TestAppThatNeedsAPlaceholderStaysUpWhereThereAreNone(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).install("placeholders=false").deploy(fakeReady, func(m *manifest) { m.services[0].Spec.Type = corev1.ServiceTypeLoadBalancer })
	now := s.await("is kept up", func(now state) bool { return now.RuleCode == keepawake.Risk })
	wantText(t, now.KeptAwakeByRule, "risk no-placeholder", "has a load balancer", "this install makes none")
	out, _ := execute(t.Context(), "", "kubectl", "-n", s.namespace, accounts(s.home)[0], "auth", "can-i", "create", "replicasets")
	wantText(t, out, "no")
}

func TestTorporsAccountsCanMakeNoPodButAPlaceholder(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(notEnrolled, gated)
	post := placeholder.Post{Workload: s.current(), Config: placeholder.Config{PlaceholderImage: stored.PlaceholderImage{Image: image("torpor")}}}
	set := placeholder.NewSet(post, "trial", s.template, nil)
	set.APIVersion, set.Kind = "apps/v1", "ReplicaSet"
	const pod, first = "/spec/template/spec", "/spec/template/spec/containers/0"
	for change, allowed := range map[[2]string]bool{
		{first + "/args", `["-dlx=other"]`}: true, {first + "/image", `"other"`}: false, {first + "/command", `["/bin/torpor"]`}: false,
		{first + "/envFrom", `[{"secretRef": {"name": "all"}}]`}:                                                 false,
		{first + "/env", `[{"name": "MEMORY_LIMIT", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}]`}: false,
		{first + "/lifecycle", `{"postStart": {"exec": {"command": ["/bin/torpor"]}}}`}:                          false,
		{first + "/readinessProbe", `{"exec": {"command": ["/bin/torpor"]}}`}:                                    false,
		{first + "/securityContext/capabilities/add", `["NET_ADMIN"]`}:                                           false,
		{first + "/securityContext/runAsUser", `0`}:                                                              false,
		{first + "/ports/0/hostPort", `80`}:                                                                      false,
		{pod + "/containers/-", `{"name": "more", "image": "other"}`}:                                            false,
		{pod + "/initContainers", `[{"name": "more", "image": "other"}]`}:                                        false,
		{pod + "/volumes", `[{"name": "all", "secret": {"secretName": "all"}}]`}:                                 false,
		{pod + "/automountServiceAccountToken", `true`}:                                                          false,
		{pod + "/hostPID", `true`}:                                                                               false, {"/spec/replicas", `100`}: false, {"/metadata/labels/app", `"` + s.Name + `"`}: false,
		{"/spec/template/metadata/annotations/sidecar.istio.io~1proxyImage", `"other"`}: false,
	} {
		patch, err := jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, change[0], change[1]))
		check(t, err)
		changed, err := patch.Apply([]byte(stored.Encode(set)))
		check(t, err)
		out, err := execute(t.Context(), string(changed), "kubectl", "-n", s.namespace, accounts(clusterHome)[0], "create", "--dry-run=server", "-f", "-")
		if dog.Progress(t.Name()); allowed != (err == nil) || !allowed && !strings.Contains(out, "torpor-system-placeholders") {
			t.Errorf("with %s, the server says: %s", change, out)
		}
	}
	out, _ := execute(t.Context(), "", "kubectl", "-n", s.namespace, accounts(clusterHome)[1], "delete", "replicasets", "-l", "app="+s.Name)
	wantText(t, out, "only the ReplicaSets of placeholders")
}

func TestNative_EndpointsCannotLeadToTheDLXButToAPlaceholder(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, fakeReady)
	s.kubectl("patch", "endpoints", s.Name, "-p", fmt.Sprintf(`{"subsets": [{"addresses": [{"ip": %q}], "ports": [{"port": 20000}]}]}`, s.dlxPods()[0].IPs[0]))
	s.kubectl("annotate", "service", s.Name, "any=change")
	eventually(t, "Kubernetes has taken the DLX out", func() bool { return !strings.Contains(s.kubectl("get", "endpoints", s.Name), ":20000") })
	wantText(t, s.torpor("doctor"), "reader of the Endpoints object", "set torpor/routing to placeholder")

	// The API server's own proxy is such a reader.
	s = s.deploy(byPlaceholder)
	s.sleepByPlaceholder()
	wantText(t, s.kubectl("get", "--raw", "/api/v1/namespaces/"+s.namespace+"/services/"+s.Name+":web/proxy/"), "Hello from "+s.Name)
}

// With that risk accepted, only the proof knows of the policy.
func TestNative_WayThatIsShutByWhatTorporCannotReadIsFoundOut(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own}, spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}}`)
	options := []option{setting("accept", "network-policy"), setting("stay-in-path", "true")}
	free, bound := p.deploy(options...), p.deploy(append(options, setting("routing", "slice"))...)
	wantText(t, bound.await("is kept up", func(now state) bool { return now.RuleCode == keepawake.Unreachable }).KeptAwakeByRule,
		"does not reach its pods", "port 8080 does not take the connection")
	bound.awaitDirect()
	free.await("has a placeholder", func(now state) bool { return now.FullyRedirected && now.Proof.ByPlaceholder })
	free.call()
}

// ownMemory returns the KiB that the app's placeholder has beside the pages of its program, which a node shares.
func (s *subject) ownMemory() (kib int) {
	s.t.Helper()
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	check(s.t, err)
	for _, path := range commands {
		if command, _ := os.ReadFile(path); bytes.Contains(command, []byte("-app=deployment/"+s.Name)) {
			status, err := os.ReadFile(filepath.Join(filepath.Dir(path), "status"))
			check(s.t, err)
			_, rest, _ := strings.Cut(string(status), "RssAnon:")
			_, err = fmt.Sscan(rest, &kib)
			check(s.t, err)
			return kib
		}
	}
	s.t.Fatal("no process is the placeholder of ", s.Name)
	return 0
}

func TestNative_PlaceholderTakesAtMost8MiBWithAHundredCallers(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(byPlaceholder, args("-start", "2s"))
	s.sleepByPlaceholder()
	atRest := s.ownMemory()
	callLater(t, s.address+"/echo", 100)()
	if t.Logf("it has %d KiB at rest, and %d KiB after its callers", atRest, s.ownMemory()); s.ownMemory() > 8<<10 {
		t.Error("that is too much")
	}
}

// TestCostOfAPlaceholder is a part of make bench, and only reports. Three apps take turns, so that all meet the same noise.
// Each wake is timed from the request to its answer, and the sample app listens at once.
func TestCostOfAPlaceholder(t *testing.T) {
	const rounds = 15
	p, closed := newNamespace(t), anotherNamespace(t)
	closed.create(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: own}, spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}}`)
	apps := []*subject{p.deploy(inPath), p.deploy(inPath, byPlaceholder), closed.deploy(inPath)}
	wakes := make([][]float64, len(apps))
	for range rounds {
		for _, s := range apps {
			s.awaitRedirected()
			s.torpor("sleep", s.Name)
			s.awaitAsleep()
		}
		for i, s := range apps {
			awaitClock(t, time.Now().Add(2*time.Second))
			began := time.Now()
			s.call()
			wakes[i] = append(wakes[i], time.Since(began).Seconds()*1000)
			s.await("has started", func(now state) bool { return now.serving() == 1 })
		}
	}
	figure := func(times []float64) string {
		slices.Sort(times)
		return fmt.Sprintf("%.0f (%.0f to %.0f)", times[rounds/2], times[0], times[rounds-1])
	}
	for i, what := range []string{"A wake through a placeholder on a fake node, ms", "The same, with the pod dialled through it too"} {
		own, baseline := figure(wakes[i+1]), figure(wakes[0])
		fmt.Printf("| %s | %s | by slices: %s | %.2f |\n", what, own, baseline, wakes[i+1][rounds/2]/wakes[0][rounds/2])
	}
	s := apps[1]
	s.torpor("sleep", s.Name)
	atRest := s.ownMemory()
	callLater(t, s.address+"/echo?wait=2s", 1000)()
	fmt.Printf("| A placeholder's own memory at rest, MiB | %.1f | after 1,000 callers at once: %.1f | |\n", float64(atRest)/1024, float64(s.ownMemory())/1024)
}
