//go:build cluster

package e2e

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
)

// This file runs the recipe in the docs with the real llama.cpp, on the CPU. Its image has the models, in place of a volume.

// applyRecipe returns once each model can be woken. edits are pairs of an old and a new text.
func (p place) applyRecipe(edits ...string) (e *endpoint, apps []*subject, names []string) {
	p.t.Helper()
	recipe, err := os.ReadFile(root + "docs/five-models.yaml")
	check(p.t, err)
	text := regexp.MustCompile(`(?m)^ *(volumes|volumeMounts): .*\n`).ReplaceAllString(string(recipe), "")
	// The image lacks the libraries that MKL would load for a large batch, and two cores do not bear a thread for each.
	edits = append(edits, "REGISTRY/llama.cpp", image("llama"), "nvidia.com/gpu", string(p.addGPUs(5).name),
		"[--host,", `[--ubatch-size, "16", --threads, "1", --host,`,
		"readinessProbe:", "env: [{name: HOME, value: /tmp}]\n          readinessProbe:")
	p.create(strings.NewReplacer(edits...).Replace(text))
	names = []string{"qwen", "gemma", "llama", "mistral", "phi"}
	for _, name := range names {
		s := p.adopt(&manifest{ObjectMeta: metav1.ObjectMeta{Name: name}, kind: "Deployment"})
		s.awaitZero()
		apps = append(apps, s)
	}
	e = p.endpoint()
	e.awaitModels(names...)
	return e, apps, names
}

// loadedModels counts the processes that llama.cpp's routers have started. Those of fake nodes are the machine's own.
func loadedModels() (count int) {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline") // The pattern is sound.
	for _, path := range commands {
		if command, _ := os.ReadFile(path); bytes.Contains(command, []byte("llama-server\x00")) && bytes.Contains(command, []byte("\x00--alias\x00")) {
			count++
		}
	}
	return count
}

func TestLlamaServesFiveModelsOnTwoPlacesAndLosesNoRequest(t *testing.T) {
	if !isNative() {
		t.Skip("an emulated node is too slow for this")
	}
	e, apps, names := newNamespace(t).applyRecipe()
	watching, stop := context.WithCancel(t.Context())
	most := make(chan int, 1)
	go func() {
		seen := 0
		for kube.Pause(watching, 20*time.Millisecond) {
			// A look at the processes is not atomic, and may see one before it ends and another after it has begun.
			seen = max(seen, min(loadedModels(), loadedModels()))
		}
		most <- seen
	}()
	e.storm(names, 2000, time.Minute)()
	stop()
	if seen := <-most; seen != 2 {
		t.Errorf("at most %d models were loaded at a time, want 2", seen)
	}
	for _, s := range apps {
		now := s.state()
		if len(now.pods) != 1 || len(now.Savings.Starts) < 3 || strings.Contains(now.LastSleep.Because, "failed") {
			t.Errorf("%s has not kept its pod over several turns: %v", s.Name, now.Record)
		}
	}
}

// It only reports. Two models have one place, and each has had a pod before, so the node has their image. From zero, the
// place is free already.
func TestLlamaFirstTokenAfterASwitchAndFromZero(t *testing.T) {
	const rounds = 7
	p := newNamespace(t)
	e, apps, names := p.applyRecipe(`places: "2"`, `places: "1"`)
	e.ask(names[1])
	e.ask(names[0])
	var switched, started timings
	for range rounds {
		apps[1].awaitPaused()
		p.torpor("sleep", names[0])
		awaitClock(t, time.Now().Add(time.Second))
		started = append(started, e.ask(names[0]))
		apps[0].awaitRedirected()
		awaitClock(t, time.Now().Add(time.Second))
		e.ask(names[1])
		awaitClock(t, time.Now().Add(time.Second))
		switched = append(switched, e.ask(names[0]))
	}
	printRow("llama.cpp's first token after a switch, ms", switched, "from zero", started, 0.5)
}
