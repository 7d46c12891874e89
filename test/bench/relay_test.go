//go:build cluster

package bench

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/actions"
)

// Each proxy has one core. wrk and the backend share the other.
const (
	proxyCore, loadCore = 0, 1
	backendPort         = 18080
	bulkMiB             = 4
	// The cluster's tools put another build first on PATH, which does not start as root on Debian.
	debianNginx = "/usr/sbin/nginx"

	nginxHead = `daemon off; master_process off; pid %[1]s/%[2]s.pid; error_log stderr; events { worker_connections 4096; }
		http { access_log off; keepalive_requests 100000000; `
	backendConfig = nginxHead + `sendfile on; server { listen %[3]s; root %[1]s; location = /small { return 200 "%[4]s"; } } }`
	nginxConfig   = nginxHead + `upstream app { server %[3]s; keepalive 128; keepalive_requests 100000000; }
		server { listen %[4]s; location / { proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; } } }`
	haproxyConfig = "global\n nbthread 1\n maxconn 1000\nlisten app\n mode tcp\n timeout connect 5s\n timeout client 1m\n timeout server 1m\n bind %s\n server one %s\n"
)

// load returns the function that runs wrk through a proxy, and gives the proxy's microseconds of CPU for each request.
func load(b *testing.B, proxy *process, url string) func() float64 {
	b.Helper()
	count := regexp.MustCompile(`(\d+) requests in`)
	return func() float64 {
		before := proxy.cpu()
		out := run(b, "taskset", "-c", strconv.Itoa(loadCore), "wrk", "-t1", "-c64", "-d1s", "--timeout", "10s", "-H", "User-Agent: Mozilla/5.0", "http://"+url)
		spent, found := proxy.cpu()-before, count.FindStringSubmatch(out)
		if found == nil || strings.Contains(out, "Socket errors") || strings.Contains(out, "Non-2xx") {
			b.Fatal("requests have failed:\n", out)
		}
		requests, _ := strconv.ParseFloat(found[1], 64) // Digits.
		return float64(spent) / float64(time.Microsecond) / requests
	}
}

func BenchmarkRelay(b *testing.B) {
	const nginxAddress, haproxyAddress = "127.0.0.1:18081", "127.0.0.1:18082"
	dir, backend := b.TempDir(), fmt.Sprint(hostIP, ":", backendPort)
	writeFile(b, dir, "bulk", strings.Repeat("x", bulkMiB<<20))
	pinned(b, loadCore, nil, debianNginx, "-c", writeFile(b, dir, "backend.conf", fmt.Sprintf(backendConfig, dir, "backend", backend, strings.Repeat("x", 1024))))
	nginx := pinned(b, proxyCore, nil, debianNginx, "-c", writeFile(b, dir, "proxy.conf", fmt.Sprintf(nginxConfig, dir, "proxy", backend, nginxAddress)))
	haproxy := pinned(b, proxyCore, nil, "haproxy", "-db", "-f", writeFile(b, dir, "haproxy.cfg", fmt.Sprintf(haproxyConfig, haproxyAddress, backend)))
	for _, address := range []string{backend, nginxAddress, haproxyAddress} {
		awaitPort(b, address)
	}

	s := newStage(b, "127.0.0.2")
	dlx, settings := s.startDLX("taskset", "-c", strconv.Itoa(proxyCore)), enrolled()
	settings["torpor/stay-in-path"] = "true"
	check(b, s.createApp("app", unscheduled(backendPort), backendPort, settings))
	web, raw := s.address("app", "web"), s.address("app", "raw")
	_, woken := s.timeScaleWrite("app", func() {
		if _, err := s.Wake(b.Context(), s.ref("app"), actions.WakeOptions{By: "the benchmark"}); err != nil {
			b.Error(err)
		}
	})
	s.startPod("app", corev1.ConditionTrue)
	woken()

	const rounds = 21
	cpu := interleave(rounds, load(b, dlx, web+"/small"), load(b, nginx, nginxAddress+"/small"))
	compareByRound("CPU per 1 KiB HTTP/1 request, µs", cpu[0], "nginx", cpu[1])
	cpu = interleave(rounds, load(b, dlx, raw+"/small"), load(b, haproxy, haproxyAddress+"/small"))
	compareByRound("CPU per TCP round trip, µs", cpu[0], "HAProxy", cpu[1])
	perMiB := func(perRequest func() float64) func() float64 {
		return func() float64 { return perRequest() / bulkMiB }
	}
	cpu = interleave(rounds, perMiB(load(b, dlx, raw+"/bulk")), perMiB(load(b, haproxy, haproxyAddress+"/bulk")))
	compareByRound("CPU per MiB of TCP, µs", cpu[0], "HAProxy", cpu[1])
}
