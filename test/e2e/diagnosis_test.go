//go:build cluster

package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// secret stands for what a container or a probe prints. The script puts it together, so that no manifest has it.
const secret, printSecret = "hunter2", "printf hunter%s 2"

func withImage(name string) option { return container(func(c *corev1.Container) { c.Image = name }) }

func (s *subject) why() status.Explanation {
	s.t.Helper()
	text := s.torpor("why", s.Name, "-o", "json")
	if strings.Contains(text+s.torpor("why", s.Name), secret) {
		s.t.Errorf("torpor why quotes what the app printed:\n%s", text)
	}
	var e status.Explanation
	check(s.t, json.Unmarshal([]byte(text), &e))
	return e
}

// awaitWhy waits until torpor why says all of parts at once. The evidence behind it comes a reading at a time.
func (s *subject) awaitWhy(parts ...string) {
	s.t.Helper()
	var said string
	defer func() { s.t.Helper(); wantText(s.t, said, parts...) }() // It shows what is missing if the wait gives up.
	eventually(s.t, "torpor why explains "+s.Name, func() bool {
		said = s.torpor("why", s.Name)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(said, part) })
	})
}

func (a answer) refuses(status int, cause string) bool {
	return a.status == status && a.header.Get("Retry-After") != "" && a.header.Get("Torpor-Cause") == cause &&
		string(a.body) == "The app is not available: "+cause+"\n"
}

func wantRefusal(t *testing.T, a answer, status int, cause string) {
	t.Helper()
	if !a.refuses(status, cause) {
		t.Errorf("the caller got %d, %v and %q, want %d for %s: %v", a.status, a.header, a.body, status, cause, a.err)
	}
}

func TestKubelet_StartThatCannotSucceedFailsEarly(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options       []option
		class, detail string
	}{
		"not-authorised": {[]option{withImage("faulty.test/locked:1")}, "image", "is not authorised"},
		"badly-named":    {[]option{withImage(registry() + "/Upper Case")}, "image", "is badly named"},
		"never-pulled":   {[]option{withImage(absentImage()), container(func(c *corev1.Container) { c.ImagePullPolicy = corev1.PullNever })}, "image", "pull policy is Never"},
		"no-command":     {[]option{withImage(image("commandless"))}, "image", "has no command"},
		"crash-loop":     {[]option{shell(printSecret + " >/dev/termination-log; exit 7")}, "crash", "exit code 7 after 2 restarts"},
		"out-of-memory": {[]option{shell("dd if=/dev/zero of=/dev/null bs=200M count=1"), container(func(c *corev1.Container) {
			c.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
		})}, "crash", "OOM-killed: raise its memory limit of 32Mi"},
		"init-container": {[]option{pod(func(spec *corev1.PodSpec) {
			spec.InitContainers = []corev1.Container{{Name: "migrate", Image: image("busybox"), Args: []string{"-c", "exit 3"}}}
		})}, "crash", "init container migrate failed with exit code 3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newNamespace(t).deploy(append(c.options, asleep)...)
			wantRefusal(t, oneShot().do(t.Context(), http.MethodGet, s.address, nil), http.StatusServiceUnavailable, c.class)
			s.awaitEvent("StartFailed", c.detail)
			wantText(t, s.why().Failure.Detail, c.detail)
			var failure *workload.WaitError
			if err := newWorkloads(t, nil).WaitReady(patient(t), s.ref(), 1); !errors.As(err, &failure) || !failure.Final || failure.Class != c.class {
				t.Errorf("the wait ended with %v", err)
			}
			awaitAnswer(t, "a monitor gets 503 while the app is Waking", func() answer { return peek(t.Context(), s.address) },
				func(a answer) bool { return a.status == http.StatusServiceUnavailable && a.phase == stored.PhaseWaking })
		})
	}
}

func TestKubelet_StartThatMayStillSucceedIsWaitedFor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options       []option
		class, detail string
	}{
		"no-node":       {[]option{pod(func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"gpu": "yes"} })}, "no capacity", "waiting for a node"},
		"quota":         {nil, "no capacity", "a quota stops its pods"},
		"registry-down": {[]option{withImage("faulty.test/down:1")}, "image", "its registry is slow or down"},
		"no-secret": {[]option{container(func(c *corev1.Container) {
			c.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "keys"}}}}
		})}, "timeout", `secret "keys" not found`},
		"failing-probe": {[]option{shell("trap exit TERM; sleep 3600 & wait"), container(func(c *corev1.Container) {
			c.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", printSecret + "; exit 1"}}}
		})}, "timeout", "does not pass its readiness probe"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newNamespace(t).deploy(append(c.options, asleep, setting("hold-timeout", "2s"))...)
			if name == "quota" {
				s.kubectl("create", "quota", "none", "--hard=pods=0")
				s.kubectl("wait", "--for", "jsonpath={.status.hard.pods}=0", "quota/none")
			}
			request := func() answer { return oneShot().do(t.Context(), http.MethodGet, s.address, nil) }
			if a := request(); a.status != http.StatusGatewayTimeout {
				t.Fatalf("the first caller got %d: %v", a.status, a.err)
			}
			s.await("shows its cause", func(now state) bool {
				return strings.Contains(model.Diagnose(now.workload, now.pods).Detail, c.detail)
			})
			awaitAnswer(t, "callers are told the class", request, func(a answer) bool { return a.refuses(http.StatusGatewayTimeout, c.class) })
			var e status.Explanation
			eventually(t, "why has a Warning Event", func() bool { e = s.why(); return len(e.Warnings) > 0 })
			if e.Phase != stored.PhaseWaking || e.Failure != nil || e.Diagnosis == nil || e.Diagnosis.Final || len(e.Services) != 1 {
				t.Fatalf("why says %+v", e)
			}
			wantText(t, e.Diagnosis.Detail, c.detail)

			s.annotate("start-timeout", "1s")
			s.awaitEvent("StartFailed", "torpor/start-timeout", c.detail)
		})
	}
}

func TestKubelet_MissingImageFailsFastAndWorksOncePushed(t *testing.T) {
	needsLocalCluster(t)
	t.Parallel()
	name := unique("late") + ":1"
	s := newNamespace(t).deploy(asleep, withImage("local.test/"+name))
	answers := make(chan answer, 1)
	go func() { answers <- oneShot().do(t.Context(), http.MethodGet, s.address, nil) }()
	s.await("has its pull refused", func(now state) bool { return model.Diagnose(now.workload, now.pods).Final })
	reported := time.Now()
	wantRefusal(t, <-answers, http.StatusServiceUnavailable, "image")
	if took := time.Since(reported); took > 15*time.Second {
		t.Errorf("the caller heard of it %s after the kubelet's report", took)
	} else {
		t.Log("the caller heard of it after ", took)
	}
	wantText(t, s.torporFails(1, "wake", s.Name), "was not found: push it")

	s.kubectl("create", "role", "reader", "--verb=get,list", "--resource=deployments,pods,services,ingresses")
	s.kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader")
	wantText(t, s.torpor("why", s.Name, "--as=reader"), "was not found", "service/"+s.Name, `resources: ["events"], verbs: ["list"]`)

	_, err := execute(t.Context(), "", root+"hack/cluster/cluster.sh", "push", name, imageLayout("sample"))
	check(t, err)
	s.call()
}
