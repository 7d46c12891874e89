package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func run(t *testing.T, text string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.txt")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	cmd := newCommand()
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SetArgs(append([]string{path, "--least-used=1"}, flags...))
	_ = cmd.Execute() // It has printed its error.
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestReplayCountsColdStarts(t *testing.T) {
	t.Parallel()
	// The second half begins with slot 20. There a and b meet, so two places are needed. c then takes the place of b, which has
	// been idle for longer, and a is still warm. b comes back cold. d is too busy to count.
	const trace = "10 40\na 5 20 21 30\nb 20 35\nc 25\nd 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19\n"
	const want = "3 of 4 clients, with 6 requests in the second half, in 2 places IDLE-AFTER KEEP-WARM COLD STARTS RATIO AVOIDED WAITED FOR ROOM LONGEST HOLD " +
		"20m 0 5 1.00 0 0 1m 20m forever 3 0.60 2 0 1m"
	for _, text := range []string{trace, "\ufeff\r\n" + strings.NewReplacer("\n", " \r\n\r\n", "5 20 21", "21\t5 20 20").Replace(trace)} {
		if got := run(t, text, "--start=1m"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	// In one place, b waits until a has been idle for 20 minutes.
	if got := run(t, "10 40\na 20\nb 21\n", "--places=1"); !strings.HasSuffix(got, "20m forever 2 1.00 0 1 10m") {
		t.Error("in one place: ", got)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"", "", "it has no client"},
		{"a 1 2\n", "", "line 1: give a slot's minutes"},
		{"10 40\na 1,2\n", "", `line 2: "1,2" is no slot`},
		{"10 40\na 40\n", "", "from 0 to 39"},
		{"10 40\na 1\n\na 2\n", "", `line 4: client "a" is on line 2 too`},
		{"10 2\na 1\n", "", "no client has 1 used slots and is idle in over half"},
		{"10 40\na 1\n", "--start=30s", "in whole minutes"},
		{"10 40\na 1\n", "--sizes=4 --per-node=2", "size 4 fits no node"},
	} {
		if got := run(t, c[0], strings.Fields(c[1])...); !strings.Contains(got, c[2]) {
			t.Errorf("%q with %q gives %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
