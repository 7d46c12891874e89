//go:build cluster

package e2e

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/torpor/torpor/internal/core/stored"
)

func TestBadInputGetsOneLineAndChangesNothing(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(notEnrolled, gated)
	before := s.current()
	broken := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(broken, []byte("{not: [yaml"), 0o600))
	for _, bad := range []struct {
		status int
		args   string
		want   []string
	}{
		{1, "sleep nobody", []string{`"nobody" was not found in namespace ` + p.namespace, "check the name"}},
		{1, "enable widget/" + s.Name, []string{`no kind "widget"`}},
		{1, "sleep " + s.Name, []string{"is not enrolled", "torpor enable"}},
		{1, "wake " + s.Name, []string{"is not enrolled"}},
		{1, "status " + s.Name, []string{"is not enrolled"}},
		{1, "plan nobody", []string{`"nobody" was not found`}},
		{2, "plan --watch 1s", []string{"give 30s or more"}},
		{2, "plan --cpu-price -1", []string{"is not a price"}},
		{1, "enable " + s.Name + " --dry-run --idle-after 15", []string{"give a unit"}},
		{1, "logs " + s.Name, []string{"is not enrolled"}},
		{1, "disable " + s.Name, []string{"is not enrolled"}},
		{1, "enable " + s.Name + " --idle-after 15", []string{"deployment/" + s.Name + " in " + p.namespace, `torpor/idle-after is "15": give a unit`}},
		{1, "status --kubeconfig " + broken, []string{"cannot read the kubeconfig", broken}},
		{1, "status --kubeconfig /no/such/file", []string{"cannot read the kubeconfig"}},
		{1, "enable " + s.Name + " --as nobody", []string{"forbidden", "ask for a Role"}},
		{1, "scale " + s.Name + " --remove 2", []string{"below zero"}},
		{1, "scale " + s.Name + " --replicas 2 --current-replicas 3", []string{"Expected replicas to be 3, was 1"}},
		{1, "scale -l app=nobody --add 1", []string{"matches no workload"}},
		{2, "scale " + s.Name + " --add 1 --remove 1", []string{"--help"}},
	} {
		wantText(t, p.torporFails(bad.status, strings.Fields(bad.args)...), bad.want...)
	}
	if after := s.current(); after.Generation != before.Generation || after.Labels != nil {
		t.Errorf("the workload has changed: %+v", after.ObjectMeta)
	}
}

func TestUnreadableSettingKeepsAnAppUpAndStillLetsItWake(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, setting("idle-after", " 15 Min,"))
	s.annotate("hold-timeout", "15")
	s.annotate("idel-after", "1m")
	s.awaitEvent("BadSetting", `torpor/hold-timeout is "15"`, "such as 15m")
	s.awaitEvent("UnknownSetting", "torpor/idel-after", "the nearest is torpor/idle-after")
	s.call()
	s.awaitDirect()
	wantText(t, s.torporFails(1, "sleep", s.Name), "stays up", `torpor/hold-timeout is "15"`)
	wantText(t, s.torpor("why", s.Name), `torpor/hold-timeout is "15"`, "torpor/idel-after", "POST /echo from")
}

func TestStatusListsAndFollowsApps(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(asleep, gated)
	p.deploy(notEnrolled, asleep)
	var list struct {
		Items []struct{ Namespace, Name, Kind, Phase string }
	}
	check(t, json.Unmarshal([]byte(p.torpor("status", "-o", "json")), &list))
	if len(list.Items) != 1 || list.Items[0].Namespace != p.namespace || list.Items[0].Name != s.Name || list.Items[0].Phase != string(stored.PhaseAsleep) {
		t.Errorf("status lists %+v", list.Items)
	}
	wantText(t, p.torpor("status", "-A", "-l", "app="+s.Name), "NAMESPACE", p.namespace, "deployment/"+s.Name, "wakes to 1 on a connection")

	watch := background(t.Context(), root+"bin/torpor", "-n", p.namespace, "status", "--watch")
	out, err := watch.StdoutPipe()
	check(t, err)
	check(t, watch.Start())
	t.Cleanup(func() { _ = watch.Wait() })
	lines := bufio.NewScanner(out)
	for _, want := range []string{"PHASE", "Asleep", "Waking"} {
		awaitReturn(t, "status --watch prints "+want, func() { lines.Scan() })
		if wantText(t, lines.Text(), want); want == "Asleep" {
			wake := background(t.Context(), root+"bin/torpor", "-n", p.namespace, "wake", s.Name)
			check(t, wake.Start())
			t.Cleanup(func() { _ = wake.Wait() })
		}
	}
	s.await("has a pod", func(now state) bool { return len(now.pods) > 0 })
	wantText(t, s.torporFails(1, "wake", s.Name, "--timeout", "5s"), "gave up waiting", "waiting for a node")
}
