//go:build cluster

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/test/native"
)

// governed makes the app a StatefulSet as charts have it: the headless Service NAME-hl has the ports of its first one,
// and lists pods that are not ready.
func governed(m *manifest) {
	headless := m.service("-hl", m.services[0].Spec.Ports...)
	headless.Spec.ClusterIP, headless.Spec.PublishNotReadyAddresses = corev1.ClusterIPNone, true
	m.kind, m.governor, m.services = "StatefulSet", headless.Name, append(m.services, headless)
}

// member returns the name of one of the app's pods in the DNS.
func (s *subject) member(ordinal int) string {
	return fmt.Sprintf("%s-%d.%s.%s.svc.cluster.local", s.Name, ordinal, s.governor, s.namespace)
}

// awaitOwnNames waits until the name of each pod gives that pod's address alone.
func (s *subject) awaitOwnNames() {
	s.t.Helper()
	for ordinal, pod := range model.SortPods(s.awaitHandedBack().pods) {
		eventually(s.t, s.member(ordinal)+" is its pod's again", func() bool {
			ips, _ := clusterDNS().LookupHost(s.t.Context(), s.member(ordinal)+".")
			return slices.Equal(ips, pod.IPs[:1])
		})
	}
}

// runOnce runs a command in a pod that is not restarted, and returns its output.
func (p place) runOnce(imageName string, command ...string) string {
	p.t.Helper()
	m := newManifest(container(func(c *corev1.Container) { c.Image, c.Command, c.ReadinessProbe = image(imageName), command, nil }))
	m.template.Spec.RestartPolicy = corev1.RestartPolicyNever
	p.create(yaml(&corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: m.Name}, Spec: m.template.Spec}))
	eventually(p.t, command[0]+" has ended", func() bool {
		pod, err := clients.Typed.Core.Pods(p.namespace).Get(p.t.Context(), m.Name, metav1.GetOptions{})
		return err == nil && model.ReadPod(pod).Ended
	})
	return p.kubectl("logs", m.Name)
}

func TestDatabaseChartsSleepWithOneLabelAndAnswerFromZeroThroughHeadlessNames(t *testing.T) {
	t.Parallel()
	redis := func(m *manifest) {
		c := &m.template.Spec.Containers[0]
		c.Image, c.Args, c.Ports = image("redis"), []string{"--protected-mode", "no", "--save", ""}, []corev1.ContainerPort{{Name: "redis", ContainerPort: 6379}}
		c.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString("redis")}}
		setting("accept", "loses-data")(m)
		m.services = []*corev1.Service{m.service("", servicePort("redis", 6379, intstr.FromString("redis")))}
	}
	for name, c := range map[string]struct {
		server option
		client func(host string) []string
	}{
		"postgres": {postgres, func(host string) []string { return append(psql(host), "-c", "select 'first' || 'try'") }},
		"redis":    {redis, func(host string) []string { return []string{"redis-cli", "-h", host, "echo", "firsttry"} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newNamespace(t)
			s := p.deploy(notEnrolled, c.server, governed)
			p.create(fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: open}, spec: {podSelector: {matchLabels: {app: %s}},
				policyTypes: [Ingress, Egress], ingress: [{ports: [{port: %d}]}], egress: [{}]}}`, s.Name, s.services[0].Spec.Ports[0].Port))
			s.await("runs", func(now state) bool { return now.serving() == 1 })
			p.enrol("5s")
			s.awaitRedirected()
			s.awaitZero()
			p.enrol("1h")
			wantText(t, p.runOnce(name, c.client(s.Name+"-0."+s.governor)...), "firsttry")
			s.torpor("sleep", s.Name)
			wantText(t, p.runOnce(name, c.client(s.governor)...), "firsttry")
			s.awaitHandedBack()
			s.wantRestored()
		})
	}
}

func TestNative_EachHeadlessNameLeadsToItsOwnPodInEveryPhase(t *testing.T) {
	forBothRoutings(t, func(t *testing.T, p place) {
		s := p.deploy(governed, size(2), setting("stay-in-path", "true"), setting("idle-after", "1h"))
		s.await("runs", func(now state) bool { return now.serving() == 2 })
		s.torpor("sleep", s.Name)
		callPod := func(ordinal int) bool {
			a := byName().echo(t.Context(), s.member(ordinal)+".:8080/echo", 16)
			if t.Context().Err() == nil && (a.err != nil || a.pod != fmt.Sprint(s.Name, "-", ordinal)) {
				t.Errorf("a request to %s was answered by %q: %v", s.member(ordinal), a.pod, a.err)
			}
			return !t.Failed()
		}
		stop := s.repeat(200*time.Millisecond, func() bool { return callPod(1) && callPod(0) }, func() string { return "see above" })

		t.Log("Light use through the names keeps it up")
		s.awaitDrowsy()
		eventually(t, "the DLX is listed with its node and zone", func() bool {
			return strings.Contains(s.kubectl("get", "endpointslices", "-l", "kubernetes.io/service-name="+s.Name, "-o",
				`jsonpath={range .items[*].endpoints[*]}{.targetRef.namespace} {.zone} {.nodeName};{end}`), s.home+" "+native.Zone+" node-")
		})
		sizes := s.history()
		s.annotate("idle-after", "3s")
		awaitClock(t, time.Now().Add(2*settle))
		s.annotate("idle-after", "never")
		s.annotate("stay-in-path", "false")
		s.awaitOwnNames()
		stop()
		s.wantSizes(sizes, 2)
		s.wantRestored()
	})
}

// etcd makes the app a cluster of three, whose members find each other by name and keep their data in one volume.
func etcd(m *manifest) {
	var members []string
	url := func(pod string, port int) string { return fmt.Sprintf("http://%s.%s-hl:%d", pod, m.Name, port) }
	for i := range 3 {
		name := fmt.Sprint(m.Name, "-", i)
		members = append(members, name+"="+url(name, 2380))
	}
	spec := &m.template.Spec
	spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	c := &spec.Containers[0]
	c.Image, c.VolumeMounts = image("etcd"), []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	c.Env = []corev1.EnvVar{{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	c.Args = []string{
		"--name=$(POD)", "--data-dir=/data/$(POD)", "--initial-cluster=" + strings.Join(members, ","), "--log-level=error",
		"--listen-peer-urls=http://0.0.0.0:2380", "--initial-advertise-peer-urls=" + url("$(POD)", 2380),
		"--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=" + url("$(POD)", 2379),
	}
	c.Ports = []corev1.ContainerPort{{Name: "client", ContainerPort: 2379}, {Name: "peer", ContainerPort: 2380}}
	// It passes only with a quorum.
	c.ReadinessProbe.HTTPGet = &corev1.HTTPGetAction{Path: "/health", Port: intstr.FromString("client")}
	m.size, m.services = 3, []*corev1.Service{m.service("", servicePort("client", 2379, intstr.FromString("client")))}
	governed(m)
}

func TestNative_ThreeMembersThatFindEachOtherByNameSleepAndFormTheirQuorumAgain(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.create(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Mi}, hostPath: {path: /%[1]s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteMany], volumeName: %[1]s, resources: {requests: {storage: 1Mi}}}}`, p.namespace))
	s := p.deploy(notEnrolled, etcd)
	word := base64.StdEncoding.EncodeToString([]byte("kept"))
	ask := func(ordinal int, path, more string) string {
		a := byName().do(t.Context(), http.MethodPost, s.member(ordinal)+".:2379/v3/kv/"+path, fmt.Appendf(nil, `{"key": %q%s}`, word, more))
		if check(t, a.err); a.status != http.StatusOK {
			t.Fatalf("member %d answers %d: %s", ordinal, a.status, a.body)
		}
		return string(a.body)
	}
	s.awaitOwnNames()
	ask(0, "put", fmt.Sprintf(`, "value": %q`, word))

	p.enrol("10s")
	s.awaitRedirected()
	s.awaitZero()
	p.enrol("1h")
	// A read needs the quorum too.
	wantText(t, ask(2, "range", ""), `"value":"`+word)
	s.awaitOwnNames()
	for ordinal := range 3 {
		wantText(t, ask(ordinal, "range", ""), `"value":"`+word)
	}
	s.wantRestored()
}
