package probe

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/test/sample"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func portOf(l net.Listener) int32 { return int32(l.Addr().(*net.TCPAddr).AddrPort().Port()) }

func get(port int32, path string) *corev1.Probe {
	return &corev1.Probe{TimeoutSeconds: 60, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(port)}}}
}

func podOf(containers ...corev1.Container) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: containers}, Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "127.0.0.1"}}}}
	for i := range containers {
		containers[i].Name = string(rune('a' + i))
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: containers[i].Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
	}
	return pod
}

func TestPodPassesOnlyWhenEachOfItsProbesDoes(t *testing.T) {
	t.Parallel()
	var strayed atomic.Bool
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case r.URL.Path == "/elsewhere":
			strayed.Store(true)
		case r.URL.Path == "/guarded" && r.Host == "shop" && r.Header.Get("Key") == "1" && r.URL.RawQuery == "deep", r.URL.Path == "/ok":
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	defer plain.Close()
	defer secure.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	rpc, status := sample.GRPC()
	status.SetServingStatus("down", healthv1.HealthCheckResponse_NOT_SERVING)
	go rpc.Serve(listener) //nolint:errcheck // It returns when it is stopped.
	defer rpc.Stop()

	web := portOf(plain.Listener)
	ok, failing, guarded, overTLS, named := get(web, "/ok"), get(web, "/no"), get(web, "guarded?deep"), get(portOf(secure.Listener), "/ok"), get(0, "/ok")
	guarded.HTTPGet.HTTPHeaders = []corev1.HTTPHeader{{Name: "host", Value: "shop"}, {Name: "Key", Value: "1"}}
	overTLS.HTTPGet.Scheme, named.HTTPGet.Port = corev1.URISchemeHTTPS, intstr.FromString("http")
	ready := func(probe *corev1.Probe) corev1.Container {
		return corev1.Container{ReadinessProbe: probe, Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: web, Protocol: corev1.ProtocolTCP}}}
	}
	grpcProbe := func(service string) *corev1.Probe {
		return &corev1.Probe{TimeoutSeconds: 60, ProbeHandler: corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: portOf(listener), Service: &service}}}
	}
	tcp := func(delay int32) *corev1.Probe {
		return &corev1.Probe{TimeoutSeconds: 60, InitialDelaySeconds: delay, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(web)}}}
	}
	delayed, hosted, gated := get(web, "/ok"), get(web, "/ok"), podOf(ready(ok))
	delayed.InitialDelaySeconds, hosted.HTTPGet.Host, gated.Spec.ReadinessGates = 3600, "127.0.0.1", []corev1.PodReadinessGate{{}}

	hooked := podOf(ready(ok))
	hooked.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
	thrice := get(web, "/ok")
	thrice.SuccessThreshold = 3

	// Each key has the verdicts of an exact and of an eager prober, after one round.
	for want, pods := range map[[2]Verdict]map[string]*corev1.Pod{
		{Ready, Ready}: {
			"httpGet": podOf(ready(ok)), "with headers": podOf(ready(guarded)), "HTTPS": podOf(ready(overTLS)), "a named port": podOf(ready(named)),
			"grpc": podOf(ready(grpcProbe(""))), "several containers": podOf(corev1.Container{StartupProbe: ok, ReadinessProbe: ok}, ready(nil)),
		},
		{ReadyForHTTP, Ready}: {"tcpSocket": podOf(ready(tcp(0))), "tcpSocket in one container": podOf(ready(ok), ready(tcp(0)))},
		{NotReady, Ready}:     {"httpGet before its delay": podOf(ready(delayed)), "during a postStart hook": hooked, "one pass of three": podOf(ready(thrice))},
		{NotReady, NotReady}: {
			"a failing httpGet": podOf(ready(failing)), "a redirect": podOf(ready(get(web, "/moved"))), "grpc not serving": podOf(ready(grpcProbe("down"))),
			"tcpSocket before its delay": podOf(ready(tcp(3600))), "a failing startup probe": podOf(corev1.Container{StartupProbe: failing, ReadinessProbe: ok}),
			"a failing second container": podOf(ready(ok), ready(failing)), "a probe's own host": podOf(ready(hosted)), "a readiness gate": gated,
			"exec": podOf(ready(&corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{}}})),
		},
	} {
		for name, pod := range pods {
			var got [2]Verdict
			for i, eager := range []bool{false, true} {
				if p := newProber(new(net.Dialer).DialContext, model.ReadPod(pod), eager, nil); p != nil {
					p.passing.Store(p.round(t.Context()))
					got[i] = p.verdict()
				}
			}
			if got != want {
				t.Errorf("%s: the verdicts are %v, want %v", name, got, want)
			}
		}
	}
	p := newProber(new(net.Dialer).DialContext, model.ReadPod(podOf(ready(thrice))), false, nil)
	for i, path := range []string{"/ok", "/ok", "/no", "/ok", "/ok", "/ok"} {
		if thrice.HTTPGet.Path = path; p.round(t.Context()) != (i == 5) {
			t.Errorf("a threshold of three is met wrongly in round %d", i)
		}
	}
	if strayed.Load() {
		t.Error("a probe followed a redirect")
	}
}

func TestVerdictFollowsThePod(t *testing.T) {
	t.Parallel()
	var status atomic.Int32
	status.Store(http.StatusServiceUnavailable)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer server.Close()
	changed := kube.NewSignal()
	set := NewSet(new(net.Dialer).DialContext, changed.Raise)
	defer set.Close()
	set.Follow([]*model.Pod{model.ReadPod(podOf(corev1.Container{ReadinessProbe: get(portOf(server.Listener), "/")}))}, false)
	for _, next := range []int32{http.StatusOK, http.StatusInternalServerError} {
		status.Store(next)
		if <-changed; (set.Verdict("") == Ready) != (next == http.StatusOK) {
			t.Errorf("with status %d, the verdict is %v", next, set.Verdict(""))
		}
	}
}

func TestDelayRunsFromEachStartOfAContainer(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		delayed := get(80, "/")
		delayed.InitialDelaySeconds = 10
		pod := podOf(corev1.Container{ReadinessProbe: delayed})
		p := newProber(new(net.Dialer).DialContext, model.ReadPod(pod), false, nil)
		for i, want := range []bool{false, true, false, false, true} {
			if time.Sleep(6 * time.Second); i == 2 {
				pod.Status.ContainerStatuses[0].RestartCount++
			}
			if p = newProber(new(net.Dialer).DialContext, model.ReadPod(pod), false, p); p.mayRun(p.checks[0], p.checks[0].Probes[0]) != want {
				t.Errorf("at step %d, the probe's running should be %t", i, want)
			}
		}
	})
}
