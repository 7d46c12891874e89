package relay

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestPastTheCapCallersAreRefusedUntilOneLeaves(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.settings.MaxHeld = 2 })
	staying, leaving := r.dial().send(get), r.dial().send(get)
	r.awaitUse(2, 0)
	if header := r.dial().send(get).response(http.StatusServiceUnavailable, "full"); header.Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	r.dial().send("\x00").expectEnd()

	check(t, leaving.SetLinger(0))
	check(t, leaving.Close())
	r.awaitUse(1, 0)
	next := r.dial().send(get)
	r.awaitUse(2, 0)
	r.show(stored.PhaseDrowsy, r.web())
	staying.response(http.StatusOK, "Hello")
	next.response(http.StatusOK, "Hello")
}

func TestRefusalReachesAClientThatIsStillUploading(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(r *rig) { r.settings.HoldTimeout = time.Millisecond })
	r.dial().send("PUT / HTTP/1.1\r\nContent-Length: 8388608\r\n\r\n"+strings.Repeat("x", 8<<20)).response(http.StatusGatewayTimeout, "timeout")
}

func TestHeadIsCappedInSizeAndTimeOnTheSharedPort(t *testing.T) {
	t.Parallel()
	shared := func(r *rig) *wire {
		return r.open(Router{Choose: func(settings.Request, func(string) string) *Target { return r.target }}).dial()
	}
	shared(newRig(t)).send("GET / HTTP/1.1\r\nCookie: "+strings.Repeat("x", 64<<10)+"\r\n\r\n").response(http.StatusRequestHeaderFieldsTooLarge, "")
	r := newRig(t, func(r *rig) { r.server.limits.HeaderTimeout = 50 * time.Millisecond })
	shared(r).send("GET / HTTP/1.1\r\nHost: ").response(http.StatusRequestTimeout, "")
	if use, _ := r.target.Gate.Use(); !use.Last.IsZero() {
		t.Error("half a request counts as use")
	}
}

func TestSharedPortChoosesForEachRequest(t *testing.T) {
	t.Parallel()
	apps := map[string]*rig{"a": newRig(t), "b": newRig(t)}
	shared := apps["a"].open(Router{Choose: func(_ settings.Request, header func(string) string) *Target {
		if named := apps[header("Name")]; named != nil {
			return named.target
		}
		return nil
	}})
	client := shared.dial()
	for _, name := range []string{"a", "b", "a"} {
		request := "GET / HTTP/1.1\r\nname: " + name + "\r\nName: other\r\n\r\n"
		accept := apps[name].scripted()
		client.send(request)
		accept().expect(request).send(ok)
		client.expect(ok)
	}
	client.send("GET http://127.0.0.1/ HTTP/1.1\r\nName: 127.0.0.1\r\n\r\n").response(http.StatusNotFound, "names no app")
	shared.dial().send("GET / HTTP/1.1\r\nName: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n").response(http.StatusBadRequest, "")
}

// It is not parallel, so that it counts only its own descriptors.
func TestNoDescriptorOutlivesItsConnection(t *testing.T) {
	sockets := func() int {
		open, err := os.ReadDir("/dev/fd")
		check(t, err)
		return len(open)
	}
	r := newRig(t)
	backend, before := r.web(), sockets()
	for _, phase := range []stored.Phase{stored.PhaseAsleep, stored.PhaseDrowsy, stored.PhaseStopped} {
		view := r.view(phase, backend)
		view.Size = map[stored.Phase]int32{stored.PhaseDrowsy: 1}[phase]
		r.target.Gate.Show(view)
		for i, start := range []string{"", "GET /", get, get + get, "PUT /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf", "\x00", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"} {
			for linger := range 2 {
				client := r.dial().send(start)
				time.Sleep(time.Duration(i) * time.Millisecond) // To leave at various moments.
				check(t, client.SetLinger(-linger))
				check(t, client.Close())
			}
		}
	}
	eventually(t, "every descriptor is closed", func() bool { return sockets() <= before })
}
