package watchdog_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/torpor/torpor/test/watchdog"
)

func awaitAnAnswerThatNeverComes(reports chan string) string { return <-reports }

func TestHangIsReportedWithWhatItWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := make(chan string, 3)
		dog := watchdog.New(time.Minute, func(report string) { reports <- report })
		dog.Watch("TestThatHasEnded")()
		defer dog.Watch(t.Name())()
		for _, working := range []string{t.Name(), t.Name() + "/subtest", t.Name()} {
			time.Sleep(59 * time.Second)
			dog.Progress(working)
		}
		last := time.Now()
		time.Sleep(30 * time.Second)
		dog.Progress(t.Name() + "Too")

		report := awaitAnAnswerThatNeverComes(reports)
		if time.Since(last) != time.Minute || !strings.HasPrefix(report, t.Name()+" has made no progress for 1m0s") || !strings.Contains(report, "awaitAnAnswerThatNeverComes") {
			t.Errorf("%s after the last progress, the report is:\n%s", time.Since(last), report)
		}
		if strings.Contains(report, "main.main") {
			t.Error("the report has other goroutines than the test's:\n", report)
		}
	})
}
