package write

import (
	"sync"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/diagnose"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
)

// Refusals has the workloads to which the API server refuses this process's writes. That cannot show in their records,
// so it shows in an Event and in a metric. Every write is tried again, so both last as long as the refusal does.
// The zero value is ready.
type Refusals struct {
	// published has, by UID, the time of each one's last Event.
	published sync.Map
}

// Count returns how many are being refused.
func (r *Refusals) Count() (count int) {
	for uid, at := range r.published.Range {
		if time.Since(at.(time.Time)) > diagnose.RefusalLasts {
			r.published.Delete(uid)
		} else {
			count++
		}
	}
	return count
}

// NoteOutcome takes in that of a write of a workload's record.
func (wr *Writer) NoteOutcome(w *model.Workload, err error) {
	switch last, known := wr.refusals.published.Load(w.UID); {
	case err == nil:
		wr.refusals.published.Delete(w.UID)
	case kube.IsRefusal(err) && (!known || time.Since(last.(time.Time)) >= diagnose.RefusalLasts/6):
		wr.refusals.published.Store(w.UID, time.Now())
		wr.Publish(w, lifecycle.Event{Reason: diagnose.WriteRefused, Warning: true, Message: fault.Cut(kube.Answer(err), 500)})
	}
}
