//go:build cluster

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/test/sample"
)

// This file has what one tenant can do wrong, beside another that must not notice.

func TestAbsurdValuesStopNoOtherApp(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(asleep)
	p.deploy(asleep, notEnrolled, setting("busy-cpu", "1e-99999999"))
	huge := p.deploy(asleep, container(func(c *corev1.Container) {
		c.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1e400")}
	}))
	huge.annotate("busy-cpu", "1e-99999999")
	s.call()
	wantText(t, p.torpor("status"), "give CPU above zero")
}

func TestNative_SlowDownloadsStayUnderTheDLXsMemoryLimit(t *testing.T) {
	t.Parallel()
	const downloads = 800
	p := newNamespace(t).install("dlx.replicas=1", "dlx.memoryLimit=256Mi")
	s, bystander := p.deploy(setting("stay-in-path", "true")), p.deploy(asleep, gated)
	s.awaitDrowsy()
	held := callLater(t, bystander.address+"/echo", 10)
	var cleartext http.Protocols
	cleartext.SetUnencryptedHTTP2(true)
	transport := http.Transport{Protocols: &cleartext, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 16 << 10}}
	conn, err := transport.NewClientConn(t.Context(), "http", s.address+":80")
	check(t, err)
	defer conn.Close()
	var last io.Reader
	for range downloads {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.address+"/download", nil)
		response, err := conn.RoundTrip(request) //nolint:bodyclose // It goes with the connection.
		if check(t, err); response.StatusCode != http.StatusOK {
			t.Fatal("a download gets ", response.Status)
		}
		last = response.Body
	}
	if n, err := io.Copy(io.Discard, last); n != sample.DownloadSize {
		t.Errorf("a download has %d bytes: %v", n, err)
	}
	text := p.metrics()
	t.Logf("the DLX counts %.0f MiB", metricOf(text, "torpor_caller_memory_bytes")/(1<<20))
	bystander.ungate()
	held()
	if pod := p.dlxPods()[0]; pod.Restarts > 0 {
		t.Errorf("the DLX has restarted %d times", pod.Restarts)
	}
}

// A finalizer keeps each pod as a long shutdown does, and costs the node nothing.
func TestAlone_HundredSlowShutdownsStopNoOtherSleep(t *testing.T) {
	p := newNamespace(t)
	idle := []option{fakeReady, noService, setting("accept", "no-waker"), setting("stay-in-path", "true"), setting("idle-after", "1s")}
	var manifests strings.Builder
	for range 100 {
		manifests.WriteString(newManifest(append(idle, func(m *manifest) { m.template.Finalizers = []string{"test.example/slow"} })...).String())
	}
	p.create(manifests.String())
	eventually(t, "all pods are stopping", func() bool {
		return model.Count(listPods(t, p.namespace, ""), func(pod *model.Pod) bool { return pod.DeletionTimestamp != nil }) == 100
	})
	p.deploy(idle...).awaitZero()
}

func TestAlone_KindThatCannotBeListedStopsNoWake(t *testing.T) {
	p := newNamespace(t)
	s, running := p.deploy(asleep), p.deploy(fakeReady)
	broken := `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: routes.route.openshift.io}, spec: {
  group: route.openshift.io, scope: Namespaced, names: {kind: Route, plural: routes},
  versions: [{name: v0, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}, {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}],
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: absent}}}}}}`
	p.create(broken)
	p.create(`{apiVersion: route.openshift.io/v0, kind: Route, metadata: {name: any}}`)

	home := place{t: t, namespace: clusterHome, home: clusterHome}
	home.kubectl("rollout", "restart", "deployment/torpor-dlx")
	home.kubectl("rollout", "status", "deployment/torpor-dlx")
	s.call()
	running.wantShown("cannot list routes.route.openshift.io", `torpor_app_problems{cause="cannot-read"}`)
	p.remove(broken)
	running.awaitEvent("Resolved", "routes.route.openshift.io")
}

func TestAlone_TorporFollowsARestoreOfEtcd(t *testing.T) {
	if !isNative() {
		t.Skip("this needs the native tier's etcd")
	}
	s := newNamespace(t).deploy(asleep, neverIdle)
	restore, err := fakes.BackUp(t.Context())
	check(t, err)
	// The restored cluster takes long to reach these versions again.
	for i := range 300 {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"filler":"%d"}}}`, i)
		_, err := clients.Typed.Core.Namespaces().Patch(t.Context(), s.namespace, types.MergePatchType, patch, metav1.PatchOptions{})
		check(t, err)
	}
	s.call()
	s.awaitDirect()
	check(t, restore())
	s.awaitAsleep()
	s.call()
}
