package bookkeeper

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cache"
	"github.com/torpor/torpor/internal/kube"
	"github.com/torpor/torpor/internal/ledger"
	"github.com/torpor/torpor/internal/logs"
)

const (
	// A booking is followed by a pause of restFactor times its own length, which bounds its share of the CPU.
	restFactor               = 50
	shortestRest, failedRest = time.Second, time.Minute
	bookingTimeout           = 20 * time.Second
)

type keeper struct {
	cache *cache.Cache
	log   logs.Logger

	mu sync.Mutex
	// departed has the apps that have gone since the last booking.
	departed []ledger.Entry
}

// Keep books an install's savings until ctx ends: at the start, on the hour, and when an app goes. Reports add what has not
// been booked yet from the records. It is for one process of the install at a time.
func Keep(ctx context.Context, cached *cache.Cache, log logs.Logger) {
	k, due := &keeper{cache: cached, log: log}, kube.NewSignal()
	defer cached.OnDeparture(func(a *app.App) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.departed = append(k.departed, ledger.Read(a, time.Now()))
		due.Raise()
	})()
	// An app that goes while nobody keeps the books loses all since the last booking.
	defer k.book(context.WithoutCancel(ctx))
	for ctx.Err() == nil {
		began, rest := time.Now(), failedRest
		if k.book(ctx) {
			rest = min(max(restFactor*time.Since(began), shortestRest), failedRest)
		} else {
			due.Raise()
		}
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
		select {
		case <-ctx.Done():
		case <-due:
		case <-time.After(time.Until(began.Truncate(time.Hour).Add(time.Hour))):
		}
	}
}

func (k *keeper) book(ctx context.Context) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, bookingTimeout)
	defer cancel()
	now := time.Now()
	var live []ledger.Entry
	for a := range k.cache.Apps(now) {
		if a.Record != nil {
			live = append(live, ledger.Read(a, now))
		}
	}
	// These are read second, so that an app that goes meanwhile is among the one or the other.
	k.mu.Lock()
	departed := slices.Clone(k.departed)
	k.mu.Unlock()
	if len(live)+len(departed) == 0 {
		return true
	}
	damage, err := Shelf{k.cache.Clients, k.cache.Install().Namespace}.Book(ctx, slices.Concat(departed, live), now)
	if err != nil {
		k.log.WarnWith("Cannot book the savings, and will try again", "error", err.Error())
		return false
	} else if damage != nil {
		k.log.WarnWith("Today's savings until now are lost", "error", damage.Error())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.departed = slices.Delete(k.departed, 0, len(departed))
	return true
}
