package relay

import (
	"net"
	"net/http"
	"net/netip"
	"testing"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/internal/core/stored"
)

// deaf returns a port that refuses connections. A connected socket keeps it, and does not listen on it.
func (r *rig) deaf() netip.AddrPort {
	taken, err := net.DialTCP("tcp", nil, listen(r.t).Addr().(*net.TCPAddr))
	check(r.t, err)
	r.t.Cleanup(func() { _ = taken.Close() })
	return taken.LocalAddr().(*net.TCPAddr).AddrPort()
}

// starting returns the view of an app whose pod is not Ready yet, so that its refusals are waited out.
func (r *rig) starting(backend netip.AddrPort) *gate.View {
	view := r.view(stored.PhaseDrowsy, backend)
	view.Unconfirmed = []netip.Addr{backend.Addr()}
	return view
}

func TestRefusedDialIsRetried(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.target.Gate.Show(r.starting(r.deaf()))
	client := r.dial().send(get)
	r.awaitUse(1, 0)
	r.show(stored.PhaseDrowsy, r.web())
	client.response(http.StatusOK, "Hello")
}

func TestCallerOfADeafPortHoldsUpNoOtherPort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	healthy := &Target{Gate: r.target.Gate, Port: gate.PortOf("", "healthy", "")}
	other := r.open(Router{Fixed: func() *Target { return healthy }})
	view := r.starting(r.deaf())
	view.Backends[healthy.Port] = []netip.AddrPort{r.web()}
	r.target.Gate.Show(view)

	stuck := r.dial().send(get)
	r.awaitUse(1, 0)
	for range 50 {
		other.dial().send(get).response(http.StatusOK, "Hello")
	}
	r.awaitUse(1, 0)
	r.show(stored.PhaseDrowsy, r.web())
	stuck.response(http.StatusOK, "Hello")
}

func TestEachKindOfCallerIsRefusedWhereAReadyPodRefuses(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.show(stored.PhaseDrowsy, r.deaf())
	web, raw := r.dial().send(get), r.dial().send("\x00")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.address, nil)
	check(t, err)
	stream, err := r.client(true).Do(request)
	check(t, err)
	check(t, stream.Body.Close())
	if cause := stream.Header.Get("Torpor-Cause"); stream.StatusCode != http.StatusBadGateway || cause != "refused" {
		t.Errorf("HTTP/2 gets %s, with the cause %q", stream.Status, cause)
	}
	web.response(http.StatusBadGateway, "refused")
	raw.expectEnd()
}
