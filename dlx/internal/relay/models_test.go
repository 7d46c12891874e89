package relay

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/dlx/internal/openai"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

// twoModels are named a and b. Each is a rig's app, and the first rig's server has their port.
type twoModels struct{ a, b, port *rig }

func (m *twoModels) Target(name string) *Target {
	return map[string]*Target{"a": m.a.target, "b": m.b.target}[name]
}

func (*twoModels) List(netip.Addr) []openai.Model {
	return []openai.Model{openai.NewModel("a", "team", time.Unix(1, 0)), openai.NewModel("b", "team", time.Unix(1, 0))}
}

func newModels(t *testing.T, changes ...func(*rig)) *twoModels {
	t.Helper()
	m := &twoModels{b: newRig(t), a: newRig(t, changes...)}
	m.port = m.a.open(Router{Models: m})
	return m
}

// serveModel makes the app Drowsy, with a pod that turns down a request for another model.
func (r *rig) serveModel(name string) {
	server, listener := sample.HTTP(), listen(r.t)
	server.Handler = (&sample.Model{Name: name}).Load(http.NotFoundHandler())
	go server.Serve(listener) //nolint:errcheck // It returns when it is closed.
	r.t.Cleanup(func() { _ = server.Close() })
	r.show(stored.PhaseDrowsy, addressOf(listener))
}

const chatPath = "/v1/chat/completions"

func chatBody(model string, padding, tokens int) string {
	return fmt.Sprintf(`{"messages": [{"model": "other", "content": %q}], "max_tokens": %d, "model": %q}`, strings.Repeat("x", padding), tokens, model)
}

func post(path, headers, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: a\r\n%sContent-Length: %d\r\n\r\n%s", path, headers, len(body), body)
}

func (m *twoModels) post(client *http.Client, body io.Reader) *http.Response {
	t := m.port.t
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+m.port.address+chatPath, body)
	check(t, err)
	response, err := client.Do(request)
	check(t, err)
	return response
}

func bothVersions(t *testing.T, test func(t *testing.T, http2 bool)) {
	for name, http2 := range map[string]bool{"HTTP/1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, http2)
		})
	}
}

func TestEachRequestOfOneConnectionReachesItsModel(t *testing.T) {
	t.Parallel()
	bothVersions(t, func(t *testing.T, http2 bool) {
		m := newModels(t)
		m.a.serveModel("a")
		m.b.serveModel("b")
		client := m.port.client(http2)
		for i, padding := range []int{0, 0, 70 << 10, 70 << 10, 3 << 20, 3 << 20, 0} {
			name := []string{"a", "b"}[i%2]
			text := chatBody(name, padding, 1)
			// The second has no known length.
			for _, body := range []io.Reader{strings.NewReader(text), io.MultiReader(strings.NewReader(text))} {
				response := m.post(client, body)
				got, err := io.ReadAll(response.Body)
				if _ = response.Body.Close(); err != nil || !strings.Contains(string(got), `" `+name+`"`) {
					t.Errorf("%s with %d bytes: got %q (%v)", name, padding, got, err)
				}
			}
		}
		if accepted := m.a.server.Accepted(); accepted != 1 {
			t.Errorf("the client has made %d connections", accepted)
		}
	})
}

func TestPipelinedRequestsAreHeldEachForItsOwnModel(t *testing.T) {
	t.Parallel()
	m := newModels(t)
	m.a.serveModel("a")
	caller := m.port.dial().send(post(chatPath, "", chatBody("a", 0, 1)) + post(chatPath, "", chatBody("b", 0, 1)))
	caller.response(http.StatusOK, `" a"`)
	m.b.awaitUse(1, 0)
	m.a.awaitUse(0, 0)
	m.b.serveModel("b")
	caller.response(http.StatusOK, `" b"`)

	body := chatBody("a", 0, 1)
	caller.send(strings.TrimSuffix(post(chatPath, "Expect: 100-continue\r\n", body), body)).response(http.StatusContinue, "")
	caller.send(body)
	for status := http.StatusContinue; status != http.StatusOK; {
		response, err := http.ReadResponse(caller.in, nil)
		check(t, err)
		if _, status = response.Body.Close(), response.StatusCode; status > http.StatusOK {
			t.Fatal(response.Status)
		}
	}
}

func TestStreamPassesUnbufferedAndACallerThatLeavesFreesTheModel(t *testing.T) {
	t.Parallel()
	bothVersions(t, func(t *testing.T, http2 bool) {
		m := newModels(t)
		m.a.serveModel("a")
		response := m.post(m.port.client(http2), strings.NewReader(chatBody("a", 0, 1<<30)))
		first, err := bufio.NewReader(response.Body).ReadString('\n')
		if check(t, err); !strings.HasPrefix(first, "data: ") {
			t.Errorf("the stream begins with %q", first)
		}
		m.a.awaitUse(0, 1)
		_ = response.Body.Close()
		m.a.awaitUse(0, 0)
	})
}

// failure reads an error as OpenAI's clients do.
func (w *wire) failure(status int, code, message string) {
	w.t.Helper()
	response, err := http.ReadResponse(w.in, nil)
	check(w.t, err)
	defer response.Body.Close()
	var got struct {
		Error struct{ Message, Type, Code string }
	}
	err = json.NewDecoder(response.Body).Decode(&got)
	if e := got.Error; err != nil || response.StatusCode != status || e.Type == "" || e.Code != code || !strings.Contains(e.Message, message) {
		w.t.Errorf("got %s with %+v (%v), want %d, %q and %q", response.Status, e, err, status, code, message)
	}
}

func TestPortAnswersInOpenAIsShapeAndWakesNoModelForThat(t *testing.T) {
	t.Parallel()
	m := &twoModels{
		a: newRig(t, func(r *rig) { r.settings.LightSleep.Server = settings.VLLM }),
		b: newRig(t, func(r *rig) { r.target.Admits = func(netip.Addr) bool { return false } }),
	}
	m.port = m.a.open(Router{Models: m})
	m.port.dial().send("GET /v1/models HTTP/1.1\r\nHost: a\r\n\r\n").response(http.StatusOK, `{"id":"b","object":"model"`)
	m.port.dial().send("GET /v1/models/a HTTP/1.1\r\nHost: a\r\n\r\n").response(http.StatusOK, `{"id":"a","object":"model"`)
	m.port.dial().send("GET /health HTTP/1.1\r\nHost: a\r\n\r\n").response(http.StatusOK, "ok")
	for _, c := range []struct {
		request       string
		status        int
		code, message string
	}{
		{post(chatPath, "", chatBody(`c"<`, 0, 1)), 404, "model_not_found", `"c\"<" does not exist. These do: a, b`},
		{"GET /v1/models/c HTTP/1.1\r\nHost: a\r\n\r\n", 404, "model_not_found", "These do: a, b"},
		{post(chatPath, "", `{"messages": [{"model": "a"}]}`), 400, "missing_model", "These do: a, b"},
		{post(chatPath, "Content-Encoding: gzip\r\n", "\x1f\x8b"), 415, "", "uncompressed"},
		{post(chatPath, "", chatBody("b", 0, 1)), 403, "denied", "NetworkPolicy"},
		{post("/sleep?model=a", "", ""), 403, "denied", "Only Torpor"},
		{"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 33554433\r\n\r\n", 413, "request_too_large", "32 MiB"},
		{"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", 400, "", "Bad Request"},
	} {
		m.port.dial().send(c.request).failure(c.status, c.code, c.message)
	}
	for _, r := range []*rig{m.a, m.b} {
		if use, _ := r.target.Gate.Use(); !use.Last.IsZero() {
			t.Error("a model counts as used")
		}
	}
}

func TestHoldThatEndsHasOpenAIsShape(t *testing.T) {
	t.Parallel()
	m := newModels(t, func(r *rig) { r.settings.HoldTimeout = time.Millisecond })
	m.port.dial().send(post(chatPath, "", chatBody("a", 0, 1))).failure(http.StatusGatewayTimeout, "timeout", "")
}

// endless is a body of spaces.
type endless struct{}

func (endless) Read(into []byte) (int, error) { return copy(into, strings.Repeat(" ", len(into))), nil }

func TestBodyOfUnknownLengthEndsAtTheLimitOrTheBudget(t *testing.T) {
	t.Parallel()
	bothVersions(t, func(t *testing.T, http2 bool) {
		for memory, want := range map[int]int{1 << 30: http.StatusRequestEntityTooLarge, 8 << 20: http.StatusServiceUnavailable} {
			m := newModels(t, withMemory(memory))
			response := m.post(m.port.client(http2), endless{})
			if _ = response.Body.Close(); response.StatusCode != want || response.Header.Get("Content-Type") != "application/json" {
				t.Errorf("with %d bytes of memory: got %s and %v", memory, response.Status, response.Header)
			}
		}
	})
}
