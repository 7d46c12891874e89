package idle

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
)

// This file replays what a real kubelet has reported. The node was emulated, so its pods used several times the CPU.

// A recordedRound is the kubelet's answer at one time.
type recordedRound struct {
	readings map[types.UID]reading
	sessions sessions
}

func recording(t *testing.T) (rounds []recordedRound) {
	t.Helper()
	text, err := os.ReadFile("testdata/kubelet.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var pod types.UID
		var round int
		var at, cpuAt int64
		var open sessions
		r := reading{work: workReading{containers: 1, settled: true}}
		if _, err := fmt.Sscan(line, &pod, &round, &at, &r.received, &r.sent, &cpuAt, &r.work.cpu, &r.work.processes, &open.open[exec], &open.open[forward]); err != nil {
			t.Fatal(err)
		}
		r.at, r.work.at, r.work.cpu, open.opened = second(at), second(cpuAt), r.work.cpu*uint64(time.Microsecond), open.open
		if round == len(rounds) {
			rounds = append(rounds, recordedRound{map[types.UID]reading{}, open})
		}
		rounds[round].readings[pod] = r
	}
	return rounds
}

func TestRecordedUseKeepsItsAppUpAndRecordedIdlenessDoesNot(t *testing.T) {
	t.Parallel()
	web, slow, secure := httpProbe("/healthz", 5), httpProbe("/", 10), httpProbe("/", 5)
	secure.HTTPGet.Scheme = corev1.URISchemeHTTPS
	tcp := tcpProbe(5)
	rpc := &corev1.Probe{PeriodSeconds: 5, ProbeHandler: corev1.ProbeHandler{GRPC: &corev1.GRPCAction{}}}
	// The exec and the two port-forwards were opened in this round. Their traces take a few more to show.
	const opened, shown, settled = 16, 22, 7
	cases := []struct {
		pod  *model.Pod
		did  string
		want keepawake.Code
	}{
		{probed("httpd-idle", web, nil), "nothing", ""},
		{probed("go-idle", httpProbe("/", 1), nil), "nothing", ""},
		{probed("go-tls", secure, nil), "nothing", ""},
		{probed("go-grpc", rpc, nil), "nothing", ""},
		{probed("redis-idle", tcp, nil), "nothing", ""},
		{probed("postgres-idle", tcp, nil), "nothing", ""},
		{probed("go-scraped", slow, slow), "answered Prometheus every 15 s", ""},
		{probed("httpd-scraped", web, nil), "gave curl 60 kB every 15 s, each time over a new connection", ""},
		{probed("httpd-stream", web, nil), "sent one event a second", keepawake.Traffic},
		{probed("postgres-psql", tcp, nil), "answered psql every 2 s", keepawake.Traffic},
		{probed("httpd-exec", web, nil), "printed a line a second to kubectl exec", keepawake.Session},
		{probed("httpd-forward", web, nil), "answered a request a second through a port-forward", keepawake.Session},
		{probed("go-forward", slow, nil), "answered a request a second through a port-forward", keepawake.Session},
	}
	r := newRig(t)
	for _, c := range cases {
		r.pods = append(r.pods, c.pod)
	}
	// Each app has a letter for each round: it may sleep (.), is in doubt (?), or is in use (U).
	verdicts := make([]string, len(cases))
	for round, recorded := range recording(t) {
		r.round(recorded.readings, recorded.sessions)
		for i, c := range cases {
			s := subject(c.pod)
			s.Settings.CloseQuietStreams = true // Count no processes, so that the traffic must show by itself.
			code, use := r.against(s)
			verdicts[i] += map[[2]bool]string{{false, false}: ".", {true, false}: "?", {true, true}: "U"}[[2]bool{code != "", use}]
			if round >= shown && c.want != "" && code != c.want {
				t.Errorf("in round %d, %s is kept up by %q, want %q", round, c.pod.Name, code, c.want)
			}
		}
	}
	for i, c := range cases {
		got := verdicts[i]
		t.Logf("%-14s %s", c.pod.Name, got)
		var right bool
		switch c.want {
		case "":
			right = !strings.Contains(got, "U") && !strings.Contains(got[settled:opened], "????") && !strings.Contains(got[shown:], "????")
		case keepawake.Session:
			right = strings.Contains(got[:opened], ".") && !strings.Contains(got[opened:], ".") && strings.HasSuffix(got, "UUUUUUUU")
		default:
			right = !strings.Contains(got, ".") && strings.HasSuffix(got, "UUUUUUUU")
		}
		if !right {
			t.Errorf("%s %s, and was judged %s", c.pod.Name, c.did, got)
		}
	}
}
