//go:build cluster

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

// An answer is a whole response, or the failure to get one.
type answer struct {
	status int
	header http.Header
	body   []byte
	// pod gave it, over a connection from peer. phase is set instead if the DLX answered an ignored request.
	pod, peer string
	phase     stored.Phase
	err       error
}

// A caller never sends a request twice: the transport retries only what is idempotent, and echo posts.
type caller struct {
	transport *http.Transport
	header    http.Header
	timeout   time.Duration
}

func oneShot() caller {
	return caller{&http.Transport{DisableKeepAlives: true}, http.Header{}, patience}
}

func keepAlive() caller { return caller{&http.Transport{MaxConnsPerHost: 1}, http.Header{}, patience} }

func clusterDNS() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, hostIP()+":53")
	}}
}

// byName returns a caller that asks the cluster's DNS for each connection.
func byName() caller {
	c := oneShot()
	c.transport.DialContext = (&net.Dialer{Resolver: clusterDNS()}).DialContext
	return c
}

// from returns a caller in a pod of the native tier.
func from(pod *model.Pod) caller {
	c := oneShot()
	c.transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return fakes.DialFrom(ctx, pod.IPs[0], address)
	}
	return c
}

func (c caller) with(name, value string) caller {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	return c
}

func (c caller) do(ctx context.Context, method, url string, body []byte) answer {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+url, bytes.NewReader(body))
	if err != nil {
		return answer{err: err}
	}
	request.Header, request.Host, request.GetBody = c.header, c.header.Get("Host"), nil
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	h := response.Header
	a := answer{status: response.StatusCode, header: h, pod: h.Get(sample.PodHeader), peer: h.Get(sample.PeerHeader), phase: stored.Phase(h.Get("Torpor-Phase"))}
	a.body, a.err = io.ReadAll(response.Body)
	return a
}

// echo posts random bytes to the sample's /echo, and fails unless the same come back.
func (c caller) echo(ctx context.Context, url string, size int) answer {
	body := make([]byte, size)
	_, _ = rand.Read(body)
	a := c.do(ctx, http.MethodPost, url, body)
	if a.err == nil && (a.status != http.StatusOK || !bytes.Equal(a.body, body)) {
		a.err = fmt.Errorf("status %d with %d bytes for the %d that were sent: %.80q", a.status, len(a.body), size, a.body)
	}
	return a
}

// peek makes a request that neither wakes an app nor counts as use.
func peek(ctx context.Context, address string) answer {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return oneShot().with("User-Agent", "kube-probe/test").do(ctx, http.MethodGet, address, nil)
}

// awaitAnswer asks until an answer is right. Each DLX replica has a watch of its own, so after a change, one right
// answer says nothing of the next.
func awaitAnswer(t *testing.T, what string, ask func() answer, right func(answer) bool) {
	t.Helper()
	var a answer
	defer func() {
		if !right(a) {
			t.Logf("the last answer was %d, %v and %.200q: %v", a.status, a.header, a.body, a.err)
		}
	}()
	eventually(t, what, func() bool { a = ask(); return right(a) })
}

// call makes one request, which must be answered.
func (s *subject) call() answer {
	s.t.Helper()
	a := oneShot().echo(s.t.Context(), s.address+"/echo", 64)
	check(s.t, a.err)
	return a
}

// callLater starts n requests, and returns the function that waits for their answers.
func callLater(t *testing.T, url string, n int) func() {
	t.Helper()
	var calling sync.WaitGroup
	t.Cleanup(calling.Wait)
	// They may be held over many of the test's steps.
	held := oneShot()
	held.timeout = holdTimeout
	for range n {
		calling.Go(func() {
			if err := held.echo(t.Context(), url, 64).err; err != nil && t.Context().Err() == nil {
				t.Error("a request was lost: ", err)
			}
		})
	}
	return func() {
		t.Helper()
		awaitReturn(t, "the requests to "+url+" are answered", calling.Wait)
	}
}

// traffic is a client that checks every answer.
type traffic struct {
	answered atomic.Int64
	// relayed says whether the last answer came through the DLX.
	relayed atomic.Bool
	stop    func()
}

// steady sends a request after each pause, until stop or the end of the test. Any failure fails the test.
func (s *subject) steady(c caller, pause time.Duration, size int) *traffic {
	stopping, stop := context.WithCancel(s.t.Context())
	var calling sync.WaitGroup
	flow := &traffic{stop: func() {
		stop()
		calling.Wait()
		c.transport.CloseIdleConnections()
	}}
	s.t.Cleanup(flow.stop)
	calling.Go(func() {
		for stopping.Err() == nil {
			if a := c.echo(s.t.Context(), s.address+"/echo", size); a.err == nil {
				flow.relayed.Store(!a.direct())
				flow.answered.Add(1)
			} else if s.t.Context().Err() == nil {
				s.t.Errorf("%s lost a request at %s: %v", s.Name, time.Now().UTC().Format(time.StampMilli), a.err)
			}
			select {
			case <-stopping.Done():
			case <-time.After(pause):
			}
		}
	})
	return flow
}

// awaitAnswers waits for n more answers.
func (f *traffic) awaitAnswers(t *testing.T, n int64) {
	t.Helper()
	goal := f.answered.Load() + n
	eventually(t, "the client has more answers", func() bool { return f.answered.Load() >= goal })
}

// awaitPath waits until the client's requests pass the DLX, or until they do not.
func (f *traffic) awaitPath(t *testing.T, relayed bool) {
	t.Helper()
	eventually(t, fmt.Sprint("the client's passing the DLX is ", relayed), func() bool { return f.answered.Load() > 0 && f.relayed.Load() == relayed })
}
