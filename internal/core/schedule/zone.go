package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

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
	titled := zoneWord.ReplaceAllStringFunc(token, func(word string) string { return strings.ToUpper(word[:1]) + strings.ToLower(word[1:]) })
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
