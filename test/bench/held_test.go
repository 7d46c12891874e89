//go:build cluster

package bench

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// blockerKey makes this program the baseline for held connections: a server whose handlers never return.
const (
	blockerKey     = "BENCH_BLOCKER"
	blockerAddress = "127.0.0.1:18083"
	request        = "GET /shop/cart?item=42 HTTP/1.1\r\nHost: shop.example\r\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64)\r\nAccept: */*\r\nConnection: close\r\n\r\n"
)

func TestMain(m *testing.M) {
	if os.Getenv(blockerKey) == "" {
		os.Exit(m.Run())
	}
	var blocked atomic.Int64
	server := http.Server{Addr: blockerAddress, ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			_, _ = fmt.Fprintln(w, "torpor_held_connections", blocked.Load())
			return
		}
		blocked.Add(1)
		<-r.Context().Done()
	})}
	log.Fatal(server.ListenAndServe())
}

// hold sends n requests, and returns their connections once the server says that it holds them all.
func hold(b *testing.B, address, metricsAddress string, n int) []net.Conn {
	b.Helper()
	conns := make([]net.Conn, n)
	many(b, n, func(i int) (err error) {
		if conns[i], err = new(net.Dialer).DialContext(b.Context(), "tcp", address); err == nil {
			_, err = io.WriteString(conns[i], request)
		}
		return err
	})
	eventually(b, "all are held", 100*time.Millisecond, func() bool {
		text, _ := get(b.Context(), metricsAddress+"/metrics", "")
		return int(metric(text, "torpor_held_connections")) == n
	})
	return conns
}

// unanswered waits for each connection's answer, and counts those that get none with 200.
func unanswered(conns []net.Conn) float64 {
	var lost atomic.Int64
	var reading sync.WaitGroup
	for _, conn := range conns {
		reading.Go(func() {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			if line, _ := bufio.NewReaderSize(conn, 64).ReadString('\n'); line != "HTTP/1.1 200 OK\r\n" {
				lost.Add(1)
			}
		})
	}
	reading.Wait()
	return float64(lost.Load())
}

func BenchmarkHeld(b *testing.B) {
	s := newStage(b, "127.0.0.4")
	check(b, s.createApp("app", unscheduled(podPort), podPort, enrolled()))
	cpu, lost := map[int]series{}, map[int]series{}
	// Each round has a new process, so that none uses memory that the last one has freed.
	dlx := func(n int) func() float64 {
		return func() float64 {
			p := s.startDLX()
			defer p.stop()
			address := s.address("app", "web")
			resident, spent := p.memory("VmRSS"), p.cpu()
			conns := hold(b, address, s.ip+":8091", n)
			grown := p.memory("VmRSS") - resident
			defer listenAsPod(b, func() {})()
			s.startPod("app", corev1.ConditionTrue)
			lost[n] = append(lost[n], unanswered(conns))
			cpu[n] = append(cpu[n], 1000*milliseconds(p.cpu()-spent)/float64(n))
			s.sleep("app", address)
			return grown / float64(n)
		}
	}
	blocker := func() float64 {
		const n = 10000
		p := start(b, []string{blockerKey + "=1"}, os.Args[0])
		defer p.stop()
		awaitPort(b, blockerAddress)
		resident := p.memory("VmRSS")
		conns := hold(b, blockerAddress, blockerAddress, n)
		grown := p.memory("VmRSS") - resident
		for _, conn := range conns {
			_ = conn.Close()
		}
		return grown / n
	}
	memory := interleave(3, dlx(10000), blocker, dlx(1000), dlx(5000))
	compare("Memory per held connection at 10,000, KiB", memory[0], "a blocked net/http handler", memory[1])
	compare("The same", memory[0], "at 1,000", memory[2])
	compare("CPU to hold and release one of 10,000, µs", cpu[10000], "one of 1,000", cpu[1000])
	state("Lost of 5,000 that are released onto a backlog of 128", lost[5000], fmt.Sprint("of 10,000: ", lost[10000]))
}
