//go:build cluster

package e2e

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/object"
)

func TestRequestAtEachStepOfGoingToSleepIsAnswered(t *testing.T) {
	steps := []struct {
		name    string
		reached func(state) bool
	}{
		{"wished", func(now state) bool { return now.Wish.ID != "" }},
		{"redirected", func(now state) bool { return now.Watched }},
		{"closing", func(now state) bool { return now.Phase == app.Closing }},
		{"zero, with the old pod Ready", func(now state) bool { return now.Phase == app.Asleep }},
		{"terminating", func(now state) bool {
			return slices.ContainsFunc(now.pods, func(pod *object.Pod) bool { return !pod.Live() })
		}},
	}
	forBothRoutings(t, func(t *testing.T, p place) {
		s := p.deploy()
		s.awaitDirect()
		for _, step := range steps {
			s.torpor("wake", s.Name)
			s.await("has only ready pods", func(now state) bool { return len(now.pods) == 1 && now.serving() == 1 })
			var sleeping sync.WaitGroup
			asked := sync.OnceFunc(func() {
				sleeping.Go(func() {
					// Whether it sleeps or is kept up depends on who is first.
					out, _ := execute(context.WithoutCancel(t.Context()), "", root+"bin/torpor", "-n", s.namespace, "sleep", s.Name)
					t.Log(step.name, ": ", out)
				})
			})
			// A watch may skip a short step, and the request then comes at the next.
			s.await("is "+step.name, func(now state) bool {
				asked()
				return step.reached(now) || now.Phase == app.Asleep && step.name != "terminating" || len(now.pods) == 0
			})
			callLater(t, s.address+"/echo", 5)()
			sleeping.Wait()
		}
	})
}
