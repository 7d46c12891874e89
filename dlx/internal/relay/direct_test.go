package relay

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file checks that a caller and a pod get what a direct connection would give them.

func TestBytesReachTheOtherSideWhateverTheyMakeOfHTTP(t *testing.T) {
	t.Parallel()
	const chunked, closing = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
	// Each talk alternates between the client and the pod, over one connection to the pod, which then closes it.
	for name, talk := range map[string][]string{
		"a head that is very large":            {"GET / HTTP/1.1\r\nCookie: " + strings.Repeat("x", 100<<10) + "\r\n\r\n", ok},
		"a head that never ends":               {"GET / HTTP/1.0\r\n", "hello"},
		"another protocol after a request":     {get, ok, "\x16\x03", "\x01"},
		"a word after a request":               {get, ok, "PING", "PONG"},
		"a response's head that stalls":        {get, "HTTP/1.1 200 OK\r\n", "go on", "\r\n"},
		"or is cut short":                      {get, "HTTP/1.1 20"},
		"more than a response":                 {get, ok + "and more"},
		"a body for a HEAD":                    {"HEAD / HTTP/1.1\r\n\r\n", ok},
		"a 408 before a close":                 {get, ok, "", "HTTP/1.1 408 Request Timeout\r\n\r\n"},
		"a client that speaks in a response":   {get, chunked, "stop", "0\r\n\r\n"},
		"or before one":                        {get + "early", ok},
		"a line end after a body":              {"POST / HTTP/1.1\r\nContent-Length: 1\r\n\r\n.\r\n", ok, get, closing},
		"talk after the last response":         {get, closing + "more", "yet more", "bye"},
		"an upload that outlasts its response": {"PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\n.", closing, ".", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			accept, client := r.scripted(), r.dial().send(talk[0])
			ends := []*wire{client, accept().expect(talk[0])}
			for i, text := range talk[1:] {
				ends[1-i%2].send(text)
				if i < len(talk)-2 {
					ends[i%2].expect(text)
				}
			}
			check(t, ends[1].Close())
			client.expect(talk[len(talk)-1]).expectEnd()
		})
	}
}

func TestBytesAfterAnIgnoredRequestPassTheWakeCheck(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const probe = "GET / HTTP/1.1\r\nUser-Agent: kube-probe/1\r\n\r\n"
	accept, client := r.scripted(), r.dial().send(probe+"more")
	pod := accept().expect(probe + "more")
	r.awaitUse(0, 1)
	check(t, pod.Close())
	client.expectEnd()
}

func TestCallerThatHasGoneKeepsNothingUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	accept, client := r.scripted(), r.dial().send(get)
	pod := accept().expect(get)
	r.awaitUse(0, 1)
	time.Sleep(stall + stall/2) // It has waited, so it does not merely close its sending side.
	check(t, client.CloseWrite())
	r.awaitUse(0, 0)
	pod.expectEnd()
	check(t, pod.send(ok).Close())
	client.expect(ok)

	// Only a reset shows that the caller of a tunnel has gone. TCP's keep-alive draws one in the end.
	client = r.dial().send("\x00")
	pod = accept().expect("\x00")
	check(t, client.CloseWrite())
	pod.expectEnd()
	r.server.closeStale()
	r.awaitUse(0, 1)
	check(t, client.SetLinger(0))
	check(t, client.Close())
	eventually(t, "the tunnel has ended", func() bool { r.server.closeStale(); return r.use() == [2]int{} })
}

func TestHTTP2GetsNoHeaderThatThePodLeftOut(t *testing.T) {
	t.Parallel()
	r, listener := newRig(t), listen(t)
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	pod := &http.Server{Protocols: &protocols, ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
		_, _ = io.WriteString(w, "<html>")
	})}
	go pod.Serve(listener) //nolint:errcheck // It returns when it is closed.
	defer pod.Close()
	r.show(stored.PhaseDrowsy, addressOf(listener))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.address, nil)
	check(t, err)
	response, err := r.client(true).Do(request)
	check(t, err)
	_, err = io.Copy(io.Discard, response.Body)
	check(t, err)
	check(t, response.Body.Close())
	if delete(response.Header, "Content-Length"); len(response.Header) > 0 {
		t.Error("the response has ", response.Header)
	}
}
