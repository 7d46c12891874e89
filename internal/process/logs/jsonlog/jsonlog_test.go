package jsonlog

import (
	"regexp"
	"strings"
	"testing"
)

// It holds for nuclio/zap and for its stand-in.
func TestLogHasOneObjectALineFromItsLevelUp(t *testing.T) {
	t.Setenv("TORPOR_LOG_LEVEL", "info")
	var out strings.Builder
	log, err := New("dlx", &out)
	if err != nil {
		t.Fatal(err)
	}
	log.DebugWith("Rerouted")
	log.InfoWith("Serving", "maxHeld", 5)
	log.WarnWith("Cannot wake", "error", "two\nlines")
	got := regexp.MustCompile(`"time":"\d{4}-\d\d-\d\dT[^"]+",`).ReplaceAllString(out.String(), "")
	want := []string{
		`"level":"info"`, `"name":"dlx"`, `"message":"Serving"`, `"maxHeld":5}` + "\n{",
		`"level":"warn"`, `"message":"Cannot wake"`, `"error":"two\nlines"}` + "\n",
	}
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
	if strings.Count(got, "\n") != 2 || strings.Count(out.String(), `"time":`) != 2 || strings.Contains(got, `"time":`) {
		t.Errorf("want two lines, each with its time:\n%s", &out)
	}
}
