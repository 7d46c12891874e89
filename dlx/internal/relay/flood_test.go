package relay

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file floods one app, beside another that must not notice.

func withDescriptors(n int) func(*rig) {
	return func(r *rig) { r.server.descriptors = gate.NewBudget(n) }
}

func withMemory(bytes int) func(*rig) {
	return func(r *rig) { r.server.memory = gate.NewBudget(bytes) }
}

func (r *rig) calm() *Target {
	return &Target{Gate: gate.New(r.view(stored.PhaseDrowsy, r.web()), gate.NewBudget(100), func() {})}
}

// wantBystanderServed has another app of the server answer callers with large heads.
func (r *rig) wantBystanderServed() {
	r.t.Helper()
	calm := r.calm()
	other := r.open(Router{Fixed: func() *Target { return calm }})
	for range 20 {
		client := other.dial().send("GET / HTTP/1.0\r\nCookie: " + strings.Repeat("x", 8<<10) + "\r\n\r\n")
		client.response(http.StatusOK, "Hello")
		check(r.t, client.Close())
		eventually(r.t, "the bystander's caller is gone", func() bool { return calm.Gate.Account.Sockets.Load() == 0 })
	}
}

func (r *rig) refused() int {
	return int(testutil.ToFloat64(r.server.Refusals.WithLabelValues(gate.Full)))
}

// awaitFlood waits until each of some callers is held or refused, and fails unless there are both.
func (r *rig) awaitFlood(callers int) (held int) {
	r.t.Helper()
	eventually(r.t, "some callers are refused, and the others held", func() bool {
		held = r.use()[0]
		return held < callers && held+r.refused() == callers
	})
	if held == 0 {
		r.t.Fatal("no caller is held")
	}
	return held
}

func TestFloodedAppStarvesNeitherAnotherNorItsOwnCallers(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDescriptors(91))
	var flood []*wire
	for range 80 {
		flood = append(flood, r.dial().send("GET / HTTP/1.0\r\n\r\n"))
	}
	r.awaitUse(80, 0)
	r.dial()
	r.dial().expectEnd()
	r.wantBystanderServed()

	r.show(stored.PhaseDrowsy, r.web())
	for _, client := range flood {
		client.response(http.StatusOK, "Hello")
	}
}

func TestSlowHeadsOnManyPortsOfAnAppShareOneShare(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDescriptors(100), func(r *rig) { r.target.Protocol = HTTP })
	for range 4 {
		port := r.open(Router{Fixed: func() *Target { return r.target }})
		for range 100 {
			_, _ = io.WriteString(port.dial(), "GET / HT") // It may have been turned away.
		}
	}
	eventually(t, "each caller is taken or refused", func() bool { return int(r.server.Accepted())+r.refused() == 400 })
	r.wantBystanderServed()
}

func TestFloodOfOneAppOnTheSharedPortLeavesThatOpenForAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDescriptors(100))
	calm := r.calm()
	shared := r.open(Router{Choose: func(request settings.Request, _ func(string) string) *Target {
		return map[string]*Target{"/flooded": r.target, "/": calm}[request.Path]
	}})
	for n := 1; r.refused() == 0; n++ {
		shared.dial().send("GET /flooded HTTP/1.0\r\n\r\n")
		eventually(t, "the caller is held or refused", func() bool { return r.use()[0]+r.refused() == n })
	}
	shared.dial().send(get).response(http.StatusOK, "Hello")
	r.target.Gate.Show(&gate.View{Gone: true})
}

func TestListenersCountAgainstTheDescriptorsAndLeaveSomeToCallers(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDescriptors(80))
	for range 69 {
		r.open(Router{Fixed: func() *Target { return r.target }})
	}
	if _, err := r.server.Listen(loopback, Router{}); err == nil || !strings.Contains(err.Error(), "open-file limit leaves room for no more than 70 ports") {
		t.Errorf("one more port gives %v", err)
	}
	for range 20 {
		_, _ = io.WriteString(r.dial(), get) // It may have been turned away.
	}
	if held := r.awaitFlood(20); held >= 10 {
		t.Errorf("%d callers are held beside 70 listeners", held)
	}
	r.target.Gate.Show(&gate.View{Gone: true})
}

func TestListenerTakesConnectionsAfterEachRest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.show(stored.PhaseDrowsy, r.web())
	listener, err := r.server.Listen(loopback, Router{Fixed: func() *Target { return r.target }})
	check(t, err)
	defer listener.Close()
	for range 2 {
		(&rig{t: t, address: listener.Addr().String()}).dial().send(get).response(http.StatusOK, "Hello")
		// Its goroutine has the lock for as long as it lingers.
		listener.accepting.Lock()
		listener.accepting.Unlock() //nolint:staticcheck // Only the wait matters.
	}
}

func TestHeldBytesStayWithinTheMemoryBudget(t *testing.T) {
	t.Parallel()
	const callers, budget = 200, 4 << 20
	filler := strings.Repeat("x", 60_000)
	for name, request := range map[string]string{
		"heads":                "GET / HTTP/1.0\r\nCookie: " + filler + "\r\n\r\n",
		"bodies in the kernel": "POST / HTTP/1.0\r\nContent-Length: 60000\r\n\r\n" + filler,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, withMemory(budget))
			var answered atomic.Int64
			var reading sync.WaitGroup
			for range callers {
				client := r.dial()
				_, _ = io.WriteString(client, request) // It may have been turned away.
				reading.Go(func() {
					if line, _ := client.in.ReadString('\n'); strings.Contains(line, " 200 ") {
						answered.Add(1)
					}
					_ = client.Close()
				})
			}
			eventually(t, "no more are held than fit", func() bool {
				held := r.use()[0]
				return held+r.refused() == callers && held*len(filler) < budget && r.target.Gate.Account.Bytes.Load() >= int64(held*len(filler)) && len(r.server.all()) == held
			})
			held := r.awaitFlood(callers)
			r.wantBystanderServed()
			r.show(stored.PhaseDrowsy, r.web())
			if reading.Wait(); answered.Load() == 0 || int(answered.Load())+r.refused() != callers {
				t.Errorf("of %d that were held, %d are answered, and %d of all are refused", held, answered.Load(), r.refused())
			}
		})
	}
}

func TestSlowLargeHeadsStayWithinTheMemoryBudget(t *testing.T) {
	t.Parallel()
	const callers, budget = 200, 4 << 20
	r := newRig(t, withMemory(budget))
	for range callers {
		_, _ = io.WriteString(r.dial(), "GET / HTTP/1.1\r\nCookie: "+strings.Repeat("x", 20_000)) // It may have been turned away.
	}
	eventually(t, "those whose buffers do not fit are refused", func() bool { return (callers-r.refused())*whole < budget })
	r.wantBystanderServed()
}

func TestHeldStreamsStayWithinTheMemoryBudget(t *testing.T) {
	t.Parallel()
	const callers, budget = 300, 4 << 20
	for name, sizes := range map[string]struct{ head, body int }{"heads": {30 << 10, 0}, "bodies": {0, 30 << 10}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, withMemory(budget))
			client, err := r.client(true).Transport.(*http.Transport).NewClientConn(t.Context(), "http", r.address)
			check(t, err)
			defer client.Close()
			var calling sync.WaitGroup
			for range callers {
				calling.Go(func() {
					request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.address+"/echo", bytes.NewReader(make([]byte, sizes.body)))
					request.Header.Set("Filler", strings.Repeat("x", sizes.head))
					response, err := client.RoundTrip(request)
					if err != nil {
						t.Error(err)
						return
					}
					if _ = response.Body.Close(); response.StatusCode != http.StatusOK && response.Header.Get("Torpor-Cause") != gate.Full {
						t.Error("a caller gets ", response.Status)
					}
				})
			}
			eventually(t, "no more are held than fit", func() bool {
				held := r.use()[0]
				return held+r.refused() == callers && held*streamCost+max(held*sizes.head, min(held*sizes.body, connectionWindow)) < budget
			})
			r.wantBystanderServed()
			r.show(stored.PhaseDrowsy, r.web())
			calling.Wait()
		})
	}
}

func TestAppWithoutMemoryToSpareIsStillRelayed(t *testing.T) {
	t.Parallel()
	r := newRig(t, withMemory(3*socketCost))
	r.show(stored.PhaseDrowsy, r.web())
	body := strings.Repeat("0123456789", 3000)
	r.dial().send("POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 30000\r\n\r\n"+body).response(http.StatusOK, body)
}
