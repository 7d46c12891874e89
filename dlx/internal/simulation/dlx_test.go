package simulation

import (
	"net/netip"
	"slices"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file has the DLX's replicas, each with the real gate, and their callers.

const mostHeld = 1000

type replica struct {
	name     string
	started  time.Time
	gate     *gate.Gate
	workload workload
	pods     []*model.Pod
	ready    bool
	// draining is when it was told to stop, and unlisted since when no slice has had it.
	draining, unlisted time.Time
}

// A request is held until it has a pod, and then at work until it ends.
type request struct {
	at     *replica
	ticket gate.Ticket
	// verdicts has what the gate has decided, until the request acts on it.
	verdicts chan verdict
	pod      types.UID
}

type verdict struct {
	backend netip.AddrPort
	refusal *gate.Refusal
}

func (q *request) Proceed(backend netip.AddrPort, refusal *gate.Refusal) {
	q.verdicts <- verdict{backend, refusal}
}

func (*request) Presence() gate.Presence { return gate.Waiting }

func (*request) String() string { return "a request" }

func address(pod *model.Pod) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(pod.IPs[0]), 80)
}

func (r *replica) view() *gate.View {
	var backends []netip.AddrPort
	for _, pod := range r.pods {
		if pod.Ready && lifecycle.Trusted(r.workload.record, pod) {
			backends = append(backends, address(pod))
		}
	}
	return &gate.View{
		Record: r.workload.record, Size: r.workload.size, Backends: map[gate.ServicePort][]netip.AddrPort{{}: backends},
		Settings: settings.Settings{HoldTimeout: time.Hour, MaxHeld: mostHeld},
	}
}

func (w *world) addReplica() *replica {
	r := &replica{name: w.name(), started: w.now, workload: w.workload, pods: w.pods}
	// When a replica works is up to the schedule, so nothing listens to the gate.
	r.gate = gate.New(r.view(), gate.NewBudget(mostHeld), func() {})
	w.dlx = append(w.dlx, r)
	w.replicas = append(slices.Clone(w.replicas), lifecycle.Replica{Name: r.name, Heard: w.now})
	return r
}

func (w *world) publish(r *replica) {
	use, agreed := r.gate.Use()
	w.replicas = slices.Clone(w.replicas)
	w.replicas[slices.Index(w.dlx, r)] = lifecycle.Replica{
		Name: r.name, Ready: r.ready && r.draining.IsZero(), Draining: !r.draining.IsZero(),
		Heard: w.now, Started: r.started, Open: use.Held + use.Active, LastUse: use.Last, Agreed: agreed,
	}
}

// dial has each request act on its gate's verdict, until none has a new one.
func (w *world) dial() {
	for acted := len(w.requests) > 0; acted; {
		acted = false
		synctest.Wait()
		// Acting lets others go, so it waits until all verdicts are taken.
		verdicts := map[*request]verdict{}
		for _, q := range w.requests {
			if len(q.verdicts) > 0 {
				verdicts[q], acted = <-q.verdicts, true
			}
		}
		w.requests = slices.DeleteFunc(w.requests, func(q *request) bool {
			v, decided := verdicts[q]
			reached := slices.IndexFunc(w.pods, func(pod *model.Pod) bool { return decided && address(pod) == v.backend })
			switch {
			case !decided:
			case v.refusal != nil:
				w.checkRefusal(q.at, v.refusal)
				return true
			case reached < 0:
				q.ticket.Retry(false)
			default:
				q.pod = w.pods[reached].UID
				q.ticket.Connected()
			}
			return false
		})
	}
}

func (w *world) show(r *replica) {
	r.gate.Show(r.view())
	w.dial()
}

// serve is a replica's worker. With fresh it first catches up on the workload.
func (w *world) serve(r *replica, fresh bool) {
	if fresh {
		r.workload = w.workload
	}
	w.show(r)
	if by, _ := r.gate.Answer(); by != "" {
		if w.save(r.workload, lifecycle.WakeByTraffic(*r.workload.record, r.workload.size, by, w.now)) {
			w.wakes++
		}
		r.workload = w.workload
		w.show(r)
	}
}

// roll takes a rolling restart of the DLX one step further. It starts one if begin says so.
func (w *world) roll(begin bool) {
	oldest, newest := w.dlx[0], w.dlx[len(w.dlx)-1]
	switch use, _ := oldest.gate.Use(); {
	case len(w.dlx) == 2 && begin:
		w.addReplica()
	case len(w.dlx) == 2:
	case !newest.ready:
		if w.now.Sub(newest.started) > 2*lag {
			newest.ready = true
			w.publish(newest)
		}
	case oldest.draining.IsZero():
		oldest.draining = w.now
		w.publish(oldest)
	case slices.Contains(w.service.listed, oldest.name):
		oldest.unlisted = time.Time{}
	case oldest.unlisted.IsZero():
		oldest.unlisted = w.now
	case w.now.Sub(oldest.unlisted) >= settle && use.Held+use.Active == 0:
		w.dlx, w.replicas = w.dlx[1:], w.replicas[1:]
	}
}

func (w *world) arrive(pick int) {
	pods, replicas := w.endpoints()
	if len(pods)+len(replicas) == 0 {
		return
	}
	if pick %= len(pods) + len(replicas); pick < len(pods) {
		w.answered++
		return
	}
	for _, r := range w.dlx {
		if r.name == replicas[pick-len(pods)] {
			// No two things happen at one instant.
			w.sleep(time.Microsecond)
			q := &request{at: r, verdicts: make(chan verdict, 1)}
			w.requests = append(w.requests, q)
			r.gate.Enter(&q.ticket, gate.ServicePort{}, q)
			w.dial()
		}
	}
}

func (w *world) finishRequests() {
	w.requests = slices.DeleteFunc(w.requests, func(q *request) bool {
		if q.pod != "" {
			q.ticket.End()
			w.answered++
		}
		return q.pod != ""
	})
	w.dial()
}
