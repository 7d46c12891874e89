package ui

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/lookup"
)

// This file finds out who calls an endpoint, and carries its answer: one line of JSON after another.

const keyHeader = "X-Torpor-Key"

// A failure is the last line of an answer that has failed.
type failure struct {
	Error string `json:"error"`
	// Status is that of HTTP, which may have been sent before the failure.
	Status int `json:"status"`
}

type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func badRequest(err error) error { return refusal{http.StatusBadRequest, err.Error()} }

// An exchange is one call of an endpoint.
type exchange struct {
	*actions.Client
	request  *http.Request
	response http.ResponseWriter
	begun    bool
}

func send[T update | details | filter | savingsScreen | status.Plan | report | failure](x *exchange, message T) error {
	x.begun = true
	return cmp.Or(json.NewEncoder(x.response).Encode(message), http.NewResponseController(x.response).Flush())
}

func (s *Server) endpoint(serve func(*exchange) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		w.Header().Set("X-Accel-Buffering", "no") // nginx would hold the lines back.
		x := &exchange{request: r, response: w}
		var err error
		if x.Client, err = s.connect(r); err == nil {
			err = serve(x)
		}
		if err == nil {
			return
		}
		last := failure{brief(err), statusOf(err)}
		if !x.begun {
			w.WriteHeader(last.Status)
		}
		_ = send(x, last) // Its caller may have gone.
	})
}

func statusOf(err error) int {
	var own refusal
	switch {
	case errors.As(err, &own):
		return own.status
	case apierrors.IsUnauthorized(err):
		return http.StatusUnauthorized
	case apierrors.IsForbidden(err):
		return http.StatusForbidden
	case apierrors.IsNotFound(err) || errors.Is(err, lookup.ErrNoMembers):
		return http.StatusNotFound
	}
	return http.StatusBadGateway
}

// connect returns a client with the rights of the request's author.
func (s *Server) connect(r *http.Request) (*actions.Client, error) {
	config := s.Config
	if s.BehindProxy {
		token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !isBearer {
			token = r.Header.Get("X-Forwarded-Access-Token")
		}
		if config = rest.AnonymousClientConfig(config); strings.TrimSpace(token) == "" {
			return nil, refusal{http.StatusUnauthorized,
				"the request has no token: sign in, and have the proxy pass the token on in the Authorization header"}
		}
		config.BearerToken = token
	} else if subtle.ConstantTimeCompare([]byte(r.Header.Get(keyHeader)), []byte(s.key)) != 1 {
		return nil, refusal{http.StatusUnauthorized, "this tab does not have the key: open the whole link that torpor ui has printed"}
	}
	clients, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	return actions.New(clients)
}
