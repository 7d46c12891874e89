// Package ui serves the web page of torpor ui. The page is plain files, and gets its data from a few endpoints,
// which ask the API server with the rights of whoever looks.
package ui

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/torpor/torpor/internal/core/fault"
)

//go:embed assets/*.html assets/*.css assets/*.js assets/*.svg
var assets embed.FS

// policy lets the page load only its own files, lets no text become markup, and lets no other page frame it.
const policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Options say whose rights the page has, and what it shows.
type Options struct {
	Config *rest.Config
	// Namespace is shown to whoever may not see all. With OnlyNamespace, it is shown to anyone.
	Namespace     string
	OnlyNamespace bool
	// BehindProxy means that each request brings its own token, and that Config's credentials are never used.
	BehindProxy bool
}

// A Server serves the page.
type Server struct {
	Options
	// key is what the user's own browser has, and no other site or user of the machine.
	key string
	// serving ends with the server. An action lasts as long as that, although its tab is closed.
	serving context.Context
	acting  sync.WaitGroup
	tasks   tasks
}

// New returns a server with a new key.
func New(options Options) *Server {
	return &Server{Options: options, key: rand.Text(), tasks: tasks{byID: map[string]*task{}}}
}

// Link returns the address of the page. A browser sends its fragment to nobody.
func (s *Server) Link(address net.Addr) string {
	if s.BehindProxy {
		return "http://" + address.String() + "/"
	}
	return "http://" + address.String() + "/#key=" + s.key
}

// Serve serves until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.serving = ctx
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx }}
	// A sleep that is cut short takes its request back, which needs a moment.
	defer s.acting.Wait()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fault.Wrap(err, "serve the page")
	}
	return nil
}

func (s *Server) handler() http.Handler {
	files, _ := fs.Sub(assets, "assets") // A valid name.
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.Handle("GET /api/fleet", s.endpoint(s.fleet))
	routes.Handle("GET /api/detail", s.endpoint(detail))
	routes.Handle("GET /api/filter", s.endpoint(serveFilter))
	routes.Handle("GET /api/plan", s.endpoint(servePlan))
	routes.Handle("GET /api/savings", s.endpoint(serveSavings))
	routes.Handle("POST /api/act", s.endpoint(s.act))
	routes.Handle("GET /api/act", s.endpoint(s.tasks.serve))
	guarded := http.NewCrossOriginProtection().Handler(routes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
			"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		guarded.ServeHTTP(w, r)
	})
}
