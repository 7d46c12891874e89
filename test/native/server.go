//go:build linux

package native

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has the part of a kubelet's API that Torpor and kubectl logs use.

const kubeletPort = 10250

func (n *Node) serve(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(n.ip, kubeletPort).String())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /stats/summary", n.guard("stats", n.serveStats))
	// It runs no exec and no port-forward, so it has none to count.
	mux.HandleFunc("GET /metrics", n.guard("metrics", func(http.ResponseWriter, *http.Request) {}))
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.serveLog)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, TLSConfig: &tls.Config{ClientAuth: tls.RequestClientCert}}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.ServeTLS(listener, filepath.Join(n.dir, certFile), filepath.Join(n.dir, keyFile)) }()
	return nil
}

// mayRead asks the API server, so that the chart's RBAC decides.
func (n *Node) mayRead(r *http.Request, subresource string) (bool, error) {
	if len(r.TLS.PeerCertificates) > 0 {
		return true, nil // Only the API server has one, and that has asked already.
	}
	who, err := n.clients.Typed.Authentication.TokenReviews().Create(r.Context(), &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")},
	}, metav1.CreateOptions{})
	if err != nil || !who.Status.Authenticated {
		return false, err
	}
	access, err := n.clients.Typed.Authorization.SubjectAccessReviews().Create(r.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: who.Status.User.Username, Groups: who.Status.User.Groups,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: subresource, Name: n.name},
		},
	}, metav1.CreateOptions{})
	return err == nil && access.Status.Allowed, err
}

func (n *Node) guard(subresource string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch allowed, err := n.mayRead(r, subresource); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		case !allowed:
			http.Error(w, "Forbidden", http.StatusForbidden)
		default:
			serve(w, r)
		}
	}
}

// serveLog gives the whole log, whatever the options.
func (n *Node) serveLog(w http.ResponseWriter, r *http.Request) {
	for _, p := range n.all() {
		for _, c := range p.containers {
			if p.Namespace == r.PathValue("namespace") && p.Name == r.PathValue("pod") && c.Name == r.PathValue("container") {
				http.ServeFile(w, r, c.logFile())
				return
			}
		}
	}
	http.NotFound(w, r)
}
