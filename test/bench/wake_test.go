//go:build cluster

package bench

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const podPort = 18090

// listenAsPod serves with a listen backlog of 128, until the returned function is called. arrived is told of each
// request that is not a probe.
func listenAsPod(b *testing.B, arrived func()) (stop func()) {
	b.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(hostIP), Port: podPort})
	check(b, err)
	raw, err := listener.SyscallConn()
	check(b, err)
	check(b, raw.Control(func(fd uintptr) { check(b, unix.Listen(int(fd), 128)) }))
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ready" {
			arrived()
		}
	})}
	go server.Serve(listener) //nolint:errcheck // It returns when it is closed.
	return func() { _ = server.Close() }
}

func (s *stage) scale(name string, size int) {
	body := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, size)
	if _, err := s.Clients.Typed.Apps.Deployments(s.namespace).Patch(s.b.Context(), name, types.MergePatchType, body, metav1.PatchOptions{}); err != nil {
		s.b.Error(err)
	}
}

// wake has one request wake an app whose pod listens after delay, and puts the app back to sleep. It returns the
// milliseconds from the connection to the scale write, and from the pod's listening to the request's arrival.
func (s *stage) wake(name, address string, delay time.Duration) (write, forward float64) {
	s.b.Helper()
	write, answered := s.timeScaleWrite(name, func() {
		if _, err := get(s.b.Context(), address, "bench"); err != nil {
			s.b.Error(err)
		}
	})
	s.startPod(name, corev1.ConditionFalse)
	time.Sleep(delay)
	arrival, listening := make(chan time.Time, 1), time.Now()
	stop := listenAsPod(s.b, func() { arrival <- time.Now() })
	answered()
	stop()
	if s.b.Failed() {
		s.b.FailNow()
	}
	s.startPod(name, corev1.ConditionTrue)
	s.sleep(name, address)
	return write, milliseconds((<-arrival).Sub(listening))
}

func BenchmarkOwnPartOfAWake(b *testing.B) {
	s := newStage(b, "127.0.0.3")
	s.startDLX()
	check(b, s.createApp("app", unscheduled(podPort), podPort, enrolled()))
	check(b, s.createApp("bare", unscheduled(podPort), podPort, nil))
	address := s.address("app", "web")
	var writes, forwards series
	all := interleave(60, func() float64 {
		write, forward := s.wake("app", address, 100*time.Millisecond+rand.N(2*time.Second)) //nolint:gosec // No secret.
		writes, forwards = append(writes, write), append(forwards, forward)
		return write + forward
	}, func() float64 {
		write, done := s.timeScaleWrite("bare", func() { s.scale("bare", 1) })
		done()
		s.scale("bare", 0)
		eventually(b, "the controller has caught up", 50*time.Millisecond, func() bool { return s.workload("bare").RolledOut })
		return write
	})
	compare("From the connection to the scale write, ms", writes, "a bare patch", all[1])
	state("From the app's listening to the first byte forwarded, ms", forwards, "")
	state("Torpor's own part of a wake at p95, ms", series{all[0].quantile(0.95)}, fmt.Sprint("a bare patch at p95: ", series{all[1].quantile(0.95)}))
}
