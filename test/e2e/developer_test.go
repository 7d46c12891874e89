//go:build cluster

package e2e

import (
	"bufio"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what a developer does to an app that sleeps.

func TestSleepingAppIsStoppedWithoutAStart(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep)
	sizes := s.history()
	wantText(t, s.torpor("scale", s.Name, "--replicas", "0"), "was asleep, and is now stopped")
	eventually(t, "its Service refuses callers", func() bool { return peek(t.Context(), s.address).err != nil })
	if a := oneShot().do(t.Context(), http.MethodGet, s.address, nil); a.err == nil || s.state().Phase != stored.PhaseStopped {
		t.Errorf("a caller got %d, and it is %s", a.status, s.state().Phase)
	}
	s.wantSizes(sizes, 0)
	s.torpor("wake", s.Name)
	s.awaitDirect()
}

// The install's own default names /hook, and a Namespace's overrules that.
func TestWebhookIsDeliveredOnceAfterItsSenderHasLeft(t *testing.T) {
	t.Parallel()
	p, other := newNamespace(t), anotherNamespace(t)
	other.kubectl("annotate", "namespace", other.namespace, "torpor/deliver-paths=/event")
	for path, p := range map[string]place{"/hook": p, "/event": other} {
		s := p.deploy(asleep, gated, shell("exec httpd -f -vv -p 8080 -h /bin"), container(func(c *corev1.Container) { c.ReadinessProbe.HTTPGet.Path = "/sh" }))
		sender := oneShot()
		sender.timeout = 2 * time.Second
		for _, to := range []string{"/hook", "/event"} {
			if a := sender.do(t.Context(), http.MethodPost, s.address+to, []byte("{}")); a.err == nil {
				t.Fatal("the sender got ", a.status)
			}
		}
		s.ungate()
		s.await("has counted both", func(now state) bool { return now.Departures.Delivered == 1 && now.Departures.Lost == 1 })
		wantText(t, s.torpor("why", s.Name), "1 lost and 1 delivered")
		var log string
		eventually(t, "the pod logs the request", func() bool {
			log = s.torpor("logs", s.Name, "--follow=false")
			return strings.Contains(log, "url:"+path)
		})
		if strings.Count(log, "url:/hook")+strings.Count(log, "url:/event") != 1 {
			t.Errorf("with %s, the pod has got:\n%s", path, log)
		}
	}
}

func TestLogsWakesAnAppAndKeepsItUp(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, busyboxServer("echo The app has started"))
	logs := background(t.Context(), root+"bin/torpor", "-n", s.namespace, "logs", s.Name)
	out, err := logs.StdoutPipe()
	check(t, err)
	check(t, logs.Start())
	var line string
	awaitReturn(t, "it prints the log", func() { line, _ = bufio.NewReader(out).ReadString('\n') })
	wantText(t, line+s.torpor("why", s.Name), "The app has started", "by torpor logs", "torpor/awake-until")
	_ = logs.Process.Signal(os.Interrupt) // A fake node does not follow, so it may have ended.
	awaitReturn(t, "it ends", func() { _ = logs.Wait() })
}
