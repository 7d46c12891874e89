// Package booksavings adds the apps' savings to the install's daily totals.
package booksavings

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/cluster/savingsstore"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/savings"
)

const (
	// A booking is followed by a pause of restFactor times its own length, which bounds its share of the CPU.
	restFactor               = 50
	shortestRest, failedRest = time.Second, time.Minute
	bookingTimeout           = 20 * time.Second
)

type keeper struct {
	*loop.Env

	mu sync.Mutex
	// departed has the apps that have gone since the last booking.
	departed []savings.Entry
}

// Run books an install's savings until ctx ends: at the start, on the hour, and when an app goes. Reports add what has not
// been booked yet from the records. It is for one process of the install at a time.
func Run(ctx context.Context, env *loop.Env) {
	k, due := &keeper{Env: env}, kube.NewSignal()
	defer env.Changes.Departure.Subscribe(func(a *app.App) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.departed = append(k.departed, savings.Read(a, time.Now()))
		due.Raise()
	})()
	// An app that goes while nobody keeps the books loses all since the last booking.
	defer k.book(context.WithoutCancel(ctx))
	for ctx.Err() == nil {
		began, rest := time.Now(), failedRest
		booked := k.book(ctx)
		if booked {
			rest = min(max(restFactor*time.Since(began), shortestRest), failedRest)
		} else {
			due.Raise()
		}
		kube.Pause(ctx, rest)
		due.Await(ctx, time.Until(began.Truncate(time.Hour).Add(time.Hour)))
	}
}

func (k *keeper) book(ctx context.Context) (done bool) {
	ctx, cancel := context.WithTimeout(ctx, bookingTimeout)
	defer cancel()
	now := time.Now()
	var live []savings.Entry
	for a := range k.Apps(now) {
		if a.Record != nil {
			live = append(live, savings.Read(a, now))
		}
	}
	// These are read second, so that an app that goes meanwhile is among the one or the other.
	k.mu.Lock()
	departed := slices.Clone(k.departed)
	k.mu.Unlock()
	if len(live)+len(departed) == 0 {
		return true
	}
	store := savingsstore.Store{Clients: k.Clients, Home: k.Install().Namespace}
	damage, err := store.Book(ctx, slices.Insert(live, 0, departed...), now)
	if err != nil {
		k.Log.WarnWith("Cannot book the savings, and will try again", "error", err.Error())
		return false
	} else if damage != nil {
		k.Log.WarnWith("Today's savings until now are lost", "error", damage.Error())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.departed = slices.Delete(k.departed, 0, len(departed))
	return true
}
