package relay

import (
	"net/http"
	"strings"
	"testing"

	"github.com/torpor/torpor/internal/core/stored"
)

const (
	get = "GET / HTTP/1.1\r\nHost: shop\r\n\r\n"
	ok  = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
)

func TestBytesPassUnchangedAndAnIdleConnectionIsNoUse(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	accept, client := r.scripted(), r.dial().send(get)
	pod := accept().expect(get).send(ok)
	client.expect(ok)
	large := strings.Repeat("x", 100000)
	// Each exchange alternates between the client and the pod.
	for _, exchange := range [][]string{
		{"get /a%2fb?c HTTP/1.1\nhOST:   shop\nX: 1\nX: 2\n\n", "HTTP/1.1 299 Fine\r\ncontent-LENGTH: 0\r\n\r\n"},
		{"HEAD / HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"},
		{"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 1\r\n\r\n."},
		{"PUT / HTTP/1.1\r\nContent-Length: 100000\r\n\r\n" + large, "HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n" + large},
		{"PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n", "HTTP/1.1 100 Continue\r\n\r\n", ".", "HTTP/1.1 103 Early Hints\r\n\r\n" + ok},
		{"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x\r\nb\r\n", "\r\n0\r\nSum: 1\r\n\r\n", "0\r\nSum: 2\r\n\r\n"},
		{"GET / HTTP/1.1\r\nCookie: " + large[:60000] + "\r\n\r\n", ok},
	} {
		for i, text := range exchange {
			ends := []*wire{client, pod}
			ends[i%2].send(text)
			ends[1-i%2].expect(text)
			if i == 0 {
				r.awaitUse(0, 1)
			}
		}
		r.awaitUse(0, 0)
	}
}

func TestPipelinedRequestsAreHeldAndAnsweredInOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.wakeOnHold(r.web())
	post := func(body string) string {
		return "POST /echo HTTP/1.1\r\nHost: shop\r\nContent-Length: 3\r\n\r\n" + body
	}
	client := r.dial().send(post("one") + post("two") + post("six"))
	check(t, client.CloseWrite())
	for _, body := range []string{"one", "two", "six"} {
		client.response(http.StatusOK, body)
	}
	client.expectEnd()
}

func TestKeepAliveClientLivesThroughASleep(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	accept, client := r.scripted(), r.dial().send(get)
	old := accept().expect(get).send(ok)
	client.expect(ok)

	// The old pod still has its connection, and must not get the next request.
	r.show(stored.PhaseClosing, r.target.Gate.View().Backends[r.target.Port]...)
	client.send(get)
	r.awaitUse(1, 0)
	old.expectEnd()
	accept = r.scripted()
	fresh := accept().expect(get).send(ok)
	client.expect(ok)

	check(t, fresh.CloseWrite())
	fresh.expectEnd()
	client.send(get)
	accept().expect(get).send(ok)
	client.expect(ok)
}

func TestRequestThatWasSentIsNeverSentAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	accept, client := r.scripted(), r.dial().send(get)
	check(t, accept().expect(get).Close())
	client.expectEnd()

	client = r.dial().send(get)
	pod := accept().expect(get).send(ok)
	client.expect(ok).send(get)
	check(t, pod.expect(get).Close())
	client.expectEnd()
}

func TestAfterHandBackTheNextResponseClosesAndStreamsGoOn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	accept, client := r.scripted(), r.dial().send(get)
	pod := accept().expect(get).send(ok)
	client.expect(ok)
	const upgrade, upgraded = "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n", "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\n\r\n"
	stream := r.dial().send(upgrade)
	streamPod := accept().expect(upgrade).send(upgraded + "early")
	stream.expect(upgraded + "early")

	r.show(stored.PhaseAwake, r.target.Gate.View().Backends[r.target.Port]...)
	client.send(get)
	pod.expect(get).send("HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok")
	client.expect("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok").expectEnd()
	r.awaitUse(0, 1)
	stream.send(get)
	streamPod.expect(get).send("\x00")
	stream.expect("\x00")
}

func TestWhatCannotBeReadIsTunnelled(t *testing.T) {
	t.Parallel()
	for _, exchange := range [][2]string{
		{"POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", ok},
		{"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nnonsense", ok},
		{get, "ICY 200 OK\r\n\r\n"},
		{get, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnonsense"},
		{"CONNECT shop:1 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"},
	} {
		r := newRig(t)
		accept, client := r.scripted(), r.dial().send(exchange[0])
		pod := accept().expect(exchange[0]).send(exchange[1])
		client.expect(exchange[1]).send("\x00")
		pod.expect("\x00").send("\x01")
		client.expect("\x01")
		r.awaitUse(0, 1)
	}
}
