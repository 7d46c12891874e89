package schedule

import (
	"strings"
	"testing"
	"time"
)

const layout = "2006-01-02 15:04"

func TestMomentsAreHeldByTheWallClockOfTheirZone(t *testing.T) {
	t.Parallel()
	// Times are in UTC. 2026-01-05 is a Monday. Berlin's clocks change on 03-29 and 10-25, at 01:00 UTC.
	for _, c := range []struct{ hours, now, until, next string }{
		{"Mon-Fri 08:00-19:00 Europe/Berlin", "2026-01-05 06:59", "", "2026-01-05 07:00"},
		{"Mon-Fri 08:00-19:00 Europe/Berlin", "2026-01-05 07:00", "2026-01-05 18:00", "2026-01-06 07:00"},
		{"Mon-Fri 08:00-19:00 Europe/Berlin", "2026-01-09 18:00", "", "2026-01-12 07:00"},
		{"Mon-Fri 08:00-19:00 Europe/Berlin", "2026-03-27 18:00", "", "2026-03-30 06:00"},
		{" monday – FRIDAY  8:00 - 19:00 europe/berlin, ", "2026-07-06 06:00", "2026-07-06 17:00", "2026-07-07 06:00"},
		{"Fri 22:00-02:00", "2026-01-10 01:59", "2026-01-10 02:00", "2026-01-16 22:00"},
		{"Fri 22:00-02:00", "2026-01-09 01:00", "", "2026-01-09 22:00"},
		{"Fri-Mon 00:00-24:00 UTC", "2026-01-05 23:59", "2026-01-06 00:00", "2026-01-09 00:00"},
		{"Mon,Wed 08:00-12:00, 13:00-17:00", "2026-01-07 12:30", "", "2026-01-07 13:00"},
		{"Mon 08:00-12:00, Tue 08:00-09:00 Asia/Tokyo", "2026-01-04 23:00", "2026-01-05 03:00", "2026-01-05 23:00"},
		{"Mon 08:00-09:00 Asia/Kolkata; Mon 08:00-09:00 America/New_York", "2026-01-05 03:00", "2026-01-05 03:30", "2026-01-05 13:00"},
		{"08:00-12:00, 10:00-14:00", "2026-01-05 11:00", "2026-01-05 14:00", "2026-01-06 08:00"},
		{"Sun 02:30-04:00 Europe/Berlin", "2026-03-29 00:59", "", "2026-03-29 01:00"},
		{"Sun 01:00-02:30 Europe/Berlin", "2026-03-29 00:59", "2026-03-29 01:00", "2026-04-04 23:00"},
		{"Sun 02:10-02:30 Europe/Berlin", "2026-03-29 00:59", "", "2026-04-05 00:10"},
		{"Sun 02:10-02:30 Europe/Berlin", "2026-10-25 00:10", "2026-10-25 01:30", "2026-11-01 01:10"},
		{"Sat 22:00-06:00 Europe/Berlin", "2026-10-24 20:00", "2026-10-25 05:00", "2026-10-31 21:00"},
		{"Sun 02:30-04:00 America/New_York", "2026-03-08 06:59", "", "2026-03-08 07:00"},
		{"", "2026-01-05 11:00", "", ""},
	} {
		s, err := Parse(c.hours)
		if err != nil {
			t.Errorf("%q: %v", c.hours, err)
		}
		now, _ := time.Parse(layout, c.now)
		until, _ := time.Parse(layout, c.until)
		next, _ := time.Parse(layout, c.next)
		if got := s.At(now); !got.Until.Equal(until) || !got.Next.Equal(next) {
			t.Errorf("%q at %s: until %s and next at %s, want %q and %q", c.hours, c.now, got.Until, got.Next, c.until, c.next)
		}
	}
}

func TestBadScheduleIsNamedWithAValidExample(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Mon-Fri 08:00-19:00 Europe/Berlinn": `"Europe/Berlinn" is not an IANA time zone`,
		"Mon-Fri 08:00-19:00 local":          "is not an IANA time zone",
		"Mon-Fry 08:00-19:00":                `"Mon-Fry" is neither a day`,
		"Mon-Fri 8-19":                       `"8-19" is not a range`,
		"Mon-Fri 08:00-25:00":                "no clock shows",
		"08:00-08:00":                        "ends as it begins",
		"Mon-Fri":                            "have no hours",
		"0 8 * * 1-5":                        "is not a range",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), example) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{example, "Fri 22:00-02:00; daily 00:00-24:00 Pacific/Apia", "Mon,", "-"} {
		f.Add(seed, int64(1.8e9))
	}
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		s, _ := Parse(text)
		now := time.Unix(seconds%4e9, 0)
		if p := s.At(now); !p.Until.IsZero() && !p.Until.After(now) || !p.Next.IsZero() && !p.Next.After(now) || p.Ended.After(now) {
			t.Errorf("%q at %s: %+v", text, now, p)
		}
	})
}
