package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// mostRanges bounds the work of At.
const mostRanges = 50

const example = "Mon-Fri 08:00-19:00 Europe/Berlin"

var (
	dash     = regexp.MustCompile(`\s*[-–—−]\s*|\s+(?i:to|through|until)\s+`)
	plus     = regexp.MustCompile(`\s*\+\s*`)
	dots     = regexp.MustCompile(`\s*(\.\.+|…)\s*`)
	meridiem = regexp.MustCompile(`(?i)(\d)\s*([ap])\.?m\b\.?`)
)

// tokens splits a text into its days, ranges, dates and zones.
func tokens(text string) []string {
	text = meridiem.ReplaceAllString(dots.ReplaceAllString(plus.ReplaceAllString(dash.ReplaceAllString(text, "-"), "+"), ".."), "${1}${2}m")
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// Parse reads ranges such as "Mon-Fri 08:00-12:00, 13:00-19:00, Sat 22:00-02:00 Europe/Berlin". A range without days
// has those of the one before it, or all. A zone holds for the ranges since the last zone, and for any that no zone
// follows. With no zone, they are in UTC. The dates after "except" are left out of all ranges.
func Parse(text string) (Schedule, error) {
	var p parser
	p.days, _ = parseDays("daily")
	for _, token := range tokens(text) {
		if err := p.take(token); err != nil {
			return nil, fmt.Errorf("%w: give hours such as %s", err, example)
		}
		if len(p.all) > mostRanges {
			return nil, fmt.Errorf("give at most %d ranges of hours", mostRanges)
		}
	}
	switch {
	case p.named:
		return nil, errors.New("its last days have no hours: give hours such as " + example)
	case p.excepting && (len(p.except) == 0 || len(p.all) == 0):
		return nil, errors.New("except needs hours before it and dates after it: give hours such as " + example + " except " + datesExample)
	}
	p.all.place(cmp.Or(p.zone, time.UTC))
	return p.all.Except(p.except), nil
}

type parser struct {
	all  Schedule
	days [7]bool
	// named means that days were given which no range has used yet.
	named, excepting bool
	zone             *time.Location
	except           Dates
}

func (p *parser) take(token string) (err error) {
	word := strings.ToLower(token)
	switch more, areDays := parseDays(word); {
	case areDays && p.excepting && len(p.except) == 0:
		return fmt.Errorf("except takes dates, so leave %s out of the days before it", token)
	case areDays:
		for i := range p.days {
			p.days[i] = more[i] || p.named && p.days[i]
		}
		p.named = true
	case word == "except":
		p.excepting = true
	case isDate(token) && !p.excepting:
		return fmt.Errorf("%q is a date, and hours take those only after except", token)
	case isDate(token):
		var dates period
		dates, err = parsePeriod(token)
		p.except = append(p.except, dates)
	case unicode.IsDigit(rune(token[0])) || strings.HasPrefix(word, "noon-") || strings.HasPrefix(word, "midnight-"):
		h := hours{days: p.days}
		h.from, h.to, err = parseRange(token)
		p.all, p.named = append(p.all, h), false
	case p.named || len(p.all) == 0 || p.all[len(p.all)-1].zone != nil:
		return fmt.Errorf("%q is neither a day nor a range of hours", token)
	default:
		p.zone, err = parseZone(token)
		p.all.place(p.zone)
	}
	return err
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
	name = strings.TrimRight(name, ".:")
	return slices.IndexFunc([]string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"},
		func(full string) bool { return len(name) >= 2 && strings.HasPrefix(full, name) })
}
