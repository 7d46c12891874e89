package idle

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// realPrometheus starts one, and returns a client whose requests are counted.
func realPrometheus(t *testing.T) (Prometheus, *atomic.Int32) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path, err := osexec.CommandContext(t.Context(), "../../../hack/tools.sh", "--path", "prometheus").Output() //nolint:gosec // It is a constant.
	must(err)
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(err)
	dir, address := t.TempDir(), free.Addr().String()
	must(os.WriteFile(filepath.Join(dir, "prometheus.yml"), nil, 0o600))
	server := osexec.CommandContext(t.Context(), strings.TrimSpace(string(path)), "--web.listen-address", address) //nolint:gosec // It is the tests' own tool.
	server.Dir = dir
	must(free.Close())
	must(server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	var requests atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(counter.Close)
	client, err := NewPrometheus(counter.URL)
	must(err)
	must(wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return client.ask(ctx, "0").outcome == answered, nil
	}))
	return client, &requests
}

func TestThousandQueriesTakeFewRequestsAndEachGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	prometheus, requests := realPrometheus(t)
	// Each query has the start of what it should be told.
	want := map[string]string{
		"7": "work", "0 # a comment": "none", "-1": "none", "vector(0) or label_replace(vector(2), 'a', 'b', '', '')": "work",
		"absent_series": "torpor/query gives no result", "vector(0) / 0": "torpor/query gives NaN", "up[5m]": "torpor/query gives a range",
		"sum(": "Prometheus refuses", "vector(0)) or (vector(1)": "Prometheus refuses",
	}
	for i := range 1000 {
		want[fmt.Sprintf(`sum(queue_length{app="%d"}) or vector(%d)`, i, i%7/6)] = []string{"none", "work"}[i%7/6]
	}
	var queries []string
	for query := range want {
		queries = append(queries, query, query)
	}
	var b batcher
	for round := range 3 {
		requests.Store(0)
		heard := 0
		b.ask(t.Context(), prometheus, queries, func(query string, a answer) {
			got := a.fault
			if heard++; got == "" {
				got = map[bool]string{true: "work", false: "none"}[a.work]
			}
			if !strings.HasPrefix(got, want[query]) {
				t.Errorf("in round %d, %s is told %q, want %q", round, query, got, want[query])
			}
		})
		// The first round asks each alone. A slow machine makes smaller batches.
		if t.Logf("round %d: %d requests", round, requests.Load()); heard != len(want) || round > 0 && requests.Load() > 50 {
			t.Errorf("round %d gave %d answers for %d queries, in %d requests", round, heard, len(want), requests.Load())
		}
	}
}

func TestQueryWithNoPrometheusIsAFaultAndNoWork(t *testing.T) {
	t.Parallel()
	var answers []answer
	new(batcher).ask(t.Context(), Prometheus{}, []string{"1", "2"}, func(_ string, a answer) { answers = append(answers, a) })
	if len(answers) != 2 || answers[0] != answers[1] || answers[0].work || !strings.Contains(answers[0].fault, "--prometheus-url") {
		t.Errorf("the answers are %+v", answers)
	}
}
