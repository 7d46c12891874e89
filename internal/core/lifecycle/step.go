package lifecycle

import (
	"time"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// An Action is a kind of step.
type Action int

const (
	// Wait writes nothing.
	Wait Action = iota
	// Save writes the record, and the size if one is given, under the workload's resource version.
	Save
	// Forget removes the record.
	Forget
	// Reroute makes the next write that brings one route to a position.
	Reroute
	// ConfirmOldPods asks the workload's controllers which of the record's OldPods will stay, and takes those out.
	ConfirmOldPods
	// ResumeRelease gives the release From its pods again, and then saves as Save does.
	ResumeRelease
	// SetSwitch sets a companion's switch, and marks it in the same write.
	SetSwitch
	// RestoreSwitch removes a companion's mark, and puts its switch back unless the owner has written that since.
	RestoreSwitch
	// SaveHelper writes a helper that a headless Service needs.
	SaveHelper
	// Disown takes Torpor out of the managedFields of the workload and its routes.
	Disown
)

// A Step is one write, or a wait.
type Step struct {
	Action Action
	Record Record
	Size   *int32
	// Switch, if it exists, is set in the workload by the same write.
	Switch model.Switch
	From   stored.Resume
	// Paced marks a wake that no caller waits for, which must not start with a thousand others.
	Paced bool
	// Route is an index into the observation's Routes.
	Route int
	To    routing.Position
	// Companion is an index into the observation's Companions.
	Companion int
	// Event, if it has a reason, is published once the write is made.
	Event Event
	// After is when a Wait ends although nothing has changed. Zero means never.
	After time.Duration
	// Quiet marks a Wait during which the workload must not be written at all.
	Quiet bool
}

// An Event tells the app's owner what Torpor did.
type Event struct {
	Reason, Message string
	Warning         bool
}

func save(record Record) Step { return Step{Action: Save, Record: record} }

func (s Step) saying(reason, message string) Step {
	s.Event = Event{Reason: reason, Message: message}
	return s
}

func (s Step) warning(reason, message string) Step {
	s.Event = Event{Reason: reason, Message: message, Warning: true}
	return s
}
