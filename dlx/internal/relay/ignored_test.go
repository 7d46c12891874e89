package relay

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/torpor/torpor/internal/core/stored"
)

func TestIgnoredRequestNeitherWakesNorCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const probe = "GET / HTTP/1.1\r\nHost: shop\r\nUser-Agent: Kube-Probe/1\r\n\r\n"
	if phase := r.dial().send(probe).response(http.StatusOK, "").Get("Torpor-Phase"); phase != "Asleep" {
		t.Errorf("the phase is %q", phase)
	}
	check(t, r.dial().Close())
	r.show(stored.PhaseDrowsy, r.web())
	r.dial().send(probe).response(http.StatusOK, "Hello")
	if use, _ := r.target.Gate.Use(); !use.Last.IsZero() {
		t.Errorf("the gate has seen use: %+v", use)
	}
	if got := r.target.Gate.IgnoredBytes(); got != int64(wireSize(len(probe), false)) {
		t.Errorf("the one request that was relayed counts for %d bytes", got)
	}
}

func TestWriteOfAnIgnoredCallerWakesTheAppAndReachesIt(t *testing.T) {
	t.Parallel()
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		for _, http2 := range []bool{false, true} {
			r := newRig(t, func(r *rig) { r.settings.IgnorePaths = []string{"/echo"} })
			r.wakeOnHold(r.web())
			request, err := http.NewRequestWithContext(t.Context(), method, "http://"+r.address+"/echo", strings.NewReader("an alert"))
			check(t, err)
			request.Header.Set("User-Agent", "kube-probe/1")
			response, err := r.client(http2).Do(request)
			check(t, err)
			body, err := io.ReadAll(response.Body)
			check(t, err)
			check(t, response.Body.Close())
			if use, _ := r.target.Gate.Use(); string(body) != "an alert" || use.Last.IsZero() {
				t.Errorf("%s over %s got %q, and the last use is %v", method, response.Proto, body, use.Last)
			}
		}
	}
}

func TestOfAnIgnoredCallersGRPCOnlyAHealthCheckIsAnsweredForTheApp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	conn, err := grpc.NewClient(r.address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUserAgent("kube-probe/1"))
	check(t, err)
	defer conn.Close()
	health, question := healthv1.NewHealthClient(conn), &healthv1.HealthCheckRequest{}
	if got, err := health.Check(t.Context(), question); got.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		t.Errorf("a sleeping app is %v: %v", got, err)
	}
	r.show(stored.PhaseDrowsy)
	if _, err := health.Check(t.Context(), question); status.Code(err) != codes.Unavailable {
		t.Errorf("an app that has lost its pod gives %v", err)
	}
	if use, _ := r.target.Gate.Use(); !use.Last.IsZero() {
		t.Errorf("the gate has seen use: %+v", use)
	}

	r.show(stored.PhaseAsleep)
	r.wakeOnHold(r.grpc())
	// Only the app can say that it has no such service.
	if err := conn.Invoke(t.Context(), "/shop.Orders/Place", question, new(healthv1.HealthCheckResponse)); status.Code(err) != codes.Unimplemented {
		t.Errorf("another call gives %v", err)
	}
}
