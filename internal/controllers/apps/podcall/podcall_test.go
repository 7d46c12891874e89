package podcall

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

// call pauses or resumes one pod, which has a handler. In own, PORT stands for the pod's.
func call(t *testing.T, handler http.HandlerFunc, resume bool, patience time.Duration, own ...string) string {
	t.Helper()
	pod := httptest.NewServer(handler)
	defer pod.Close()
	port := pod.Listener.Addr().(*net.TCPAddr).Port
	meta := metav1.ObjectMeta{Annotations: map[string]string{}}
	for _, setting := range own {
		name, value, _ := strings.Cut(strings.ReplaceAll(setting, "PORT", fmt.Sprint(port)), "=")
		meta.Annotations[model.Prefix+name] = value
	}
	read := settings.Read(meta, metav1.ObjectMeta{})
	if read.Invalid != "" {
		t.Fatal(read.Invalid)
	}
	pods := []*model.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "p"}, IPs: []string{"127.0.0.1"}}}
	return Send(t.Context(), lifecycle.PodCall{Resume: resume, Pods: pods, Patience: patience},
		App{LightSleep: read.LightSleep, Models: read.Models, MainPort: intstr.FromInt(port)})
}

func TestOwnRequestsAreSentAsTheyAreWritten(t *testing.T) {
	t.Parallel()
	got := make(chan string, 1)
	note := func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- strings.TrimSpace(fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Content-Type"), " ", string(body)))
	}
	for resume, want := range map[bool]string{false: `PUT /rest?now=1 application/json {"keep_alive": 0}`, true: "POST /work"} {
		failure := call(t, note, resume, time.Minute, `pause=PUT :PORT/rest?now=1 {"keep_alive": 0}`, "resume=:PORT/work")
		if failure != "" || <-got != want {
			t.Errorf("%s has not come: %s", want, failure)
		}
	}
}

func TestFailureNamesItsCauseAndQuotesNoPod(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pause, want string
		patience    time.Duration
		handler     http.HandlerFunc
	}{
		{"vllm", "pod p answers with status 404: start vLLM with --enable-sleep-mode", time.Minute, http.NotFound},
		{"vllm", "pod p has not done it in", 10 * time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		{"vllm", "pod p does not answer", time.Minute, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		{"vllm", "pod p answers with status 307", time.Minute, http.RedirectHandler("/secret", http.StatusTemporaryRedirect).ServeHTTP},
		{"llama.cpp", "pod p runs no router of llama.cpp", time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"data": [{"id": "secret"}]}`)
		}},
	} {
		if got := call(t, c.handler, false, c.patience, "pause="+c.pause); !strings.HasPrefix(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// A router stands in for llama.cpp's, for the answers that the real one is hard to get to. Each of its models goes through
// some states, one at each look.
type router struct {
	mu     sync.Mutex
	states map[string][]string
	// loaded is where a load ends.
	loaded string
}

func (r *router) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var asked struct{ Model string }
	_ = json.NewDecoder(request.Body).Decode(&asked) // The list has no body.
	switch states := r.states[asked.Model]; request.URL.Path {
	case "/models/load":
		r.states[asked.Model] = []string{"loading", "loading", r.loaded}
	case "/models/unload":
		r.states[asked.Model] = []string{states[0], states[0], "unloaded"}
	default:
		var all []string
		for name, states := range r.states {
			all = append(all, fmt.Sprintf(`{"id": %q, "aliases": ["the-%s"], "status": {"value": %q}}`, name, name, states[0]))
			r.states[name] = states[min(1, len(states)-1):]
		}
		_, _ = io.WriteString(w, `{"data": [`+strings.Join(all, ",")+`]}`)
	}
}

func TestRouterIsAskedUntilItsListShowsTheChange(t *testing.T) {
	t.Parallel()
	r := &router{states: map[string][]string{"a": {"loaded"}, "b": {"loading"}, "c": {"unloaded"}}, loaded: "loaded"}
	for _, c := range []struct {
		resume          bool
		loaded, failure string
		want            []string
	}{
		{false, "", "", []string{"unloaded", "unloaded", "unloaded"}},
		{true, "unloaded", "pod p cannot load its model: read its log", []string{"unloaded", "unloaded", "unloaded"}},
		{true, "loaded", "", []string{"unloaded", "loaded", "unloaded"}},
	} {
		r.loaded = c.loaded
		failure := call(t, r.serve, c.resume, time.Minute, "pause=llama.cpp", "model=other, the-b, a")
		if got := slices.Concat(r.states["a"], r.states["b"], r.states["c"]); failure != c.failure || !slices.Equal(got, c.want) {
			t.Errorf("got %q and %v, want %q and %v", failure, got, c.failure, c.want)
		}
	}
}
