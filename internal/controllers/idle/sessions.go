package idle

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// This file follows kubectl exec, attach and port-forward. They come through the kubelet, and no network counter shows
// them. The kubelet says how many are open on its node, but not for which pods.

const (
	openMetric   = "kubelet_http_inflight_requests"
	openedMetric = "kubelet_http_requests_total"
)

// A sessionKind is told from the other by its trace in a pod.
type sessionKind int

const (
	// An exec adds a process.
	exec sessionKind = iota
	// A forward is a port-forward or an attach, which only makes the pod's own processes work.
	forward
	sessionKinds
)

// sessions are those of one node.
type sessions struct {
	// at is by the node's clock, to the second.
	at           time.Time
	open, opened [sessionKinds]float64
}

func readSessions(response *http.Response) (*sessions, error) {
	// The rest of the page is thousands of lines, which are not worth parsing.
	var wanted bytes.Buffer
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if name, _, _ := bytes.Cut(lines.Bytes(), []byte("{")); string(name) == openMetric || string(name) == openedMetric {
			wanted.WriteString(lines.Text() + "\n")
		}
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, unreadable := parser.TextToMetricFamilies(&wanted)
	at, undated := http.ParseTime(response.Header.Get("Date"))
	s := &sessions{at: at}
	kinds := map[string]sessionKind{"exec": exec, "attach": forward, "portForward": forward}
	for name, counts := range map[string]*[sessionKinds]float64{openMetric: &s.open, openedMetric: &s.opened} {
		for _, metric := range families[name].GetMetric() {
			for _, label := range metric.GetLabel() {
				if kind, known := kinds[label.GetValue()]; known && label.GetName() == "path" {
					counts[kind] += metric.GetUntyped().GetValue()
				}
			}
		}
	}
	return s, errors.Join(lines.Err(), unreadable, undated)
}

// A sessionLog knows which of a node's pods an open session may lead to.
type sessionLog struct {
	last sessions
	// openedBy is when the newest session of each kind had been opened at the latest, by the node's clock.
	openedBy [sessionKinds]time.Time
	// heard is when last came, by the judge's clock.
	heard time.Time
}

func (l *sessionLog) note(next sessions, now time.Time) {
	for kind := range sessionKinds {
		if l.heard.IsZero() || next.opened[kind] != l.last.opened[kind] || next.open[kind] > l.last.open[kind] {
			l.openedBy[kind] = next.at
		}
	}
	l.last, l.heard = next, now
}

// mayLeadTo says for each kind whether an open session is younger than a pod that started at a time by the node's clock.
func (l *sessionLog) mayLeadTo(started time.Time) (suspect [sessionKinds]bool) {
	for kind := range sessionKinds {
		suspect[kind] = l.last.open[kind] > 0 && !started.After(l.openedBy[kind])
	}
	return suspect
}
