//go:build cluster

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

const gatewayPort = "8001"

func TestGatewayRoutesLoseNoRequestAndAreNotChanged(t *testing.T) {
	t.Parallel()
	if isNative() && fakes.Is130() {
		t.Skip("these kinds of the Gateway API need Kubernetes 1.31")
	}
	p := newNamespace(t)
	check(t, define(t.Context(), root+"bin/gateway-api", ""))
	s := p.deploy(everyPort, neverIdle, func(m *manifest) { m.services[1].Spec.Ports[2].AppProtocol = new("kubernetes.io/h2c") })
	p.create(fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: %[1]s}, spec: {controllerName: traefik.io/gateway-controller}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge}, spec: {gatewayClassName: %[1]s, listeners: [{name: web, protocol: HTTP, port: %[2]s}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web},
 spec: {parentRefs: [{name: edge}], hostnames: [web.test], rules: [{backendRefs: [{name: %[1]s, port: 80}]}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GRPCRoute, metadata: {name: rpc},
 spec: {parentRefs: [{name: edge}], hostnames: [rpc.test], rules: [{backendRefs: [{name: %[1]s-more, port: 9090}]}]}}`, s.Name, gatewayPort))
	gateway := *s
	gateway.address = hostIP() + ":" + gatewayPort
	traefik := background(t.Context(), "traefik", "--entrypoints.web.address="+gateway.address, "--global.checknewversion=false",
		"--providers.kubernetesgateway=true", "--providers.kubernetesgateway.namespaces="+p.namespace)
	check(t, traefik.Start())
	t.Cleanup(func() { _ = traefik.Wait() })

	conn, err := grpc.NewClient(gateway.address, grpc.WithAuthority("rpc.test"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer conn.Close()
	web := oneShot().with("Host", "web.test")
	callers := []func() error{
		func() error { return web.echo(t.Context(), gateway.address+"/echo", 64).err },
		func() error {
			_, err := healthv1.NewHealthClient(conn).Check(patient(t), &healthv1.HealthCheckRequest{})
			return err
		},
	}
	for _, call := range callers {
		eventually(t, "Traefik leads to the app", func() bool { return call() == nil })
	}

	for _, call := range callers {
		s.torpor("sleep", s.Name)
		var calling errgroup.Group
		for range 100 {
			calling.Go(call)
		}
		check(t, calling.Wait())
	}
	stop := s.repeat(50*time.Millisecond, func() bool { err = errors.Join(callers[0](), callers[1]()); return err == nil }, func() string { return fmt.Sprint(err) })
	s.wantRestored()
	gateway.steady(web, 50*time.Millisecond, 16).awaitPath(t, false)
	stop()
	if got := p.kubectl("get", "httproutes,grpcroutes", "-o", "jsonpath={.items[*].metadata.generation}"); got != "1 1" {
		t.Error("the routes have the generations ", got)
	}
}
