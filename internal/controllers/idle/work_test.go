package idle

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/settings"
)

// A stretch is some rounds in which a pod does the same.
type stretch struct {
	rounds           int
	cores, processes float64
	// execs and forwards are open on its node.
	execs, forwards float64
}

// play reads the pod named pod for each round of the stretches, starting from work.
func (r *rig) play(work workReading, stretches []stretch) {
	for _, did := range stretches {
		for range did.rounds {
			work.at, work.cpu, work.processes = r.now, work.cpu+uint64(did.cores*float64(readEvery)), did.processes
			open := [sessionKinds]float64{exec: did.execs, forward: did.forwards}
			r.round(map[types.UID]reading{"pod": {at: r.now, work: work}}, sessions{open: open, opened: open})
		}
	}
}

func TestWorkKeepsAnAppUpAndAnIdleRuntimeDoesNot(t *testing.T) {
	t.Parallel()
	rest := stretch{rounds: 6, cores: 0.01, processes: 2}
	then := func(next ...stretch) []stretch { return append([]stretch{rest}, next...) }
	worker := func(s *Subject) { s.GroupPods, s.Seen.Routes = s.Pods, nil }
	for name, c := range map[string]struct {
		did    []stretch
		change func(*Subject)
		// startsLate means that the pod is younger than the first round's sessions.
		startsLate bool
		want       string
	}{
		"an idle runtime":                     {did: []stretch{{9, 0.08, 4, 0, 0}}},
		"a garbage collection":                {did: then(stretch{1, 0.5, 2, 0, 0}), want: "cpu in doubt"},
		"one that is over":                    {did: then(stretch{1, 0.5, 2, 0, 0}, stretch{1, 0.01, 2, 0, 0})},
		"a job from the start":                {did: []stretch{{9, 0.9, 1, 0, 0}}, change: worker, want: "cpu"},
		"a job that goes on for hours":        {did: []stretch{{900, 0.9, 1, 0, 0}}, change: worker, want: "cpu"},
		"a light job":                         {did: then(stretch{7, 0.08, 2, 0, 0}), change: worker, want: "cpu"},
		"a job in a child process":            {did: then(stretch{7, 0.01, 3, 0, 0}), change: worker, want: "processes"},
		"a job at its pod's limit":            {did: []stretch{{9, 0.1, 1, 0, 0}}, change: func(s *Subject) { s.Pods[0].Background.CPULimit = 0.1 }, want: "cpu"},
		"a child that stays for good":         {did: then(stretch{200, 0.01, 3, 0, 0})},
		"a costly exec probe":                 {did: []stretch{{9, 0.25, 1, 0, 0}}, change: func(s *Subject) { s.Pods[0].Background.CommandsPerSecond = 0.1 }},
		"a busy loop under its owner's limit": {did: then(stretch{7, 1, 2, 0, 0}), change: func(s *Subject) { s.Settings.BusyCPU = 1.5 }},
		"a database that its group uses":      {did: then(stretch{7, 0.08, 9, 0, 0}), change: func(s *Subject) { s.GroupPods = s.Pods }},
		"children of one that says it is idle": {
			did: then(stretch{7, 0.01, 3, 0, 0}), change: func(s *Subject) { s.Settings.BusyProbe = settings.BusyProbe{Path: "/"} },
		},
		"an exec":                             {did: then(stretch{4, 0.01, 3, 1, 0}), change: func(s *Subject) { s.GroupPods = s.Pods }, want: "session"},
		"an exec that has just been opened":   {did: then(stretch{1, 0.01, 2, 1, 0}), want: "session in doubt"},
		"an exec into another pod":            {did: then(stretch{4, 0.01, 2, 1, 0})},
		"an exec since before it was read":    {did: []stretch{{9, 0.01, 3, 1, 0}}, want: "session"},
		"which a lone process rules out":      {did: []stretch{{9, 0.01, 1, 1, 0}}},
		"a port-forward since before then":    {did: []stretch{{900, 0.01, 1, 0, 1}}, want: "session"},
		"one that is older than the pod":      {did: []stretch{{9, 0.01, 1, 0, 1}}, startsLate: true},
		"one that has ended":                  {did: []stretch{{9, 0.01, 1, 0, 1}, {1, 0.01, 1, 0, 0}}},
		"one of which no pod shows a trace":   {did: then(stretch{300, 0.01, 2, 0, 1}), want: "session in doubt"},
		"and has shown none for over an hour": {did: then(stretch{370, 0.01, 2, 0, 1})},
	} {
		r := newRig(t, probed("pod", nil, nil))
		s, work := subject(r.pods[0]), workReading{containers: 1, settled: true}
		if c.change != nil {
			c.change(&s)
		}
		if c.startsLate {
			work.started = r.now.Add(readEvery + time.Second)
		}
		r.play(work, c.did)
		code, use := r.against(s)
		if got := string(code); got+map[bool]string{true: " in doubt"}[got != "" && !use] != c.want {
			t.Errorf("%s: kept up by %q, as use: %t; want %q", name, got, use, c.want)
		}
	}
}

func TestEachKindOfSessionThatHoldsAPodIsNamed(t *testing.T) {
	t.Parallel()
	const both = "a kubectl exec and a kubectl port-forward or attach are open on node node, and may lead to pod pod"
	const anExec = "a kubectl exec is open on node node, and may lead to pod pod"
	const aForward = "a kubectl port-forward or attach is open on node node, and may lead to pod pod"
	for name, c := range map[string]struct {
		did        []stretch
		use, doubt string
	}{
		"both, since before it was read": {did: []stretch{{1, 0.01, 3, 1, 1}}, use: both},
		"after the exec has ended":       {did: []stretch{{4, 0.01, 3, 1, 1}, {1, 0.01, 3, 0, 1}}, use: aForward},
		"after the other has ended":      {did: []stretch{{4, 0.01, 3, 1, 1}, {1, 0.01, 3, 1, 0}}, use: anExec},
		"both, just opened":              {did: []stretch{{6, 0.01, 3, 0, 0}, {1, 0.01, 3, 1, 1}}, doubt: both},
		"one of them just opened":        {did: []stretch{{6, 0.01, 3, 0, 1}, {1, 0.01, 3, 1, 1}}, use: both, doubt: both},
		"a count from the pod's start":   {did: []stretch{{1, 0.01, 1, 1, 1}}, use: both, doubt: both},
	} {
		r := newRig(t, probed("pod", nil, nil))
		r.play(workReading{containers: 1, settled: true}, c.did)
		if e := r.counters.Evidence(subject(r.pods[0]), r.now); e.KeepAwake.Message != c.use || e.Doubt.Message != c.doubt {
			t.Errorf("%s: in use by %q, in doubt by %q; want %q and %q", name, e.KeepAwake.Message, e.Doubt.Message, c.use, c.doubt)
		}
	}
}

func TestSessionsAreReadFromAKubeletsMetrics(t *testing.T) {
	t.Parallel()
	const page = `# TYPE kubelet_http_inflight_requests gauge
kubelet_http_inflight_requests{long_running="false",method="GET",path="metrics",server_type="readwrite"} 1
kubelet_http_inflight_requests{long_running="false",method="POST",path="portForward",server_type="readwrite"} 2
kubelet_http_inflight_requests{long_running="true",method="GET",path="attach",server_type="readwrite"} 1
kubelet_http_inflight_requests{long_running="true",method="POST",path="exec",server_type="readwrite"} 1
kubelet_http_requests_duration_seconds_count{long_running="true",method="POST",path="exec",server_type="readwrite"} 6
kubelet_http_requests_total{long_running="true",method="POST",path="exec",server_type="readwrite"} 7
`
	got, err := readSessions(&http.Response{Header: http.Header{"Date": {second(0).UTC().Format(http.TimeFormat)}}, Body: io.NopCloser(strings.NewReader(page))})
	if want := (sessions{second(0).UTC(), [sessionKinds]float64{exec: 1, forward: 3}, [sessionKinds]float64{exec: 7}}); err != nil || *got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func TestKubeletThatCountsNoProcessesClearsNoPodOfASession(t *testing.T) {
	t.Parallel()
	for name, did := range map[string][]stretch{
		"it never has":   {{6, 0.01, 0, 0, 0}, {6, 0.01, 0, 1, 0}},
		"it has stopped": {{6, 0.01, 3, 0, 0}, {6, 0.01, 0, 1, 0}},
	} {
		r := newRig(t, probed("pod", nil, nil))
		r.play(workReading{containers: 1, settled: true}, did)
		if code, use := r.against(subject(r.pods[0])); code != keepawake.Session || !use {
			t.Errorf("%s: got %q, and use is %t", name, code, use)
		}
	}
}
