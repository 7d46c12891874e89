package dlx

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/relay"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

func sleepingApps(all ...string) *names {
	n := new(names)
	for _, text := range all {
		s := &served{gate: gate.New(&gate.View{Record: new(lifecycle.FromStored(stored.Record{Phase: stored.PhaseAsleep}))}, gate.NewBudget(1), func() {})}
		target := &relay.Target{Gate: s.gate, Port: gate.ServicePort{Digest: uint64(text[0])}}
		n.set(s, map[name]*relay.Target{{text: text}: target, {text + "-service", true}: target})
	}
	return n
}

// letterOf returns the name of one of sleepingApps.
func letterOf(target *relay.Target) string { return fmt.Sprintf("%c", target.Port.Digest) }

func TestStrategyChoosesOneOfTwoAppsAndWakesTheOther(t *testing.T) {
	t.Parallel()
	for strategy, want := range map[string][]string{primary: {"a"}, canary: {"b"}, random: {"a", "b"}} {
		options, chosen := DefaultOptions(), map[string]bool{}
		options.MultiTargetStrategy = strategy
		for range 64 {
			n := sleepingApps("a", "b")
			got := letterOf(n.choose(options, settings.Request{}, http.Header{"X-App-Target": {"a, b"}}.Get))
			chosen[got] = true
			if by, _ := n.find(name{text: strings.Trim("ab", got)}).Gate.Answer(); by == "" {
				t.Fatalf("%s chose %s, and did not wake the other", strategy, got)
			}
		}
		if got := slices.Sorted(maps.Keys(chosen)); !slices.Equal(got, want) {
			t.Errorf("%s chose %v", strategy, got)
		}
	}
}

func TestOnlyAKnownNameIsATarget(t *testing.T) {
	t.Parallel()
	n := sleepingApps("a", "b")
	for request, want := range map[[2]string]string{
		{"a", "b-service"}: "a", {"", "B-Service.dev.svc:80"}: "b", {"", "a"}: "", {"a-service", ""}: "", {"a,b,a", ""}: "", {"a,", ""}: "", {"10.0.0.1:80", ""}: "",
	} {
		got := ""
		if target := n.choose(DefaultOptions(), settings.Request{}, http.Header{"X-App-Target": {request[0]}, "Host": {request[1]}}.Get); target != nil {
			got = letterOf(target)
		}
		if got != want {
			t.Errorf("the name and the host %q choose %q, want %q", request, got, want)
		}
	}
}
