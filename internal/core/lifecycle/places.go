package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file shares the places of a pool. Each of its apps works out the same plan from the same records, and makes its own part.
//
// An app that wants a place first writes that it has Claimed one. The controller then reads the pool's records from the API
// server, and starts or resumes the app only if fewer others occupy a place than there are. Of any apps that would be too
// many, the last to claim sees all the others. So the limit needs no lock, and holds with any cache and any leader.

// askAgainAfter lets a DLX pod report the use for which it has cancelled a pause. refusedFor follows any other refusal.
const askAgainAfter, refusedFor = 100 * time.Millisecond, 5 * time.Second

// A Rival is one app of a pool.
type Rival struct {
	UID  types.UID
	Name string
	// Record has no state if the app has none.
	Record   Record
	Size     int32
	Pods     []*model.Pod
	Settings *settings.Settings
	// Busy and LastUse are by the DLX's reports. Those follow each change of Busy while an app of the pool waits.
	Busy    bool
	LastUse time.Time
}

// Occupies reports whether the app may be using the device, or is about to.
func (v Rival) Occupies() bool {
	switch r := v.Record; {
	case r.Seat.Tenure == stored.Claimed:
		return true
	case r.Seat.Tenure == stored.Vacated && r.accountsFor(v.Pods) && (v.Size == 0 || r.IsPaused() && v.Size <= r.Size):
		return false
	default:
		return v.Size > 0 || r.Sleep().PodsRemain || slices.ContainsFunc(v.Pods, (*model.Pod).Exists)
	}
}

// WaitsForPlace reports whether the app has been woken, and has none yet.
func (r Record) WaitsForPlace() bool {
	return r.Seat.Shared && r.Seat.Tenure != stored.Claimed && r.AwaitsStart() && (r.IsPaused() || !r.Runs())
}

func (v Rival) waitsSince() time.Time { return cmp.Or(v.Record.QueuedWake().At, v.Record.LastWake.At) }

// stays reports whether the app keeps a place unless it is asked for that.
func (v Rival) stays() bool {
	r := v.Record
	return r.Seat.Tenure == stored.Claimed || v.Size > 0 && !r.IsPaused() && !r.Request.Exists()
}

// drains reports whether the app gives up its place once some work has ended, which may take minutes.
func (v Rival) drains() bool { return v.Record.Request.ForPlace && v.Record.EndsTurn() && v.Busy }

// A Pool is the apps that share the places of one device. It is empty for an app that has no limit.
type Pool []Rival

// Places returns the fewest that one of its apps allows.
func (p Pool) Places() int {
	fewest := slices.MinFunc(p, func(a, b Rival) int { return cmp.Compare(a.Settings.Places.Count, b.Settings.Places.Count) })
	return int(fewest.Settings.Places.Count)
}

// With returns those of its apps that have a quality.
func (p Pool) With(has func(Rival) bool) Pool {
	return slices.DeleteFunc(slices.Clone(p), func(v Rival) bool { return !has(v) })
}

// Queue returns those that wait for a place, the one that has waited longest first.
func (p Pool) Queue() Pool {
	queue := p.With(func(v Rival) bool { return v.Record.WaitsForPlace() })
	slices.SortStableFunc(queue, func(a, b Rival) int { return a.waitsSince().Compare(b.waitsSince()) })
	return queue
}

// Index returns that of an app, or -1.
func (p Pool) Index(uid types.UID) int {
	return slices.IndexFunc(p, func(v Rival) bool { return v.UID == uid })
}

// Vacancies returns how many places the other apps leave to one.
func (p Pool) Vacancies(own types.UID) int {
	return p.Places() - len(p.With(func(v Rival) bool { return v.UID != own && v.Occupies() }))
}

// GiveBack returns the write that takes back a claim which the API server's records do not bear out. An earlier leader may
// have resumed the pods, so they are paused again.
func GiveBack(r Record) Step {
	r.Seat.Tenure = ""
	return save(r)
}

func (d *decision) hasPlace() bool {
	return !d.Settings.Places.Exists() || !d.Enrolled || d.record.Seat.Tenure == stored.Claimed
}

// inPlace returns a step that starts the app, or queues its wake if that has no place yet.
func (d *decision) inPlace(start Step) Step {
	if !d.hasPlace() {
		cause := cmp.Or(d.record.QueuedWake(), start.Record.LastWake)
		cause.Announced = true
		return d.sleepOn(d.record.queueWake(cause))
	}
	start.NeedsPlace = d.Settings.Places.Exists() && d.Enrolled
	return start
}

// followPool makes the app's part of its pool's plan.
func (d *decision) followPool() Step {
	r := d.record
	shared := d.Settings.Places.Exists()
	switch {
	case r.Seat.Shared != shared:
		r.Seat.Shared = shared
		return save(r)
	case r.Seat.Tenure == stored.Claimed && !r.AwaitsStart():
		return GiveBack(r)
	case len(d.Pool) == 0 || r.Seat.Tenure == stored.Claimed:
		return Step{}
	case r.WaitsForPlace():
		return d.claimPlace()
	}
	return d.yieldPlace()
}

// claimPlace leaves one to each app that has waited longer.
func (d *decision) claimPlace() Step {
	r, own, queue := d.record, d.Workload.UID, d.Pool.Queue()
	ahead := queue[:max(queue.Index(own), 0)].With(func(v Rival) bool { return !v.Occupies() })
	if r.IsPaused() && r.Seat.Tenure != stored.Vacated || len(ahead) >= d.Pool.Vacancies(own) || d.lowerOrder(Peer.yetToStart) {
		return Step{}
	}
	r.Seat.Tenure = stored.Claimed
	return save(r)
}

// yieldPlace asks for the app's own sleep if its place is needed, and takes that back once it is not. An idle app also goes
// beside one that drains, and the first to be done gives its place.
func (d *decision) yieldPlace() Step {
	r, queue := d.record, d.Pool.Queue()
	lacking := len(d.Pool.With(Rival.stays)) + len(queue) - d.Pool.Places()
	if r.Request.ForPlace && !r.Request.Manual && lacking < 0 && len(d.Group.Peers) == 0 {
		return Withdraw(r, r.Request.ID, d.now)
	}
	draining := len(d.Pool.With(Rival.drains))
	if lacking+draining <= 0 {
		return Step{}
	}
	willing := d.Pool.With(d.wouldYield)
	slices.SortStableFunc(willing, yieldsBefore)
	at := willing.Index(d.Workload.UID)
	if at < 0 || at >= lacking+draining || at >= lacking && willing[at].Busy || d.keepAwake(false).Exists() {
		return Step{}
	}
	request := SleepRequest{ID: d.NextClosingID, Made: d.now, For: "another app of its pool", ForPlace: true}
	if len(queue) > 0 {
		request.For = queue[0].Name
	}
	request.EndsTurn = d.turnIsOver(willing[at])
	request.AwaitsProbe = d.Settings.BusyProbe.Exists()
	return d.closeFor(request)
}

// wouldYield reports whether an app is idle or has had its turn, and nothing keeps it up.
func (d *decision) wouldYield(v Rival) bool {
	r := v.Record
	watch, _ := r.Watch()
	held, _ := v.Settings.HeldUntil(d.now)
	settled := watch.FullyRedirected && !r.Starting() || r.state == StartFailed{}
	if !v.stays() || !settled || r.Rule.Exists() || !held.IsZero() {
		return false
	}
	if refusal := r.Refusal.Reason; refusal.Exists() && refusal.Code != keepawake.InUse && !d.passed(r.Answered, refusedFor) {
		return false
	}
	idle := !v.Busy && !v.Settings.BusyProbe.Exists() && (!r.Refusal.Reason.Exists() || d.passed(r.Answered, askAgainAfter))
	return d.turnIsOver(v) || idle
}

// turnIsOver counts from the moment that the app could serve.
func (d *decision) turnIsOver(v Rival) bool {
	return v.Settings.PlaceTurn > 0 && d.passed(v.turnBegan(), v.Settings.PlaceTurn)
}

func (v Rival) turnBegan() time.Time {
	return Latest(v.Record.LastStarted, v.Record.Release.Seen, v.Record.Seat.Extended)
}

func yieldsBefore(a, b Rival) int {
	switch {
	case a.Busy && !b.Busy:
		return 1
	case b.Busy && !a.Busy:
		return -1
	case a.Busy:
		return cmp.Or(cmp.Compare(a.Settings.Priority, b.Settings.Priority), a.turnBegan().Compare(b.turnBegan()))
	}
	lastUse := func(v Rival) time.Time { return Latest(v.LastUse, v.Record.LastStarted) }
	return cmp.Or(cmp.Compare(a.Settings.Priority, b.Settings.Priority), lastUse(a).Compare(lastUse(b)))
}

// closeFor makes a request, and with the same write goes as far toward Closing as the app may.
func (d *decision) closeFor(request SleepRequest) Step {
	d.record.Request = request
	step := d.answerRequest()
	if settling, accepted := step.Record.state.(Settling); accepted && d.settled() {
		return save(step.Record.enter(Closing{Watch: settling.Watch, Accepted: d.now, ID: d.NextClosingID}, d.now))
	}
	return step
}
