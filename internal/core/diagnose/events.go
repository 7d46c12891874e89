package diagnose

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/fault"
)

const maxWarnings = 20

const (
	// WriteRefused is the reason of the Event that has the API server's answer to a write of a record.
	WriteRefused = "WriteRefused"
	// RefusalLasts is how long such an Event holds unless it is repeated.
	RefusalLasts = 2 * time.Minute
)

// A Warning is a Warning Event, made safe to show.
type Warning struct {
	Time    time.Time `json:"time"`
	Object  string    `json:"object"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

// Warnings returns the newest Warning Events among events, newest first.
func Warnings(events []corev1.Event) []Warning {
	warnings := []Warning{}
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning {
			warnings = append(warnings, Warning{
				Time:    LastSeen(event),
				Object:  fault.Text(strings.ToLower(event.InvolvedObject.Kind) + "/" + event.InvolvedObject.Name),
				Reason:  fault.Text(event.Reason),
				Message: fault.Cut(withoutOutput(event), maxMessage),
			})
		}
	}
	slices.SortStableFunc(warnings, func(a, b Warning) int { return b.Time.Compare(a.Time) })
	return warnings[:min(len(warnings), maxWarnings)]
}

// LastSeen returns when an Event last happened.
func LastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	case !event.EventTime.IsZero():
		return event.EventTime.Time
	}
	return event.CreationTimestamp.Time
}

// withoutOutput leaves out what a probe or a hook printed.
func withoutOutput(event corev1.Event) string {
	switch event.Reason {
	case "Unhealthy", "ProbeWarning":
		for _, probe := range []string{"Readiness", "Liveness", "Startup"} {
			if strings.HasPrefix(event.Message, probe) {
				return probe + " probe failed"
			}
		}
		return "A probe failed"
	case "FailedPostStartHook", "FailedPreStopHook":
		return "A lifecycle hook failed"
	}
	return event.Message
}
