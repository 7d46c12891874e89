package observe

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/torpor/torpor/internal/core/install"
)

// leaseGrace is how long an install keeps its apps after its Lease is deleted. One that runs makes it again sooner.
const leaseGrace = 15 * time.Second

// lastLeases remembers each install as its Lease last showed it, by its home.
type lastLeases struct {
	mu   sync.RWMutex
	last map[string]lastLease
}

type lastLease struct {
	install *install.Install
	// deleted is zero while the Lease exists.
	deleted time.Time
}

func (l lastLease) expired(now time.Time) bool {
	return !l.deleted.IsZero() && now.Sub(l.deleted) > leaseGrace
}

// note takes in a change of a Lease. after is nil if it is deleted.
func (l *lastLeases) note(before, after *install.Install, now time.Time) {
	next := lastLease{install: after}
	if after == nil {
		next = lastLease{before, now}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.last, func(_ string, old lastLease) bool { return old.expired(now) })
	if next.install.Name == install.LeaseName {
		l.last[next.install.Namespace] = next
	}
}

// of returns the install in home, or nil if there is none, and has not been for leaseGrace.
func (l *lastLeases) of(home string, now time.Time) *install.Install {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if last := l.last[home]; !last.expired(now) {
		return last.install
	}
	return nil
}

// remembered returns the homes for which of returns an install, in order.
func (l *lastLeases) remembered(now time.Time) (homes []string) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for home, last := range l.last {
		if !last.expired(now) {
			homes = append(homes, home)
		}
	}
	slices.Sort(homes)
	return homes
}
