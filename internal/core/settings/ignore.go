package settings

import (
	"net/http"
	"slices"
	"strings"
)

// A Request is what decides whether an HTTP request is ignored.
type Request struct {
	// Path has no query.
	Method, Path, Agent string
	// GRPC means that it is a call of gRPC.
	GRPC bool
}

// OwnAgent starts the user agent of the DLX's own requests, which are never use. It begins as the kubelet's does, since apps
// and meshes let that through.
const OwnAgent = "kube-probe/torpor"

// defaultAgents are parts of the user agents of health checks and uptime monitors, in lower case. Synthetic tests that
// play a user are left out, since they need the app.
func defaultAgents() []string {
	return []string{
		"kube-probe", "prometheus", "blackbox exporter", "blackbox-exporter", "envoy/hc", "consul health check",
		"elb-healthchecker", "amazon-route53-health-check-service", "amazon route 53 health check service",
		"googlehc", "googlestackdrivermonitoring-uptimechecks",
		"load balancer agent", "edge health probe", "azure traffic manager endpoint monitor",
		"cloudflare-healthchecks", "cloudflare-traffic-manager",
		"uptimerobot", "pingdom.com_bot", "statuscake", "better uptime bot", "site24x7", "uptime-kuma", "gatus/",
	}
}

// Ignores reports whether a request neither wakes the app nor counts as use. The DLX may answer such a request in the
// app's place, so one that can carry a write is never ignored, whoever sends it.
func (s *Settings) Ignores(request Request) bool {
	if !request.onlyReads() {
		return false
	}
	agent := strings.ToLower(request.Agent)
	return strings.HasPrefix(agent, OwnAgent) ||
		slices.ContainsFunc(s.IgnoreAgents, func(part string) bool { return strings.Contains(agent, part) }) ||
		slices.ContainsFunc(s.IgnorePaths, func(pattern string) bool { return matches(pattern, request.Path) })
}

// Delivers reports whether a request that has arrived whole goes to the app even if its caller leaves.
func (s *Settings) Delivers(request Request) bool {
	return slices.ContainsFunc(s.DeliverPaths, func(pattern string) bool { return matches(pattern, request.Path) })
}

func (r Request) onlyReads() bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return true
	case http.MethodPost:
		call, health := strings.CutPrefix(r.Path, "/grpc.health.v1.Health/")
		return r.GRPC && health && (call == "Check" || call == "Watch" || call == "List")
	}
	return false
}

// matches takes * in pattern for any text, slashes too.
func matches(pattern, path string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	path, ok := strings.CutPrefix(path, head)
	if !wild || !ok {
		return ok && path == ""
	}
	for {
		part, more, wild := strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(path, part)
		}
		if _, path, ok = strings.Cut(path, part); !ok {
			return false
		}
		rest = more
	}
}
