package schedule

import (
	"fmt"
	"regexp"
	"slices"
	"time"
)

const datesExample = "2031-01-01, 2031-12-24..2031-12-26"

var (
	datesForm = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)(?:(?:\.\.|-)(\d{4}-\d\d?-\d\d?))?$`)
	// localDate is a date whose order of day and month depends on the country.
	localDate = regexp.MustCompile(`^\d\d?(\.\d\d?\.|/\d\d?/|-\d\d?-)\d{2,4}`)
)

// Dates are days of the calendar, in no zone.
type Dates []period

// A period has its first and its last day, each as midnight in UTC.
type period struct{ first, last time.Time }

// ParseDates reads a list such as "2031-01-01, 2031-12-24..2031-12-26".
func ParseDates(text string) (Dates, error) {
	var all Dates
	for _, token := range tokens(text) {
		p, err := parsePeriod(token)
		if err != nil {
			return nil, fmt.Errorf("%w: give dates such as %s", err, datesExample)
		}
		all = append(all, p)
	}
	return all, nil
}

func isDate(token string) bool { return datesForm.MatchString(token) || localDate.MatchString(token) }

func parsePeriod(token string) (p period, err error) {
	form := datesForm.FindStringSubmatch(token)
	switch {
	case localDate.MatchString(token):
		return p, fmt.Errorf("%q can be read with the day or the month first, so write YEAR-MONTH-DAY", token)
	case form == nil:
		return p, fmt.Errorf("%q is not a date", token)
	case form[2] == "":
		form[2] = form[1]
	}
	if p.first, err = time.Parse("2006-1-2", form[1]); err == nil {
		p.last, err = time.Parse("2006-1-2", form[2])
	}
	switch {
	case err != nil:
		return p, fmt.Errorf("%q has a day that no calendar shows", token)
	case p.last.Before(p.first):
		return p, fmt.Errorf("%q ends before it begins", token)
	}
	return p, nil
}

// joined returns the dates in order, with a day or more between any two periods.
func (d Dates) joined() (all Dates) {
	for _, p := range slices.SortedFunc(slices.Values(d), func(a, b period) int { return a.first.Compare(b.first) }) {
		if n := len(all); n == 0 || p.first.After(all[n-1].last.Add(day)) {
			all = append(all, p)
		} else if p.last.After(all[n-1].last) {
			all[n-1].last = p.last
		}
	}
	return all
}

// skip returns the nearest day that is not among joined dates, looking from midnight on in the direction of step.
func (d Dates) skip(midnight time.Time, step int) time.Time {
	at, _ := slices.BinarySearchFunc(d, midnight, func(p period, midnight time.Time) int { return p.last.Compare(midnight) })
	switch {
	case at == len(d) || midnight.Before(d[at].first):
		return midnight
	case step > 0:
		return d[at].last.Add(day)
	}
	return d[at].first.Add(-day)
}

// Except returns the schedule without the hours that begin on one of the dates, by their own zone.
func (s Schedule) Except(dates Dates) Schedule {
	if len(s) == 0 || len(dates) == 0 {
		return s
	}
	s = slices.Clone(s)
	except := slices.Concat(s[0].except, dates).joined() // All hours have the same.
	for i := range s {
		s[i].except = except
	}
	return s
}
