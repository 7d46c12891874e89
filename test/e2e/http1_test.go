//go:build cluster

package e2e

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/stored"
)

// reported returns what each DLX pod has reported of the app.
func (s *subject) reported() (uses []stored.AppUse) {
	uid := s.current().UID
	leases, err := clients.Typed.Coordination.Leases(s.home).List(s.t.Context(), metav1.ListOptions{LabelSelector: install.ReportSelector})
	check(s.t, err)
	for _, pod := range s.dlxPods() {
		for i := range leases.Items {
			if report := stored.ReadReport(&leases.Items[i]); report.Pod == pod.UID {
				uses = append(uses, report.Use(uid))
			}
		}
	}
	return uses
}

// held returns how many callers of the app the DLX pods have reported.
func (s *subject) held() (open int) {
	for _, use := range s.reported() {
		open += use.Open
	}
	return open
}

func TestEachFormOfHTTP1IsHeldAndAnswered(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, gated)
	// The requests are held over several waits.
	ctx, cancel := context.WithCancel(t.Context())
	transport := &http.Transport{ExpectContinueTimeout: holdTimeout}
	defer transport.CloseIdleConnections()
	// Each request is made ready, and returns what it has got.
	type form struct {
		method, path, want string
		prepare            func(*http.Request)
		read               func(*http.Response) string
	}
	body := func(r *http.Response) string {
		text, _ := io.ReadAll(r.Body) // What is missing shows.
		return string(text) + r.Trailer.Get("Echo")
	}
	forms := []form{
		{"POST", "/echo", "chunks, and a trailer", func(r *http.Request) {
			r.Body, r.Trailer = io.NopCloser(strings.NewReader("chunks")), http.Header{"Echo": {", and a trailer"}}
		}, body},
		{"POST", "/echo", "after 100", func(r *http.Request) {
			r.Body, r.ContentLength, r.Header["Expect"] = io.NopCloser(strings.NewReader("after 100")), 9, []string{"100-continue"}
		}, body},
		{"HEAD", "/", "200 OK", func(*http.Request) {}, func(r *http.Response) string { return r.Status + body(r) }},
		{"GET", "/events?wait=1h", "data: first\n", func(*http.Request) {}, func(r *http.Response) string {
			line, _ := bufio.NewReader(r.Body).ReadString('\n')
			return line
		}},
	}
	var calling sync.WaitGroup
	defer calling.Wait()
	defer cancel()
	for _, f := range forms {
		request, err := http.NewRequestWithContext(ctx, f.method, "http://"+s.address+f.path, nil)
		check(t, err)
		f.prepare(request)
		calling.Go(func() {
			response, err := transport.RoundTrip(request)
			if err != nil {
				t.Errorf("%s %s: %v", f.method, f.path, err)
				return
			}
			defer response.Body.Close()
			if got := f.read(response); got != f.want {
				t.Errorf("%s %s got %q, want %q", f.method, f.path, got, f.want)
			}
		})
	}
	calling.Go(func() {
		t.Run("pipelined", func(t *testing.T) {
			converse(ctx, t, s.address+":80", "", "GET /one HTTP/1.1\r\nHost: a\r\n\r\nGET /two HTTP/1.1\r\nHost: a\r\n\r\n", "Target: /one", "Target: /two")
		})
	})
	eventually(t, "all are held", func() bool { return s.held() == len(forms)+1 })
	s.ungate()
	awaitReturn(t, "all are answered", calling.Wait)
}

func TestGRPCHearsOfAFailedStartAsUnavailable(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, container(func(c *corev1.Container) { c.Image = absentImage() }))
	conn, err := grpc.NewClient(s.address+":80", grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer conn.Close()
	ctx := patient(t)
	_, err = healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{})
	if status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "image") || s.state().Phase != stored.PhaseWaking {
		t.Error("the call has ended with ", err)
	}
}
