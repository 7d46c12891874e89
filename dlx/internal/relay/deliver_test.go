package relay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// hookRig has a pod that takes a while for each request, and tells of those that it was allowed to finish.
func hookRig(t *testing.T) (r *rig, wake func(), got chan string) {
	t.Helper()
	r, got = newRig(t, func(r *rig) { r.settings.DeliverPaths = []string{"/hook*"} }), make(chan string, 10)
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{Protocols: &protocols, ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		size, err := io.Copy(io.Discard, request.Body)
		select {
		case <-time.After(100 * time.Millisecond):
			got <- fmt.Sprint(request.URL.Path, " ", size, " ", err)
			_, _ = io.WriteString(w, "taken")
		case <-request.Context().Done():
			got <- "dropped"
		}
	})}
	listener := listen(t)
	go server.Serve(listener) //nolint:errcheck // It returns when it is closed.
	t.Cleanup(func() { _ = server.Close() })
	return r, func() { r.show(stored.PhaseDrowsy, addressOf(listener)) }, got
}

func (r *rig) awaitDepartures(want stored.Departures) {
	r.t.Helper()
	var sum stored.Departures
	eventually(r.t, "the callers that left are counted", func() bool {
		sum = sum.Plus(r.target.Gate.TakeDepartures())
		return sum.Lost == want.Lost && sum.Delivered == want.Delivered
	})
}

func TestWholeRequestIsDeliveredOnceAlthoughItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 5<<20)
	for name, c := range map[string]struct {
		rest string
		size int
	}{
		"small":   {"Content-Length: 5\r\n\r\nevent", 5},
		"empty":   {"\r\n", 0},
		"large":   {fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(large), large), len(large)},
		"chunked": {fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(large), large), len(large)},
	} {
		for _, reset := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", reset), func(t *testing.T) {
				t.Parallel()
				r, wake, got := hookRig(t)
				sender, other := r.dial().send("POST /hook HTTP/1.1\r\nHost: a\r\n"+c.rest), r.dial().send("POST /other HTTP/1.1\r\nHost: a\r\n\r\n")
				r.awaitUse(2, 0)
				if reset {
					check(t, sender.SetLinger(0))
				}
				check(t, other.SetLinger(0))
				_, _ = sender.Close(), other.Close()
				r.awaitUse(1, 0)
				wake()
				if outcome := <-got; outcome != fmt.Sprint("/hook ", c.size, " <nil>") {
					t.Error("the pod has ", outcome)
				}
				r.awaitDepartures(stored.Departures{Lost: 1, Delivered: 1})
				if r.awaitUse(0, 0); len(got) > 0 {
					t.Error("the pod has also got ", <-got)
				}
			})
		}
	}
}

func TestCallerThatStaysGetsTheAnswerOfADeliveredRequest(t *testing.T) {
	t.Parallel()
	r, wake, got := hookRig(t)
	w := r.dial().send("POST /hook HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n").expect("HTTP/1.1 100 Continue\r\n\r\n")
	w.send("event")
	r.awaitUse(1, 0)
	wake()
	w.expect("HTTP/1.1 100 Continue\r\n\r\n").response(http.StatusOK, "taken")
	w.send("POST /hook/next HTTP/1.1\r\nHost: a\r\n\r\n").response(http.StatusOK, "taken")
	if outcomes := <-got + ", " + <-got; outcomes != "/hook 5 <nil>, /hook/next 0 <nil>" {
		t.Error("the pod has ", outcomes)
	}
}

func TestRequestThatIsCutShortIsNotDelivered(t *testing.T) {
	t.Parallel()
	r, wake, got := hookRig(t)
	w := r.dial().send("POST /hook HTTP/1.1\r\nHost: a\r\nContent-Length: 50\r\n\r\neve")
	check(t, w.CloseWrite())
	w.expectEnd()
	wake()
	r.dial().send("GET /next HTTP/1.1\r\nHost: a\r\n\r\n").response(http.StatusOK, "taken")
	if outcome := <-got; outcome != "/next 0 <nil>" {
		t.Error("the pod has ", outcome)
	}
}

func TestStreamOfHTTP2IsDeliveredAlthoughItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	r, wake, got := hookRig(t)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	ended, client := make(chan error, 2), r.client(true)
	for _, path := range []string{"/hook", "/other"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.address+path, strings.NewReader(strings.Repeat("x", map[string]int{"/hook": 3 << 20}[path])))
		check(t, err)
		go func() {
			_, err := client.Do(request) //nolint:bodyclose // It is given up.
			ended <- err
		}()
	}
	r.awaitUse(2, 0)
	leave()
	<-ended
	<-ended
	r.awaitUse(1, 0)
	wake()
	if outcome := <-got; outcome != fmt.Sprint("/hook ", 3<<20, " <nil>") {
		t.Error("the pod has ", outcome)
	}
	r.awaitDepartures(stored.Departures{Lost: 1, Delivered: 1})
}
