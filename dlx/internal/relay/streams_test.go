package relay

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

func TestTunnelCarriesBulkAndHalfClose(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.wakeOnHold(r.echo(""))
	sent := make([]byte, 16<<20)
	_, _ = rand.Read(sent[1:])
	client := r.dial()
	go func() {
		_, _ = client.Write(sent)
		_ = client.CloseWrite()
	}()
	if got, err := io.ReadAll(client.in); err != nil || !bytes.Equal(got, append(sent, "bye"...)) {
		t.Errorf("%d bytes came back, %v", len(got), err)
	}
}

func TestClientMaySendAfterThePodHasFinished(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	accept, client := r.scripted(), r.dial().send("\x00")
	pod := accept().expect("\x00")
	check(t, pod.CloseWrite())
	client.expectEnd()
	check(t, client.send("more").CloseWrite())
	pod.expect("more").expectEnd()
}

func TestSilentClientWakesAServerThatSpeaksFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.wakeOnHold(r.echo(sample.Greeting))
	r.dial().expect(sample.Greeting).send(get).expect(get)
	r.awaitUse(0, 1)
}

func TestSilentClientThatThenSpeaksHTTPIsRelayedAsHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.wakeOnHold(r.web())
	client := r.dial()
	r.awaitUse(0, 1)
	client.send(get).response(http.StatusOK, "Hello")
	r.awaitUse(0, 0)
}

func TestHealthCheckThatLagsWakesNothingWhereClientsSpeakFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.target.Patience = patience })
	monitor, other := r.dial(), newRig(t)
	// The other app's client came later, and has been taken to wait for the server.
	other.wakeOnHold(other.echo(sample.Greeting))
	other.dial().expect(sample.Greeting)
	monitor.send("GET / HTTP/1.1\r\nUser-Agent: kube-probe\r\n\r\n").response(http.StatusOK, "Asleep")
	if use, _ := r.target.Gate.Use(); !use.Last.IsZero() {
		t.Errorf("the gate has seen use: %+v", use)
	}
}

func TestDeclaredProtocolDecides(t *testing.T) {
	t.Parallel()
	opaque := newRig(t, func(r *rig) { r.target.Protocol = Opaque })
	opaque.wakeOnHold(opaque.web())
	opaque.dial().send(get).response(http.StatusOK, "Hello")
	opaque.awaitUse(0, 1)

	web := newRig(t, func(r *rig) { r.target.Protocol, r.server.limits.HeaderTimeout = HTTP, 2*speakFirst })
	web.dial().expectEnd()
	if use, _ := web.target.Gate.Use(); !use.Last.IsZero() {
		t.Error("a silent client of an HTTP port counts as use")
	}
}

func TestQuietStreamCountsWhenItCarriesAndIsClosedBySleep(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.settings.CloseQuietStreams = true })
	accept := r.scripted()
	const events = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	tunnel := r.dial().send("\x00")
	tunnelPod := accept().expect("\x00")
	feed := r.dial().send(get)
	feedPod := accept().expect(get).send(events)
	feed.expect(events)
	r.awaitUse(0, 0)
	for _, pair := range [][2]*wire{{tunnel, tunnelPod}, {tunnelPod, tunnel}, {feedPod, feed}} {
		before := time.Now()
		pair[0].send("1\r\n.\r\n")
		pair[1].expect("1\r\n.\r\n")
		if use, _ := r.target.Gate.Use(); use.Last.Before(before) {
			t.Error("what a stream carries does not count as use")
		}
	}
	r.show(stored.PhaseAsleep)
	tunnel.expectEnd()
	feed.expectEnd()
}

func TestHTTP2IsHeldRelayedAndSentAwayAfterHandBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.target.Prefix = "echo" })
	backend := r.web()
	r.wakeOnHold(backend)
	client := r.client(true)
	call := func() {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.address+"/a%2Fb?c;d", strings.NewReader("body"))
		check(t, err)
		response, err := client.Do(request)
		check(t, err)
		_, err = io.Copy(io.Discard, response.Body)
		check(t, err)
		check(t, response.Body.Close())
		if target := response.Header.Get("Sample-Target"); response.ProtoMajor != 2 || target != "/echo/a%2Fb?c;d" {
			t.Errorf("the pod got %q over %s", target, response.Proto)
		}
	}
	call()
	r.awaitUse(0, 0)
	if len(r.server.all()) != 1 {
		t.Error("the connection is not kept")
	}
	r.show(stored.PhaseAwake, backend)
	call()
	eventually(t, "the connection has ended", func() bool { return len(r.server.all()) == 0 })
}

func TestGRPCWakesStreamsAndHearsOfAFailedStart(t *testing.T) {
	t.Parallel()
	r, listener := newRig(t), listen(t)
	server, health := sample.GRPC()
	go server.Serve(listener) //nolint:errcheck // It returns when it is stopped.
	defer server.Stop()
	conn, err := grpc.NewClient(r.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer conn.Close()
	client, results := healthv1.NewHealthClient(conn), make(chan error)
	call := func(service string) {
		_, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{Service: service})
		results <- err
	}

	go call("")
	r.awaitUse(1, 0)
	failed := r.view(stored.PhaseWaking)
	failed.Record = new(lifecycle.FromStored(stored.Record{Phase: stored.PhaseWaking, StartFailed: true, LastFailure: stored.Failure{At: time.Now(), Class: diagnose.Crash, Repeats: 9}}))
	r.target.Gate.Show(failed)
	if got := status.Convert(<-results); got.Code() != codes.Unavailable || !strings.HasSuffix(got.Message(), "crash") {
		t.Errorf("a failed start gives %v", got)
	}

	r.show(stored.PhaseAsleep)
	r.wakeOnHold(addressOf(listener))
	go call("")
	check(t, <-results)
	// An error that has only trailers is lost if they do not stay one frame.
	for range 50 {
		go call("unknown")
		if err := <-results; status.Code(err) != codes.NotFound {
			t.Fatalf("the app's own error became %v", err)
		}
	}
	watch, err := client.Watch(t.Context(), &healthv1.HealthCheckRequest{})
	check(t, err)
	for _, want := range []healthv1.HealthCheckResponse_ServingStatus{healthv1.HealthCheckResponse_SERVING, healthv1.HealthCheckResponse_NOT_SERVING} {
		health.SetServingStatus("", want)
		if got, err := watch.Recv(); got.GetStatus() != want {
			t.Errorf("the stream gave %v, %v", got, err)
		}
		r.awaitUse(0, 1)
	}
}
