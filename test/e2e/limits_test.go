//go:build cluster

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file takes an install to its limits.

// takeMainPorts stores a table in which no port of the main range is free. Those stay taken for two minutes.
func (p place) takeMainPorts() {
	p.t.Helper()
	table := stored.PortTable{Next: porttable.FirstPort, Claims: map[int32]stored.PortClaim{}}
	for port := int32(porttable.FirstPort); port <= porttable.LastPort; port++ {
		table.Claims[port] = stored.Unowned()
	}
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: stored.PortTableName}}
	table.Into(object)
	_, err := clients.Typed.Core.ConfigMaps(p.namespace).Create(p.t.Context(),
		object, metav1.CreateOptions{})
	check(p.t, err)
}

func TestNative_PastTheMainPortsAnAppWorksOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	p.takeMainPorts()
	p = p.install("dlx.replicas=1")
	m := newManifest(asleep, fakeReady, setting("accept", "firewall"))
	p.create(m.String())
	walled, spare := &subject{place: p, manifest: m}, p.deploy(asleep)
	if port := spare.stored("").Spec.Ports[0].TargetPort.IntVal; porttable.InMain(port) {
		t.Fatal("the app has the port ", port)
	}
	spare.wantOwnAnswer()

	const why = "all of those are taken"
	walled.awaitEvent("CannotWake", why)
	wantText(t, p.torpor("status", walled.Name), "cannot wake on a connection", why)
	wantText(t, p.torpor("why", walled.Name, "-o", "json"), string(keepawake.CannotWake), why)
	out, err := execute(t.Context(), "", root+"bin/torpor", "doctor", "-n", p.namespace)
	if wantText(t, out, "problem  deployment/"+walled.Name, why); err == nil {
		t.Error("doctor has passed")
	}
	eventually(t, "the metric counts it", func() bool { return strings.Contains(p.metrics(), `torpor_app_problems{cause="cannot-wake"} 1`) })

	walled.annotate("accept", "")
	walled.address = walled.stored("").Spec.ClusterIP
	walled.awaitAsleep()
	walled.await("has no fault any more", func(now state) bool { return now.RuleCode == "" })
}

func TestNative_FloodsOfHeldBytesStayUnderTheDLXsMemoryLimit(t *testing.T) {
	t.Parallel()
	p := newNamespace(t).install("dlx.replicas=1", "dlx.memoryLimit=160Mi")
	flooded, bystander := p.deploy(asleep, gated), p.deploy(asleep)
	// Either flood alone would take more than the limit.
	for _, flood := range []func(context.Context, *sync.WaitGroup){flooded.floodWithHeads, flooded.floodWithStreams} {
		ctx, stop := context.WithCancel(t.Context())
		var calling sync.WaitGroup
		before := metricOf(p.metrics(), `torpor_refusals_total{cause="full"}`)
		flood(ctx, &calling)
		eventually(t, "each caller is held or refused", func() bool {
			text := p.metrics()
			return metricOf(text, "torpor_held_connections")+metricOf(text, `torpor_refusals_total{cause="full"}`)-before >= floodCallers
		})
		if held := metricOf(p.metrics(), "torpor_held_connections"); held < 500 {
			t.Errorf("only %v callers are held", held)
		}
		bystander.wantOwnAnswer()
		stop()
		calling.Wait()
		eventually(t, "the memory is given back", func() bool { return metricOf(p.metrics(), "torpor_caller_memory_bytes") < 1<<20 })
	}
	if pod := p.dlxPods()[0]; pod.Restarts > 0 || !pod.Ready {
		t.Errorf("the DLX has restarted %d times, and its readiness is %t", pod.Restarts, pod.Ready)
	}
}

const floodCallers = 3000

// metricOf returns the sum of a series over the pods whose metrics a text has.
func metricOf(text, series string) (sum float64) {
	for line := range strings.Lines(text) {
		var value float64
		if rest, found := strings.CutPrefix(line, series+" "); found {
			_, _ = fmt.Sscan(rest, &value)
		}
		sum += value
	}
	return sum
}

func (s *subject) floodWithHeads(ctx context.Context, calling *sync.WaitGroup) {
	request := "GET / HTTP/1.1\r\nHost: a\r\nCookie: " + strings.Repeat("x", 60_000) + "\r\n\r\n"
	for range floodCallers {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.address+":80")
		check(s.t, err)
		_, _ = io.WriteString(conn, request) // It may have been turned away.
		context.AfterFunc(ctx, func() {
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		})
		calling.Go(func() {
			_, _ = io.Copy(io.Discard, conn) // It ends with a refusal, or with the flood.
			_ = conn.Close()
		})
	}
}

func (s *subject) floodWithStreams(ctx context.Context, calling *sync.WaitGroup) {
	var cleartext http.Protocols
	cleartext.SetUnencryptedHTTP2(true)
	filler := strings.Repeat("x", 50<<10)
	for range floodCallers / 500 {
		conn, err := (&http.Transport{Protocols: &cleartext}).NewClientConn(ctx, "http", s.address+":80")
		check(s.t, err)
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		for range 500 {
			calling.Go(func() {
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address, nil)
				request.Header.Set("Filler", filler)
				if response, err := conn.RoundTrip(request); err == nil {
					_ = response.Body.Close()
				}
			})
		}
	}
}
