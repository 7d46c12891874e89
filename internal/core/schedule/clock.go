package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// This file reads a range of hours.

const noon = 12 * time.Hour

var clockForm = regexp.MustCompile(`^(\d{1,2})(?:[:.h]?([0-5]\d))?(am|pm|h)?$`)

// A clock is a time of day as it was typed.
type clock struct {
	// at is from midnight, by the clock of 24 hours.
	at time.Duration
	// halved means that it had am or pm, and certain that it cannot be meant by the clock of 12 hours without them.
	halved, certain bool
}

func parseClock(text string) (c clock, ok bool) {
	form := clockForm.FindStringSubmatch(strings.NewReplacer("noon", "12pm", "midnight", "12am").Replace(strings.ToLower(text)))
	if form == nil {
		return c, false
	}
	hour, _ := strconv.Atoi(form[1]) // Digits.
	minute, _ := strconv.Atoi(form[2])
	c = clock{at: time.Duration(hour)*time.Hour + time.Duration(minute)*time.Minute, halved: form[3] == "am" || form[3] == "pm"}
	c.certain = c.halved || hour > 12 || form[1][0] == '0'
	if c.halved {
		c.at %= noon
		if form[3] == "pm" {
			c.at += noon
		}
	}
	return c, !c.halved || hour >= 1 && hour <= 12
}

// shorter returns the reading of an uncertain time, am or pm, that gives the shorter range.
func shorter(uncertain time.Duration, length func(time.Duration) time.Duration) time.Duration {
	am, pm := uncertain%noon, uncertain%noon+noon
	if (length(pm)+day-1)%day < (length(am)+day-1)%day {
		return pm
	}
	return am
}

func parseRange(token string) (from, to time.Duration, err error) {
	first, last, _ := strings.Cut(token, "-")
	begin, beginRead := parseClock(first)
	end, endRead := parseClock(last)
	switch from, to = begin.at, end.at; {
	case !beginRead || !endRead:
		return 0, 0, fmt.Errorf("%q is not a range of hours", token)
	case end.halved && !begin.certain:
		from = shorter(from, func(at time.Duration) time.Duration { return to - at })
	case begin.halved && !end.certain:
		to = shorter(to, func(at time.Duration) time.Duration { return at - from })
	case to < from && from < noon+time.Hour && !end.certain && to < noon:
		return 0, 0, fmt.Errorf("%q can end in the afternoon or the next morning (write %[2]s-%s or %[2]s-%[4]s)",
			token, format(from), format(to+noon), format(to))
	}
	switch {
	case from >= day || to > day:
		return 0, 0, fmt.Errorf("%q has a time that no clock shows", token)
	case from == to:
		return 0, 0, fmt.Errorf("%q ends as it begins (a whole day is 00:00-24:00)", token)
	case to < from:
		to += day
	}
	return from, to, nil
}

func format(at time.Duration) string { return time.Time{}.Add(at).Format("15:04") }

var (
	zoneWord     = regexp.MustCompile(`[A-Za-z]+`)
	offsetForm   = regexp.MustCompile(`^(?:UTC|GMT)([+-])(\d|0\d|1[0-4])(?::?([0-5]\d))?$`)
	abbreviation = regexp.MustCompile(`^([A-Z]{1,4}T|MSK|MES?Z)$`)
)

func parseZone(token string) (*time.Location, error) {
	upper := strings.ToUpper(token)
	if form := offsetForm.FindStringSubmatch(upper); form != nil {
		hours, _ := strconv.Atoi(form[1] + form[2]) // Digits, with a sign.
		minutes, _ := strconv.Atoi(form[1] + form[3])
		return time.FixedZone(upper, 3600*hours+60*minutes), nil
	}
	titled := zoneWord.ReplaceAllStringFunc(token,
		func(word string) string { return strings.ToUpper(word[:1]) + strings.ToLower(word[1:]) })
	for _, name := range []string{token, titled, upper} {
		// Local would be the zone of whichever pod reads it.
		if zone, err := time.LoadLocation(name); err == nil && name != "Local" {
			return zone, nil
		}
	}
	if abbreviation.MatchString(upper) {
		return nil, fmt.Errorf("%q is an abbreviation: zones share those, and it does not say whether summer time is meant too "+
			"(name a city, as in America/Los_Angeles, or a fixed offset, as in UTC-8)", token)
	}
	return nil, fmt.Errorf("%q is not an IANA time zone", token)
}
