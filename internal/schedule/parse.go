package schedule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const example = "Mon-Fri 08:00-19:00 Europe/Berlin"

var (
	dash      = regexp.MustCompile(`\s*[-–—]\s*`)
	rangeForm = regexp.MustCompile(`^(\d{1,2}):([0-5]\d)-(\d{1,2}):([0-5]\d)$`)
	zoneWord  = regexp.MustCompile(`[A-Za-z]+`)
)

// Parse reads ranges such as "Mon-Fri 08:00-12:00, 13:00-19:00, Sat 22:00-02:00 Europe/Berlin". A range without days
// has those of the one before it, or all. A zone holds for the ranges since the last zone, and for any that no zone
// follows. With no zone, they are in UTC.
func Parse(text string) (Schedule, error) {
	var s Schedule
	days, _ := parseDays("daily")
	// named means that days were given which no range has used yet.
	named, zone := false, time.UTC
	for _, token := range strings.FieldsFunc(dash.ReplaceAllString(text, "-"), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }) {
		if more, ok := parseDays(strings.ToLower(token)); ok {
			for i := range days {
				days[i] = more[i] || named && days[i]
			}
			named = true
			continue
		}
		var err error
		switch {
		case unicode.IsDigit(rune(token[0])):
			h := hours{days: days}
			h.from, h.to, err = parseRange(token)
			s, named = append(s, h), false
		case named || len(s) == 0 || s[len(s)-1].zone != nil:
			err = fmt.Errorf("%q is neither a day nor a range of hours", token)
		default:
			zone, err = parseZone(token)
			s.place(zone)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: give hours such as %s", err, example)
		}
	}
	if named {
		return nil, errors.New("its last days have no hours: give hours such as " + example)
	}
	s.place(zone)
	return s, nil
}

func (s Schedule) place(zone *time.Location) {
	for i := range s {
		if s[i].zone == nil {
			s[i].zone = zone
		}
	}
}

func parseDays(token string) (days [7]bool, ok bool) {
	switch token {
	case "daily":
		token = "sun-sat"
	case "weekdays":
		token = "mon-fri"
	case "weekends":
		token = "sat-sun"
	}
	from, to, isRange := strings.Cut(token, "-")
	if !isRange {
		to = from
	}
	first, last := weekday(from), weekday(to)
	if first < 0 || last < 0 {
		return days, false
	}
	for days[last] = true; first != last; first = (first + 1) % len(days) {
		days[first] = true
	}
	return days, true
}

func weekday(name string) int {
	return slices.IndexFunc([]string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"},
		func(full string) bool { return len(name) >= 3 && strings.HasPrefix(full, name) })
}

func parseRange(token string) (from, to time.Duration, err error) {
	form := rangeForm.FindStringSubmatch(token)
	if form == nil {
		return 0, 0, fmt.Errorf("%q is not a range of hours", token)
	}
	clock := func(hour, minute string) time.Duration {
		h, _ := strconv.Atoi(hour) // Digits.
		m, _ := strconv.Atoi(minute)
		return time.Duration(h)*time.Hour + time.Duration(m)*time.Minute
	}
	switch from, to = clock(form[1], form[2]), clock(form[3], form[4]); {
	case from >= day || to > day:
		return 0, 0, fmt.Errorf("%q has a time that no clock shows", token)
	case from == to:
		return 0, 0, fmt.Errorf("%q ends as it begins (a whole day is 00:00-24:00)", token)
	case to < from:
		to += day
	}
	return from, to, nil
}

func parseZone(token string) (*time.Location, error) {
	titled := zoneWord.ReplaceAllStringFunc(token, func(word string) string { return strings.ToUpper(word[:1]) + strings.ToLower(word[1:]) })
	for _, name := range []string{token, titled, strings.ToUpper(token)} {
		// Local would be the zone of whichever pod reads it.
		if zone, err := time.LoadLocation(name); err == nil && name != "Local" {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%q is not an IANA time zone", token)
}
