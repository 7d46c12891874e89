//go:build cluster

package e2e

import (
	"net"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the plugin in a host that behaves as v3io's does.

func foreignHost(t *testing.T, namespace string, args ...string) (string, error) {
	t.Helper()
	return execute(t.Context(), "", root+"bin/test/host", append([]string{root + "bin/resourcescaler.so", os.Getenv("KUBECONFIG"), namespace}, args...)...)
}

// startForeignDLX returns the function that calls an app through it.
func startForeignDLX(t *testing.T, namespace string, environment ...string) func(*subject) {
	t.Helper()
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	address := free.Addr().String()
	check(t, free.Close())
	dlx := background(t.Context(), root+"bin/test/host", root+"bin/resourcescaler.so", os.Getenv("KUBECONFIG"), namespace, "dlx", address, hostIP()+":53")
	dlx.Env, dlx.Stderr = append(os.Environ(), environment...), t.Output()
	check(t, dlx.Start())
	t.Cleanup(func() { _ = dlx.Wait() })
	eventually(t, "the DLX listens", func() bool { return peek(t.Context(), address).err == nil })
	return func(s *subject) {
		t.Helper()
		check(t, oneShot().with("X-App-Target", s.Name).echo(t.Context(), address+"/echo", 64).err)
	}
}

func TestNative_ForeignHostOfAllNamespacesKnowsAppsByTheirBareNames(t *testing.T) {
	t.Parallel()
	metrics := setting("metrics", "absent<=0/10m")
	s := newNamespace(t).deploy(metrics)
	twice := s.deploy(metrics, fakeReady)
	anotherNamespace(t).deploy(asleep, notEnrolled, noService, func(m *manifest) { m.Name, m.template.Labels["app"] = twice.Name, twice.Name })
	s.awaitDirect()
	for each, want := range map[*subject]int32{s: 0, twice: 1} {
		if out, err := foreignHost(t, "*", "idle", each.Name); err != nil || each.current().Size != want {
			t.Errorf("%s has the size %d, want %d: %s, %v", each.Name, each.current().Size, want, out, err)
		}
	}
	startForeignDLX(t, "*", "TORPOR_TARGET_PORT=80")(s)
}

func TestNative_NoAppSleepsThatAForeignDLXWouldMiss(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	_, err := leases.Ensure(t.Context(), clients, install.New(p.namespace, install.Spec{
		Version: stored.InstallVersion, Serves: p.namespace, Settle: metav1.Duration{Duration: settle / 5}, NameHeader: "X-App-Target", SharedPort: 8090,
	}))
	check(t, err)
	// The pod stands for the process that runs beside the cluster.
	p.create(yaml(&corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "dlx", Labels: routing.DLXLabels()}, Spec: newManifest().template.Spec,
	}))
	var apps []*subject
	for _, port := range []int32{80, 81} {
		s := p.deploy(setting("metrics", "absent<=0/10m"), setting("routing", "header"), func(m *manifest) { m.services[0].Spec.Ports[0].Port = port })
		s.create(s.ingress(""))
		apps = append(apps, s)
	}
	call := startForeignDLX(t, p.namespace, "TORPOR_NAMESPACE="+p.namespace, "HOSTNAME=dlx")
	apps[1].await("stays up", func(now state) bool { return strings.Contains(now.KeptAwakeByRule, "dials every Service on port 80,") })

	s := apps[0]
	s.await("may sleep", func(now state) bool { return now.serving() == 1 && now.KeptAwakeByRule == "" })
	out, err := foreignHost(t, p.namespace, "idle", s.Name)
	check(t, err)
	wantText(t, out, "to 0")
	call(s)
	out, _ = foreignHost(t, p.namespace, "idle", s.Name)
	wantText(t, out, "takes it for ready for a minute")
	call(s)
}
