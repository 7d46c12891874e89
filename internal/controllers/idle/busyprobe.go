package idle

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/settings"
)

const (
	askEvery   = 15 * time.Second
	askTimeout = 5 * time.Second
	// longestAnswer is more than any answer that means idle.
	longestAnswer = 256
)

// busyProbes are the Source that asks each pod of an app its torpor/busy-probe.
type busyProbes struct{ apps map[types.UID]*asking }

// An asking is how the questions to one app stand. One that is under way ends by itself, and holds up no round.
type asking struct {
	began   time.Time
	answers chan keepawake.Reason
	last    lifecycle.Evidence
}

func (b *busyProbes) Gather(ctx context.Context, cluster *observe.Cluster, apps []*app.App, now time.Time) {
	kept := map[types.UID]*asking{}
	for _, a := range apps {
		if !a.Settings.BusyProbe.Exists() {
			continue
		}
		s := cmp.Or(b.apps[a.Workload.UID], &asking{last: lifecycle.Evidence{Pending: true}})
		kept[a.Workload.UID] = s
		select {
		case reason := <-s.answers:
			s.answers, s.last = nil, lifecycle.Evidence{KeepAwake: reason}
		default:
		}
		if s.answers == nil && now.Sub(s.began) >= askEvery {
			answers, pods := make(chan keepawake.Reason, 1), cluster.Pods(a.Workload)
			s.began, s.answers = now, answers
			go func() { answers <- AskBusyProbe(ctx, a.Settings.BusyProbe, pods) }()
		}
	}
	b.apps = kept
}

func (b *busyProbes) Evidence(subject Subject, _ time.Time) lifecycle.Evidence {
	return cmp.Or(b.apps[subject.Workload.UID], &asking{}).last
}

// AskBusyProbe asks all of an app's pods at once, and returns why one of them keeps it up. A pod that cannot be running
// anything is not asked.
func AskBusyProbe(ctx context.Context, probe settings.BusyProbe, pods []*model.Pod) keepawake.Reason {
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *model.Pod) bool { return !metered(pod) || pod.Finding.Final })
	objections := make([]string, len(pods))
	var all sync.WaitGroup
	for i, pod := range pods {
		all.Go(func() {
			objection := ask(ctx, probe, pod)
			if objection != "" {
				objections[i] = "pod " + pod.Name + " " + objection
			}
		})
	}
	all.Wait()
	return keepawake.BusyProbe.Because(cmp.Or(objections...))
}

// ask returns "" only for an answer that means idle. It follows no redirect, and never quotes what the pod has said.
func ask(ctx context.Context, probe settings.BusyProbe, pod *model.Pod) string {
	const key = settings.BusyProbeKey
	port := model.PortNumber(probe.Port, pod.Ports)
	if port == 0 {
		return "has no port named " + probe.Port.String() + " for its " + key
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		"http://"+net.JoinHostPort(pod.IPs[0], strconv.Itoa(int(port)))+probe.Path, nil)
	if err != nil {
		return "cannot be asked its " + key + ": correct the path"
	}
	request.Header.Set("User-Agent", "kube-probe/torpor")
	response, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		return "does not answer its " + key + ": check the port, and that the autoscaler may reach it"
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	word := strings.ToLower(strings.Trim(string(body), " \t\r\n\"\ufeff"))
	jobs, notNumber := strconv.ParseFloat(word, 64)
	switch status := response.StatusCode; {
	case status == http.StatusConflict || status == http.StatusLocked || status == http.StatusServiceUnavailable:
	case status/100 != 2:
		return "answers its " + key + " with status " + strconv.Itoa(status) + ": make it answer 200 with busy or idle"
	case err == nil && (slices.Contains([]string{"", "idle", "false", "no"}, word) || notNumber == nil && jobs == 0):
		return ""
	case !slices.Contains([]string{"busy", "true", "yes"}, word) && notNumber != nil:
		return "answers its " + key + " with neither busy nor idle"
	}
	return "says by its " + key + " that it is at work"
}
