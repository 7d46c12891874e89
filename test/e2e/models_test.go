//go:build cluster

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/test/sample"
)

// This file has model servers behind one endpoint, and their light sleep. vLLM is played by the sample.

// serves makes the app a model server with no Service of its own. Its model has the app's name.
func serves(more ...string) option {
	return func(m *manifest) {
		m.services, m.size, m.spec = nil, 0, `{"strategy": {"type": "Recreate"}}`
		setting("model", m.Name)(m)
		args(append([]string{"-stop=0s", "-model", m.Name}, more...)...)(m)
	}
}

// addDevice returns a device, and the sample's flag that names it.
func (p place) addDevice() (*sample.Device, string) {
	p.t.Helper()
	listener, err := new(net.ListenConfig).Listen(p.t.Context(), "tcp", hostIP()+":0")
	check(p.t, err)
	p.t.Cleanup(func() { _ = listener.Close() })
	device := &sample.Device{}
	go device.Serve(listener)
	return device, "-device=" + listener.Addr().String()
}

// deployModels returns once each can be woken.
func (e *endpoint) deployModels(count int, options ...option) (apps []*subject, names []string) {
	e.t.Helper()
	for range count {
		s := e.deploy(options...)
		apps, names = append(apps, s), append(names, s.Name)
	}
	for _, s := range apps {
		s.awaitZero()
	}
	e.awaitModels(names...)
	return apps, names
}

func (s *subject) awaitPaused() state {
	s.t.Helper()
	return s.await("is paused", func(now state) bool { return now.ClosingID == stored.PausedID && now.Seat.Tenure == stored.Vacated })
}

func wantMostUsers(t *testing.T, device *sample.Device, want int) {
	t.Helper()
	if _, most := device.Users(); most != want {
		t.Errorf("at most %d apps have used the device at a time, want %d", most, want)
	}
}

func TestEachRequestReachesItsModelThroughOneEndpoint(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	e := p.addEndpoint()
	apps, names := e.deployModels(2, serves())
	if unknown := e.refusal("gpt-9", http.StatusNotFound); unknown.Code != "model_not_found" {
		t.Error(unknown)
	} else {
		wantText(t, unknown.Message, append(names, "gpt-9")...)
	}
	one, err := e.Models.Get(patient(t), names[0])
	if check(t, err); one.ID != names[0] {
		t.Error(one)
	}
	for _, s := range apps {
		if now := s.state(); now.LastWake.Exists() || now.workload.Size > 0 {
			t.Errorf("the list has woken %s: %v", s.Name, now.Record)
		}
	}
	wantText(t, p.torpor("status", names[0]), "wakes to 1 on a connection")

	var dials atomic.Int64
	reusing := e.through(&http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}})
	for i := range 4 {
		heard, err := reusing.Audio.Transcriptions.New(patient(t), openai.AudioTranscriptionNewParams{Model: names[i%2], File: bytes.NewReader(make([]byte, 3<<20))})
		check(t, err)
		wantText(t, heard.Text, fmt.Sprint(names[i%2], " has heard ", 3<<20))
	}
	if dials.Load() != 1 {
		t.Errorf("the client has needed %d connections", dials.Load())
	}
	e.ask(names[0])

	p.torpor("scale", names[1], "--replicas", "0")
	eventually(t, "a stopped model is refused in OpenAI's form", func() bool {
		_, err := e.chat(patient(t), names[1], 1)
		refusal, is := errors.AsType[*openai.Error](err)
		return is && refusal.StatusCode == http.StatusServiceUnavailable && refusal.Code == "stopped"
	})
	p.kubectl("patch", "service", "models", "-p", `{"spec": {"selector": {"app": "chat"}}}`)
	eventually(t, "a Service with a selector is left alone, and told why", func() bool {
		return strings.Contains(p.kubectl("get", "events", "--field-selector", "involvedObject.name=models"), "remove the selector") &&
			!strings.Contains(p.kubectl("get", "endpointslices"), "models-torpor")
	})
}

func TestNative_PoliciesHoldForTheModelThatIsReached(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	e := p.addEndpoint()
	apps, names := e.deployModels(2, serves())
	private, public := apps[0], apps[1]
	friend, stranger := e.through(from(p.callerPod("friend")).transport), e.through(from(p.callerPod("stranger")).transport)
	p.create(fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: in}, spec: {podSelector: {matchLabels: {app: %s}},
 ingress: [{from: [{podSelector: {matchLabels: {role: friend}}}, {namespaceSelector: {}, podSelector: {matchLabels: {app: scaler}}}]}]}}`, private.Name))
	stranger.awaitModels(public.Name)
	friend.awaitModels(names...)
	stranger.ask(public.Name)
	wantText(t, stranger.refusal(private.Name, http.StatusForbidden).Message, "NetworkPolicy")
	if now := private.state(); now.LastWake.Exists() {
		t.Error("a caller that is shut out has woken the model: ", now.Record)
	}
	friend.ask(private.Name)
}

func TestNative_FiveModelsOnTwoPlacesLoseNoRequestThroughACrashOfTheLeader(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t).install()
	e := p.addEndpoint()
	device, uses := p.addDevice()
	apps, names := e.deployModels(5, serves(uses, "-pause=100ms", "-resume=200ms"), setting("pause", "vllm"), setting("places", "2"), setting("turn", "1s"))
	await := e.storm(names, 600, 20*time.Second)
	var pods []*model.Pod
	for _, s := range apps {
		pods = append(pods, s.awaitPaused().pods[0])
	}
	// Each part of Torpor may lead, so each is replaced.
	p.kubectl("delete", "pods", "-l", "component=autoscaler", "--force")
	p.kubectl("rollout", "restart", "deployment/torpor-dlx")
	await()
	for i, s := range apps {
		e.ask(s.Name) // It has been resumed by now, however few turns the storm took.
		if now := s.state(); len(now.pods) != 1 || now.pods[0].UID != pods[i].UID || now.pods[0].Restarts > 0 {
			t.Errorf("%s has not kept its pod over its turns: %v", s.Name, now.Record)
		}
	}
	wantMostUsers(t, device, 2)
}

func TestNative_PausedAppResumesAndFallsBackToZero(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	e := p.addEndpoint()
	device, uses := p.addDevice()
	ownService := func(m *manifest) {
		m.services = []*corev1.Service{m.service("", servicePort("web", 80, intstr.FromString("http")))}
	}
	apps, _ := e.deployModels(2, serves(uses, "-start=2s"), ownService, setting("pause", ":8080/sleep"), setting("resume", "POST http/wake_up {}"),
		setting("places", "1"), setting("turn", "0"))
	first, second := apps[0], apps[1]
	e.ask(first.Name)
	pod := first.awaitRedirected().pods[0]

	t.Log("A stream keeps the place, and its caller's leaving frees it")
	streaming, leave := context.WithCancel(t.Context())
	defer leave()
	stream := e.Chat.Completions.NewStreaming(streaming, openai.ChatCompletionNewParams{Model: first.Name, MaxTokens: openai.Int(1e6)})
	stream.Next()
	answered := callLater(t, second.address+"/echo", 1)
	eventually(t, "the queue names who has the place", func() bool {
		return strings.Contains(p.torpor("status", second.Name), "is number 1 in the queue for a place: deployment/"+first.Name+" has it until it is idle")
	})
	if !stream.Next() {
		t.Fatal("the stream was cut: ", stream.Err())
	}
	leave()
	answered()
	first.awaitPaused()
	wantText(t, p.torpor("status", first.Name), "Paused", "resumes on a request", "it gave way to deployment/"+second.Name)
	awaitAnswer(t, "a monitor hears of the pause", func() answer { return peek(t.Context(), first.address) }, func(a answer) bool { return a.phase == stored.PhasePaused })
	if got := oneShot().do(t.Context(), http.MethodPost, e.address+"/wake_up?model="+first.Name, nil); got.status != http.StatusForbidden {
		t.Errorf("a caller's own resume gets %d: %v", got.status, got.err)
	}
	p.torpor("wake", first.Name)
	if again := first.call(); again.pod != pod.Name {
		t.Errorf("%s answers, and not the pod that was paused", again.pod)
	}

	t.Log("A release waits for a place")
	e.ask(second.Name)
	first.awaitPaused()
	p.kubectl("set", "env", "deployment/"+first.Name, "RELEASE=2")
	p.kubectl("rollout", "status", "deployment/"+first.Name)
	if now := first.state(); now.serving() != 1 || now.pods[0].UID == pod.UID {
		t.Errorf("the release counts as rolled out with %v", now.Record)
	}
	e.ask(first.Name)

	t.Log("A pause that fails frees the device by a sleep")
	first.annotate("pause", ":1/sleep")
	e.ask(second.Name)
	first.awaitZero()
	first.awaitEvent("PauseFailed", "does not answer")

	t.Log("An idle app is paused, and goes to zero later")
	second.annotate("idle-after", "1s")
	wantText(t, second.awaitPaused().LastSleep.Because, "it was idle")
	if now, _ := device.Users(); now != 0 {
		t.Error("a paused app uses the device")
	}
	second.annotate("keep-warm", "1s")
	wantText(t, second.awaitZero().LastSleep.Because, "it was paused for 1s")
	wantMostUsers(t, device, 1)

	// The device is no longer counted, since it is up to the node's speed whether that pod has loaded by then.
	t.Log("A pod that replaces a paused one is stopped")
	second.annotate("keep-warm", "1h")
	e.ask(second.Name)
	p.kubectl("delete", "pod", second.awaitPaused().pods[0].Name, "--wait=false")
	wantText(t, second.awaitZero().LastSleep.Because, "started while it was paused")
}

func TestNative_PausedAppGivesUpItsRoomAndIsRestoredWithANewPod(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	e, g := p.addEndpoint(), p.addGPUs(1)
	apps, names := e.deployModels(1, g.take(1), serves(), setting("pause", "vllm"), setting("idle-after", "1s"))
	s := apps[0]
	e.ask(s.Name)
	s.awaitPaused()
	stranger := p.deploy(notEnrolled, noService, g.take(1))
	stranger.await("has a pod", func(now state) bool { return now.serving() == 1 })
	wantText(t, s.awaitZero().LastSleep.Because, "gave way")
	p.remove(stranger.String())

	e.ask(s.Name)
	s.awaitPaused()
	p.torpor("disable", s.Name)
	e.ask(names[0])
}

// A node's autoscaler acts on the scheduler's verdict, so that must never fall.
func TestNative_PlacesMakeRoomBeforeThePodExists(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	e := p.addEndpoint()
	_, names := e.deployModels(2, p.addGPUs(1).take(1), serves(), setting("places", "1"))
	for round := range 4 {
		e.ask(names[round%2])
	}
	if events := p.kubectl("get", "events"); strings.Count(events, "Successfully assigned") < 3 || strings.Contains(events, "FailedScheduling") {
		t.Error("the scheduler's Events are\n", events)
	}
}
