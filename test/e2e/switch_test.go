//go:build cluster

package e2e

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// This file is a part of make bench, and only reports.

type timings []time.Duration

// at returns a quantile by nearest rank, in milliseconds.
func (all timings) at(quantile float64) float64 {
	return slices.Sorted(slices.Values(all))[int(math.Ceil(quantile*float64(len(all))))-1].Seconds() * 1000
}

func printRow(figure string, own timings, name string, baseline timings, quantile float64) {
	fmt.Printf("| %s | %.4g | %s: %.4g | %.2f |\n", figure, own.at(quantile), name, baseline.at(quantile), own.at(quantile)/baseline.at(quantile))
}

// Two stand-ins for vLLM have one place, and pause and resume in 100 ms each. A switch is the time to the first token of the
// paused one, a moment after the other's last answer. Its floor is a script that sends both requests to a third, and asks it.
// The warm requests go by turns through the endpoint and straight to the pod, each over one connection, with the model last.
func TestCostOfASwitch(t *testing.T) {
	const rounds = 100
	p, takes := newNamespace(t), serves("-pause=100ms", "-resume=100ms")
	e := p.addEndpoint()
	apps, names := e.deployModels(2, takes, setting("pause", "vllm"), setting("places", "1"))
	bare := p.deploy(takes, size(1), notEnrolled)
	direct := (&endpoint{place: p, address: bare.await("runs", func(now state) bool { return now.serving() == 1 }).pods[0].IPs[0] + ":8080"}).through(&http.Transport{})
	e.ask(names[0])
	e.ask(names[1])
	var switched, floor timings
	script := keepAlive()
	for round := range rounds {
		switched = append(switched, e.ask(names[round%2]))
		began := time.Now()
		check(t, script.do(t.Context(), http.MethodPost, direct.address+"/sleep", nil).err)
		check(t, script.do(t.Context(), http.MethodPost, direct.address+"/wake_up", nil).err)
		floor = append(floor, time.Since(began)+direct.ask(bare.Name))
	}
	printRow("A switch between two models, ms", switched, "their own pause and resume", floor, 0.5)
	printRow("The same at p95", switched, "their own at p95", floor, 0.95)

	e.ask(names[0])
	pod := apps[0].awaitRedirected().pods[0].IPs[0] + ":8080"
	for _, c := range []struct {
		size, rounds int
		name         string
		quantile     float64
	}{{4 << 10, 2000, "4 KiB at p95", 0.95}, {1 << 20, 100, "1 MiB", 0.5}, {16 << 20, 20, "16 MiB", 0.5}} {
		body := fmt.Appendf(nil, `{"messages": [{"content": %q}], "max_tokens": 1, "model": %q}`, strings.Repeat("word ", c.size/5), names[0])
		times, client := map[string]timings{}, keepAlive()
		for range c.rounds {
			for _, address := range []string{e.address, pod} {
				began := time.Now()
				got := client.do(t.Context(), http.MethodPost, address+"/v1/chat/completions", body)
				if check(t, got.err); got.status != http.StatusOK {
					t.Fatalf("%d: %s", got.status, got.body)
				}
				times[address] = append(times[address], time.Since(began))
			}
		}
		printRow("A warm request of "+c.name+" through the endpoint, ms", times[e.address], "straight to the pod", times[pod], c.quantile)
	}
}
