package http1

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/torpor/torpor/test/fuzzing"
)

const (
	chunkedHead = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
	// following is the start of the next message.
	following = "GET /next"
)

func wholeRequests() []string {
	return []string{
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"GET / HTTP/1.0\n\n",
		"\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\ncontent-length:  3 \r\n\r\nabc",
		chunkedHead + "0\r\n\r\n",
		chunkedHead + "A;name=value\r\n0\r\n\r\n56789\r\n1\r\n.\r\n0\r\nSum: 1\r\n\r\n",
	}
}

// ambiguousRequests are those about whose end a client and a server could disagree.
func ambiguousRequests() []string {
	return []string{
		"POST / HTTP/1.1\r\nContent-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"POST / HTTP/1.1\r\nContent-Length: 3\r\nContent-Length: 4\r\n\r\nabcd",
		"POST / HTTP/1.1\r\nContent-Length: +3\r\n\r\nabc",
		"POST / HTTP/1.1\r\nContent-Length : 3\r\n\r\nabc",
		"POST / HTTP/1.1\r\nContent-Length: 99999999999999999999\r\n\r\n",
		"POST / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
		"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"GET / HTTP/1.1\r\nFolded: a\r\n b\r\n\r\n",
		"GET / HTTP/2.0\r\n\r\n",
		chunkedHead + "1\na\r\n0\r\n\r\n",
		chunkedHead + "1\r\nab\r\n0\r\n\r\n",
		chunkedHead + "ffffffffffffffffff\r\n",
	}
}

// end returns the length of the request at the start of data, whose body is scanned in pieces of a size.
func end(data []byte, piece int) (int, Verdict) {
	var head Head
	if verdict := head.ReadRequest(data); verdict != Readable {
		return 0, verdict
	}
	at := len(head.Raw)
	for !head.Body.Done() {
		if at == len(data) {
			return 0, Incomplete
		}
		n, readable := head.Body.Scan(data[at:min(at+piece, len(data))])
		if at += n; !readable {
			return 0, Unreadable
		}
	}
	return at, Readable
}

func TestRequestEndsWhereItsFramingSays(t *testing.T) {
	t.Parallel()
	for _, request := range wholeRequests() {
		if n, verdict := end([]byte(request+following), 3); n != len(request) || verdict != Readable {
			t.Errorf("%q ends at %d, with verdict %d", request, n, verdict)
		}
		for cut := range len(request) {
			if _, verdict := end([]byte(request[:cut]), 3); verdict != Incomplete {
				t.Errorf("%q has the verdict %d", request[:cut], verdict)
			}
		}
	}
	for _, request := range ambiguousRequests() {
		if _, verdict := end([]byte(request), 3); verdict != Unreadable {
			t.Errorf("%q has the verdict %d", request, verdict)
		}
	}
}

func FuzzRequestEndsWhereNetHTTPEndsIt(f *testing.F) {
	for _, seed := range append(wholeRequests(), ambiguousRequests()...) {
		f.Add([]byte(seed + following))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzing.Cap(t, len(data))
		Sniff(data)
		n, verdict := end(data, len(data))
		if bytewise, again := end(data, 1); bytewise != n || again != verdict {
			t.Fatalf("it ends at %d in one piece, and at %d byte by byte", n, bytewise)
		}
		rest := bytes.NewReader(data)
		buffered := bufio.NewReader(rest)
		request, err := http.ReadRequest(buffered)
		if err == nil {
			_, err = io.Copy(io.Discard, request.Body)
		}
		if theirs := len(data) - rest.Len() - buffered.Buffered(); err == nil && verdict == Readable && theirs != n {
			t.Errorf("it ends at %d, and for net/http at %d", n, theirs)
		}
	})
}

func FuzzEditedResponseKeepsItsFraming(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nKeep-Alive: 5\r\nContent-Length: 2\r\n\r\nok"))
	f.Add([]byte("HTTP/1.0 304\nContent-Length: 9\n\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzing.Cap(t, len(data))
		var head, edited Head
		if head.ReadResponse(data, false) != Readable {
			return
		}
		if edited.ReadResponse(head.Closing(), false) != Readable || !edited.Close || edited.Body != head.Body || edited.Status != head.Status {
			t.Errorf("%q became %q", head.Raw, head.Closing())
		}
	})
}

func TestResponseBodyDependsOnStatusAndMethod(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		head                string
		toHEAD, done, close bool
	}{
		{head: "HTTP/1.1 200 OK\r\nContent-Length: 5"},
		{head: "HTTP/1.1 200 OK\r\nContent-Length: 5", toHEAD: true, done: true},
		{head: "HTTP/1.1 304 Not Modified\r\nContent-Length: 5", done: true},
		{head: "HTTP/1.1 204 No Content", done: true},
		{head: "HTTP/1.1 100 Continue", done: true},
		{head: "HTTP/1.1 200 OK", close: true},
		{head: "HTTP/1.0 200 OK\r\nContent-Length: 0", done: true, close: true},
		{head: "HTTP/1.0 200 OK\r\nContent-Length: 0\r\nConnection: Keep-Alive", done: true},
	} {
		var head Head
		if head.ReadResponse([]byte(c.head+"\r\n\r\n"), c.toHEAD) != Readable || head.Body.Done() != c.done || head.Close != c.close {
			t.Errorf("%+v is read as %+v", c, head)
		}
	}
}

func TestSniff(t *testing.T) {
	t.Parallel()
	for start, want := range map[string]Protocol{
		"GE": Unknown, "PRI * HT": Unknown, "GET /": HTTP1, "OPTIONS * HTTP/1.1\r\n": HTTP1, preface: HTTP2,
		"GET key\r\n": Other, "\x16\x03\x01": Other, "*1\r\n$4\r\nPING": Other, "SSH-2.0-client\r\n": Other,
	} {
		if got := Sniff([]byte(start)); got != want {
			t.Errorf("%q is taken for %d, want %d", start, got, want)
		}
	}
}

func TestPrefixStaysAPath(t *testing.T) {
	t.Parallel()
	for prefix, want := range map[string]string{"v2/": "/v2/items?all", "/": "/items?all", "//host/a b?#\r": "/host/a%20b%3F%23%0D/items?all"} {
		var head Head
		head.ReadRequest([]byte("GET /items?all HTTP/1.1\r\n\r\n"))
		if got := strings.Fields(string(head.Prefixed(prefix))); len(got) != 3 || got[1] != want {
			t.Errorf("%q gives %q", prefix, got)
		}
	}
}
