package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/test/fuzzing"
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
		{"Mon-Fri 08:00-18:00 except 2026-01-05", "2026-01-05 11:00", "", "2026-01-06 08:00"},
		{"Mon-Fri 08:00-18:00 except 2026-01-06, 2026-01-07..2026-03-01", "2026-01-05 11:00", "2026-01-05 18:00", "2026-03-02 08:00"},
		{"Fri 22:00-02:00 except 2026-01-10", "2026-01-10 01:00", "2026-01-10 02:00", "2026-01-16 22:00"},
		{"daily 08:00-09:00 except 2026-01-06 Asia/Tokyo", "2026-01-05 11:00", "", "2026-01-06 23:00"},
		{"08:00-09:00 UTC+5:30", "2026-01-05 01:00", "", "2026-01-05 02:30"},
		{"08:00-09:00 GMT-03:30", "2026-01-05 01:00", "", "2026-01-05 11:30"},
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

func TestHoursAsPeopleTypeThemEqualTheCleanOnes(t *testing.T) {
	t.Parallel()
	for clean, typed := range map[string][]string{
		"Mon-Fri 08:00-18:00":   {"Mo-Fr 8-18", "mo.-fr. 8.00-18.00", "Mon-Fri: 0800-1800", "Monday to Friday 8 to 18", "weekdays 8h-18h", "Mon-Fri 8 AM – 6 p.m."},
		"09:00-17:00":           {"9am-5pm", "9-5pm", "9am-5", "9:00am-17:00"},
		"13:00-17:30":           {"1-5:30pm", "1pm-5:30"},
		"12:00-24:00":           {"noon-midnight", "12pm-12am", "12-24"},
		"22:00-02:00":           {"22-2", "10pm-2am", "10pm-2", "10-2am"},
		"09:00-05:00":           {"9:00-05:00", "9am-5am"},
		"08:00-18:00 Etc/GMT-1": {"8-18 UTC+1", "8-18 utc + 01:00", "8-18 GMT+0100"},
		"08:00-18:00 Etc/GMT+8": {"8-18 UTC-8", "8-18 UTC−08"},
		"08:00-18:00 except 2026-01-06..2026-01-08": {"8-18 EXCEPT 2026-1-6 .. 2026-1-8", "8-18, except 2026-01-06 - 2026-01-08", "8-18 except 2026-01-06,2026-01-07 to 2026-01-08"},
	} {
		want, err := Parse(clean)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range typed {
			got, err := Parse(text)
			for now := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC); now.Day() < 12; now = now.Add(time.Hour) {
				if a, b := got.At(now), want.At(now); err != nil || !a.Until.Equal(b.Until) || !a.Next.Equal(b.Next) {
					t.Errorf("%q at %s: got %+v and %v, want %+v", text, now, a, err, b)
					break
				}
			}
		}
	}
}

func TestHoursHaveEndedThroughoutALongHoliday(t *testing.T) {
	t.Parallel()
	s, _ := Parse("Mon-Fri 08:00-18:00 except 2026-01-06..2026-03-01")
	if got := s.At(time.Date(2026, 2, 20, 12, 0, 0, 0, time.UTC)).Ended; got.Format(layout) != "2026-01-05 18:00" {
		t.Error("they have last ended at ", got)
	}
}

func TestBadScheduleIsNamedWithAValidExample(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Mon-Fri 08:00-19:00 Europe/Berlinn": `"Europe/Berlinn" is not an IANA time zone`,
		"Mon-Fri 08:00-19:00 local":          "is not an IANA time zone",
		"Mon-Fry 08:00-19:00":                `"Mon-Fry" is neither a day`,
		"Mon-Fri 8":                          `"8" is not a range`,
		"Mon-Fri 9am-17pm":                   "is not a range",
		"Mon-Fri 9:00-5:00":                  "can end in the afternoon or the next morning (write 09:00-17:00 or 09:00-05:00)",
		"12-1":                               "write 12:00-13:00 or 12:00-01:00",
		"9-17 PST":                           `"PST" is an abbreviation`,
		"9-17 cest":                          "is an abbreviation",
		"9-17 UTC+15":                        "is not an IANA time zone",
		"9-17 except":                        "except needs hours before it and dates after it",
		"except 2031-01-01":                  "except needs hours before it",
		"9-17 except Sat 9-10":               "except takes dates",
		"9-17 2031-01-01":                    "only after except",
		"9-17 except 01/02/2031":             "with the day or the month first",
		"9-17 except 2031-02-30":             "no calendar shows",
		"9-17 except 2031-02-03..2031-02-01": "ends before it begins",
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
	for _, seed := range []string{example, "Fri 22:00-02:00; daily 00:00-24:00 Pacific/Apia", "Mon,", "-", "9am-5pm UTC+1 except " + datesExample} {
		f.Add(seed, int64(1.8e9))
	}
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		fuzzing.Cap(t, len(text))
		s, _ := Parse(text)
		now := time.Unix(seconds%4e9, 0)
		if p := s.At(now); !p.Until.IsZero() && !p.Until.After(now) || !p.Next.IsZero() && !p.Next.After(now) || p.Ended.After(now) {
			t.Errorf("%q at %s: %+v", text, now, p)
		}
	})
}
