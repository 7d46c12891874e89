// Package schedule reads weekly hours, and tells from the clock alone where a moment lies among them.
package schedule

import (
	"time"
	_ "time/tzdata" // The image has no zone files.
)

const day = 24 * time.Hour

// A Schedule is a set of weekly hours. The empty one holds no moment.
type Schedule []hours

// hours begin on each of days. Both times are from that day's midnight by the wall clock, so to can be over a day.
type hours struct {
	days     [7]bool
	from, to time.Duration
	zone     *time.Location
	except   Dates
}

// A Position is where a moment lies in a schedule. A time that does not exist is zero.
type Position struct {
	// Until is the end of the hours that hold the moment, the latest if several do.
	Until time.Time
	// Ended is when hours last ended, and Next when hours next begin.
	Ended, Next time.Time
}

// At returns the position of now.
func (s Schedule) At(now time.Time) Position {
	var p Position
	for _, h := range s {
		for _, midnight := range h.near(now) {
			start, _ := instants(midnight.Add(h.from), h.zone)
			_, end := instants(midnight.Add(h.to), h.zone)
			switch {
			case !end.After(start):
			case start.After(now):
				if p.Next.IsZero() || start.Before(p.Next) {
					p.Next = start
				}
			case end.After(now):
				if end.After(p.Until) {
					p.Until = end
				}
			case end.After(p.Ended):
				p.Ended = end
			}
		}
	}
	return p
}

// near returns the days around now on which the hours begin, each as midnight in UTC.
func (h hours) near(now time.Time) (days []time.Time) {
	// Three each way hold the hours that have last ended and those that next begin, even if a change of the clocks skips some.
	const eachWay = 3
	year, month, date := now.In(h.zone).Date()
	for _, step := range []int{-1, 1} {
		midnight := time.Date(year, month, date+min(step, 0), 0, 0, 0, 0, time.UTC)
		for found := 0; found < eachWay; midnight = midnight.AddDate(0, 0, step) {
			if midnight = h.except.skip(midnight, step); h.days[midnight.Weekday()] {
				days, found = append(days, midnight), found+1
			}
		}
	}
	return days
}

// instants returns the first and the last time at which a zone's clocks show wall, which is given as if in UTC. They
// differ in the hour that a change of the clocks repeats. For a time that a change skips, both are that change.
func instants(wall time.Time, zone *time.Location) (first, last time.Time) {
	by := func(near time.Time) (at time.Time, shown bool) {
		_, offset := near.In(zone).Zone()
		at = wall.Add(-time.Duration(offset) * time.Second)
		_, actual := at.In(zone).Zone()
		return at, actual == offset
	}
	before, shownBefore := by(wall.Add(-day))
	after, shownAfter := by(wall.Add(day))
	switch {
	case shownBefore && shownAfter:
		return before, after
	case shownBefore:
		return before, before
	case shownAfter:
		return after, after
	}
	change, _ := before.In(zone).ZoneBounds()
	return change.UTC(), change.UTC()
}
