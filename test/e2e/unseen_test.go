//go:build cluster

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has use that does not pass the DLX.

// busyboxServer serves what a script has put into its directory.
func busyboxServer(script string) option {
	return func(m *manifest) {
		shell("cd /www; echo ok >healthz; " + script + "\nhttpd -p 8080 -h /www; trap exit TERM; sleep 99999 & wait")(m)
		spec := &m.template.Spec
		spec.Volumes = []corev1.Volume{{Name: "www", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		c := &spec.Containers[0]
		c.VolumeMounts, c.ReadinessProbe.HTTPGet.Path, c.ReadinessProbe.PeriodSeconds = []corev1.VolumeMount{{Name: "www", MountPath: "/www"}}, "/healthz", 5
	}
}

// awaitKeptUp returns once torpor why gives a code. It fails if the app goes to zero first.
func (s *subject) awaitKeptUp(code keepawake.Code) {
	s.t.Helper()
	if now := s.await("is kept up for "+string(code), func(now state) bool { return now.EvidenceCode == code || now.workload.Size == 0 }); now.workload.Size == 0 {
		s.t.Fatalf("%s was put to sleep while it was in use", s.Name)
	}
}

// staysUpFor fails if the app goes to zero within a span.
func (s *subject) staysUpFor(span time.Duration) {
	s.t.Helper()
	sizes := s.history()
	awaitClock(s.t, time.Now().Add(span))
	s.wantSizes(sizes, 1)
}

func (s *subject) listen(url string) (stop func()) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+url, nil)
	check(s.t, err)
	response, err := oneShot().transport.RoundTrip(request)
	check(s.t, err)
	events := bufio.NewScanner(response.Body)
	return s.repeat(0, events.Scan, func() string { return fmt.Sprint("the stream has ended: ", events.Err(), response.Body.Close()) })
}

func TestUseThatBypassesTheDLXKeepsAnAppUpUntilItEnds(t *testing.T) {
	slow(t)
	t.Parallel()
	const feed = `mkdir cgi-bin; printf '#!/bin/sh\necho Content-Type: text/event-stream; echo\nwhile echo data: 1; do sleep 1; done' >cgi-bin/feed; chmod +x cgi-bin/feed`
	headless := func(m *manifest) {
		m.services = append(m.services, m.service("-pods"))
		m.services[1].Spec.ClusterIP = corev1.ClusterIPNone
	}
	for name, c := range map[string]struct {
		options []option
		use     func(s *subject, pod string) (stop func())
	}{
		"stream": {[]option{busyboxServer(feed)}, func(s *subject, _ string) func() { return s.listen(s.address + "/cgi-bin/feed") }},
		"psql":   {[]option{postgres}, func(s *subject, _ string) func() { return s.query(s.address) }},
		"psql-headless": {
			[]option{postgres, headless, setting("accept", "headless, loses-data"), setting("stay-in-path", "true"), setting("idle-after", "25s")},
			func(s *subject, pod string) func() { return s.query(pod) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With quiet-streams, the process that serves each connection is no evidence, so the traffic must show by itself.
			s := newNamespace(t).deploy(append([]option{notEnrolled, setting("idle-after", "5s"), setting("quiet-streams", "close")}, c.options...)...)
			pod := s.awaitHandedBack().pods[0]
			eventually(t, "the Service leads to the pod", func() bool {
				conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", fmt.Sprint(s.address, ":", s.services[0].Spec.Ports[0].Port))
				return err == nil && conn.Close() == nil
			})
			stop := c.use(s, pod.IPs[0])
			s.torpor("enable", s.Name)
			s.awaitKeptUp(keepawake.Traffic)
			s.awaitWhy("pod " + pod.Name + " has traffic that bypasses Torpor's proxy")
			s.staysUpFor(20 * time.Second)
			stop()
			s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep })
		})
	}
}

func TestAppWithOnlyProbesScrapesAndHealthChecksSleeps(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newNamespace(t).deploy(notEnrolled, setting("idle-after", "10s"))
	pod := s.awaitDirect().pods[0]
	scraper, nothing := keepAlive().with("User-Agent", "Scraper/1").with("Accept", strings.Repeat("x", 200)), func() string { return "" }
	s.repeat(15*time.Second, func() bool { scraper.do(patient(t), http.MethodGet, pod.IPs[0]+":8080/metrics", nil); return true }, nothing)
	for _, agent := range []string{"GoogleHC/1.0", "ELB-HealthChecker/2.0"} {
		checker := oneShot().with("User-Agent", agent)
		s.repeat(3*time.Second, func() bool {
			return checker.do(t.Context(), http.MethodGet, s.address+"/healthz", nil).status == http.StatusOK
		}, nothing)
	}
	s.torpor("enable", s.Name)
	s.awaitDrowsy()
	s.await("has been idle for long enough", func(now state) bool { return now.EvidenceCode != "" || now.workload.Size == 0 })
	s.awaitAsleep()
	sizes := s.history()
	awaitClock(t, time.Now().Add(4*time.Second))
	s.wantSizes(sizes, 0)
}

func redisAnswer(t *testing.T, address, command string) string {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(patient(t), "tcp", address+":6379")
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, command+"\r\nQUIT\r\n")
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestWorkerFinishesItsJobBeforeItsGroupSleeps(t *testing.T) {
	slow(t)
	t.Parallel()
	for code, c := range map[keepawake.Code]struct {
		job    string
		option option
	}{
		keepawake.CPU:       {"40:8", setting("busy-cpu", "30m")},
		keepawake.BusyProbe: {"40:0", setting("busy-probe", ":8081/busy")},
	} {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			p := newNamespace(t)
			queue := p.deployRedis()
			worker := p.deploy(notEnrolled, noService, args("-queue", queue.Name+":6379"), c.option)
			worker.awaitHandedBack()
			eventually(t, "the job is queued", func() bool { return strings.HasPrefix(redisAnswer(t, queue.address, "RPUSH jobs "+c.job), ":") })
			p.kubectl("annotate", "namespace", p.namespace, "torpor/idle-after=4s", "torpor/accept=headless")
			p.kubectl("label", "namespace", p.namespace, "torpor/enabled=true")
			worker.awaitKeptUp(code)
			queue.awaitWhy("stays up with its group", "pod "+worker.Name)
			for _, command := range []string{"status", "doctor"} {
				out, _ := execute(t.Context(), "", root+"bin/torpor", "-n", p.namespace, command)
				if strings.Contains(out, "set torpor/busy-probe or torpor/query") == (code == keepawake.BusyProbe) {
					t.Errorf("torpor %s warns wrongly:\n%s", command, out)
				}
			}
			worker.await("has finished", func(now state) bool { return now.EvidenceCode != code })
			queue.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep && !now.PodsRemain })
			wantText(t, redisAnswer(t, queue.address, "GET done"), "$1\r\n1\r\n")
		})
	}
}

func TestBusyAppOutlastsItsHours(t *testing.T) {
	slow(t)
	t.Parallel()
	over := time.Now().UTC().Add(-2*time.Hour).Format("Mon 15:04-") + time.Now().UTC().Add(-time.Hour).Format("15:04")
	s := newNamespace(t).deploy(notEnrolled, neverIdle, setting("awake", over))
	s.awaitDirect()
	busy := s.steady(keepAlive(), 200*time.Millisecond, 8<<10)
	s.torpor("enable", s.Name)
	s.awaitKeptUp(keepawake.Busy)
	t.Log("A scaler that sees no traffic leaves its hours to the autoscaler")
	_, err := newScaler(t, s.namespace).GetResources()
	check(t, err)
	if now := s.state(); now.SleepRequest.ID != "" || now.workload.Size == 0 {
		t.Error("its sleep has been asked for while it is in use")
	}
	busy.stop()
	s.awaitDrowsy()
	s.awaitAsleep()
}

func TestKubelet_ExecAndPortForwardKeepAnAppUp(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(notEnrolled, busyboxServer("hostname >index.html"), setting("idle-after", "5s"))
	s.awaitHandedBack()
	// session starts kubectl, and returns its lines.
	session := func(args ...string) (*bufio.Scanner, func() string) {
		kubectl := background(t.Context(), "kubectl", append([]string{"-n", s.namespace}, args...)...)
		out, err := kubectl.StdoutPipe()
		check(t, err)
		check(t, kubectl.Start())
		return bufio.NewScanner(out), func() string { return fmt.Sprint("kubectl ", args[0], ": ", kubectl.Cancel(), kubectl.Wait()) }
	}
	forward := func() (stop func()) {
		lines, end := session("port-forward", "service/"+s.Name, ":80")
		var address string
		lines.Scan()
		_, _ = fmt.Sscanf(lines.Text(), "Forwarding from %s", &address)
		return s.repeat(time.Second, func() bool { return oneShot().do(t.Context(), http.MethodGet, address, nil).status == http.StatusOK }, end)
	}
	ticker := func() (stop func()) {
		lines, end := session("exec", "deployment/"+s.Name, "--", "sh", "-c", "while echo tick; do sleep 1; done")
		return s.repeat(0, lines.Scan, end)
	}
	// Another test's session on the node may be named too, until it ends.
	awaitOnly := func(open, closed string) {
		s.await("is kept up by "+open+" alone", func(now state) bool {
			return strings.Contains(now.KeptAwakeByEvidence, open) && !strings.Contains(now.KeptAwakeByEvidence, closed)
		})
	}
	stopForward, stopExec := forward(), ticker()
	s.torpor("enable", s.Name)
	s.awaitKeptUp(keepawake.Session)
	s.awaitWhy("kubectl exec", "kubectl port-forward")
	stopExec()
	awaitOnly("kubectl port-forward", "kubectl exec")
	forward()()

	stopExec = ticker()
	stopForward()
	awaitOnly("kubectl exec", "kubectl port-forward")
	s.staysUpFor(15 * time.Second)
	stopExec()
	s.await("is drowsy", func(now state) bool { return now.Phase != stored.PhaseAwake })
}

func TestKubelet_TorporsExecAndPortForwardWakeAnApp(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, busyboxServer("hostname >index.html"))
	wantText(t, s.torporFails(7, "exec", s.Name, "--", "sh", "-c", "exit 7"), "exit code 7")
	wantText(t, s.run("$typed; words", root+"bin/torpor", "exec", "-i", s.Name, "--", "cat"), "$typed; words")
	wantText(t, s.torpor("why", s.Name), "by torpor exec", "torpor/awake-until")

	forward := background(t.Context(), root+"bin/torpor", "-n", s.namespace, "port-forward", s.Name, ":http")
	out, err := forward.StdoutPipe()
	check(t, err)
	check(t, forward.Start())
	var address string
	awaitReturn(t, "it forwards", func() { _, _ = fmt.Fscanf(out, "Forwarding from %s", &address) })
	wantText(t, string(oneShot().do(t.Context(), http.MethodGet, address, nil).body), s.Name)
	check(t, forward.Process.Signal(os.Interrupt))
	awaitReturn(t, "it ends", func() { _ = forward.Wait() })
	if a := oneShot().do(t.Context(), http.MethodGet, address, nil); a.err == nil {
		t.Error("its kubectl still forwards")
	}
}
