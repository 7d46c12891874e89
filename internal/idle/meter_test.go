package idle

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/object"
)

func TestOnlyTwoFreshReadingsShowThatAPodIsQuiet(t *testing.T) {
	t.Parallel()
	second := func(n int64) time.Time { return time.Unix(1e9+n, 0) }
	pods := []*object.Pod{{ObjectMeta: metav1.ObjectMeta{UID: "pod"}, Node: "node", IPs: []string{"10.0.0.1"}}}
	for name, c := range map[string]struct {
		readings                 []reading
		now                      int64
		counted, busy, explained bool
	}{
		"one reading":       {readings: []reading{{second(0), 0}}, now: 10},
		"the same twice":    {readings: []reading{{second(0), 0}, {second(0), 0}}, now: 10},
		"at the limit":      {readings: []reading{{second(0), 0}, {second(10), 10240}}, now: 10, counted: true},
		"above it":          {readings: []reading{{second(0), 0}, {second(10), 10241}}, now: 10, counted: true, busy: true},
		"a counter reset":   {readings: []reading{{second(0), 9999}, {second(10), 5}}, now: 10},
		"readings that end": {readings: []reading{{second(0), 0}, {second(10), 0}}, now: 200, explained: true},
	} {
		var m meter
		m.follow(pods, second(0))
		for _, r := range c.readings {
			m.note("pod", r, r.at)
		}
		if got := m.evidence(pods, 1024, second(c.now)); got.Counted != c.counted || got.Busy != c.busy || (got.Uncounted != "") != c.explained {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
