package settings

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/schedule"
)

// The parsers here take a value as people type it. Their errors give the way out, with an example.

var (
	durationPart = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]+)[\s,]*`)
	bytesForm    = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,9})?)\s*(?:([kmg])(i?))?b?$`)
	zeroForm     = regexp.MustCompile(`^(0\s*[smhd]|none)?$`)
	zeroEnd      = regexp.MustCompile(`([hm])(0m)?0s$`)
	metricForm   = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_.:-]*)\s*<=\s*(\d+)\s*/\s*(.+)$`)
)

// tidy takes off what a shell, a template or an editor has left around a value.
func tidy(value string) string {
	value = trim(value)
	if inner, quoted := unquote(value); quoted && !strings.Contains(inner, string([]rune(value)[0])) {
		return tidy(inner)
	}
	return value
}

func trim(value string) string { return strings.Trim(value, " \t\r\n,\u00a0\ufeff") }

func unquote(value string) (inner string, quoted bool) {
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}, {"„", "“"}} {
		if rest, opens := strings.CutPrefix(value, pair[0]); opens && strings.HasSuffix(rest, pair[1]) {
			return strings.TrimSuffix(rest, pair[1]), true
		}
	}
	return value, false
}

// parseQuery takes quotes off even a query that has more of them inside, since none that gives a number begins with one.
func parseQuery(value string) (string, error) {
	query, _ := unquote(trim(value))
	return trim(query), nil
}

// tidied has a parser of another package take a value as those here do.
func tidied[T schedule.Schedule | schedule.Dates](parse func(string) (T, error)) func(string) (T, error) {
	return func(value string) (T, error) { return parse(tidy(value)) }
}

func word(value string) string { return strings.ToLower(tidy(value)) }

func parseList(value string) []string {
	var items []string
	for _, item := range strings.FieldsFunc(tidy(value), func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = tidy(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseBool(value string) (bool, error) {
	switch word(value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("give true or false")
}

func parseEarlyProbe(value string) (EarlyProbe, error) {
	switch on, err := parseBool(value); {
	case word(value) == "eager":
		return ProbeEagerly, nil
	case err != nil:
		return ProbeNever, errors.New("give true, false or eager")
	case on:
		return ProbeExactly, nil
	}
	return ProbeNever, nil
}

func parseCores(value string) (float64, error) {
	// A capital M would be a million cores, so it can only mean m.
	cores, err := model.ParseQuantity(strings.ReplaceAll(word(value), " ", ""))
	if err != nil || cores.Sign() <= 0 {
		return 0, errors.New("give CPU above zero as in a pod's requests, such as 200m or 1.5")
	}
	return cores.AsApproximateFloat64(), nil
}

func unit(name string) time.Duration {
	switch name {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	case "w", "week", "weeks":
		return 7 * 24 * time.Hour
	}
	return 0
}

// ParseDuration reads a positive duration such as "90s", "15 min", "1h30m" or "1d".
func ParseDuration(value string) (time.Duration, error) {
	rest := word(value)
	if strings.Trim(rest, "0123456789.") == "" {
		return 0, errors.New("give a unit, such as 15m or 2h")
	}
	var total float64
	for rest != "" {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil || unit(part[2]) == 0 {
			return 0, errors.New("give a duration, such as 15m or 2h")
		}
		count, _ := strconv.ParseFloat(part[1], 64) // Too many digits give +Inf, which is refused below.
		total += count * float64(unit(part[2]))
		rest = rest[len(part[0]):]
	}
	if total < float64(time.Millisecond) || total > float64(3650*24*time.Hour) {
		return 0, errors.New("give a duration above zero and under ten years, such as 15m or 2h")
	}
	return time.Duration(math.Round(total)), nil
}

func parseIdleAfter(value string) (time.Duration, error) {
	if word(value) == "never" {
		return Never, nil
	}
	return ParseDuration(value)
}

// ParseOptionalDuration reads an empty value, a no and a duration of zero as 0, which overrules a Namespace's default.
func ParseOptionalDuration(value string) (time.Duration, error) {
	if on, err := parseBool(value); err == nil && !on || zeroForm.MatchString(word(value)) {
		return 0, nil
	}
	return ParseDuration(value)
}

func parseKeepWarm(value string) (time.Duration, error) {
	if word(value) == "forever" || word(value) == "always" {
		return Forever, nil
	}
	span, err := ParseOptionalDuration(value)
	if err != nil {
		return 0, fmt.Errorf("%w, or forever, or 0 for none", err)
	}
	return span, nil
}

func parseTurn(value string) (time.Duration, error) {
	turn, err := ParseOptionalDuration(value)
	if turn > 0 && turn < time.Second {
		return 0, errors.New("give a second or more, such as 2m, so that each turn serves its callers")
	}
	return turn, err
}

func parsePriority(value string) (int32, error) {
	priority, err := strconv.ParseInt(tidy(value), 10, 32)
	if err != nil {
		return 0, errors.New("give a whole number, such as -1 to give way before the others or 1 to give way after them")
	}
	return int32(priority), nil
}

func parseCount(value string) (int32, error) {
	count, err := strconv.ParseInt(tidy(value), 10, 32)
	if err != nil || count < 1 {
		return 0, errors.New("give a whole number above zero, such as 2")
	}
	return int32(count), nil
}

func parseOrder(value string) (int32, error) {
	order, err := strconv.ParseInt(tidy(value), 10, 32)
	if err != nil {
		return 0, errors.New("give a whole number, such as -1 to start before the others or 1 to start after them")
	}
	return int32(order), nil
}

func parseGroup(value string) (string, error) {
	if len(validation.IsValidLabelValue(tidy(value))) > 0 {
		return "", errors.New("give one name of up to 63 letters, digits, dots and dashes, such as preview")
	}
	return tidy(value), nil
}

func parseBytes(value string) (int64, error) {
	form := bytesForm.FindStringSubmatch(word(value))
	if form == nil {
		return 0, errors.New("give a number of bytes, such as 512 or 4Ki")
	}
	suffix := strings.ToUpper(form[2]) + form[3]
	if suffix == "K" {
		suffix = "k"
	}
	quantity := resource.MustParse(form[1] + suffix)
	return quantity.Value(), nil
}

func parseTime(value string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(tidy(value), " ", "T", 1)))
	// A record could not hold the others.
	if _, offset := at.Zone(); err != nil || at.Year() < 1 || at.Year() > 9998 || max(offset, -offset) >= 24*60*60 {
		return time.Time{}, errors.New("give a time with its zone, such as 2030-01-31T18:00:00Z")
	}
	return at, nil
}

func parseChoice[T ~string](choices ...T) func(string) (T, error) {
	return func(value string) (T, error) {
		names := make([]string, len(choices))
		for i, choice := range choices {
			if word(value) == string(choice) {
				return choice, nil
			}
			names[i] = string(choice)
		}
		return "", errors.New("give one of " + strings.Join(names, ", "))
	}
}

func parseEach[T risk.Name | string | Metric](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(value string) ([]T, error) {
		var all []T
		for _, item := range parseList(value) {
			parsed, err := parse(item)
			if err != nil {
				return nil, err
			}
			all = append(all, parsed)
		}
		return all, nil
	}
}

func parseMetric(value string) (Metric, error) {
	if form := metricForm.FindStringSubmatch(value); form != nil {
		threshold, badThreshold := strconv.Atoi(form[2])
		window, badWindow := ParseDuration(form[3])
		if badThreshold == nil && badWindow == nil {
			return Metric{Name: form[1], Threshold: threshold, Window: window}, nil
		}
	}
	return Metric{}, errors.New("give NAME<=THRESHOLD/WINDOW with a whole number of thousandths, such as requests<=0/10m")
}

func parsePath(value string) (string, error) {
	if !strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "*") || strings.ContainsAny(value, " \t?") {
		return "", errors.New("give paths without a query, such as /healthz, /status/*")
	}
	return value, nil
}

// FormatDuration writes a duration to the second, without its zero parts.
func FormatDuration(d time.Duration) string {
	return strings.Replace(shortDuration(d.Round(time.Second)), "h0m", "h", 1)
}

// shortDuration leaves out the zero parts at the end only.
func shortDuration(d time.Duration) string { return zeroEnd.ReplaceAllString(d.String(), "$1") }
