//go:build cluster

package e2e

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// keepPolicy refuses a scale to zero of the resource that an object's annotation test/keep names. That holds an app at
// a step which otherwise lasts milliseconds. A Deployment passes the annotation on to its ReplicaSet.
const keepPolicy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: test-keep}, spec: {
	matchConstraints: {objectSelector: {matchLabels: {test/kept: "true"}},
		resourceRules: [{operations: [UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets]}]},
	validations: [{expression: "object.spec.replicas > 0 || object.metadata.annotations[?'test/keep'].orValue('') != request.resource.resource"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: test-keep}, spec: {policyName: test-keep, validationActions: [Deny]}}`

func keep(resource string) option {
	return func(m *manifest) {
		m.Annotations["test/keep"], m.Labels["test/kept"], m.template.Labels["test/kept"] = resource, "true", "true"
	}
}

// agreed reports whether every DLX pod has agreed to the Closing that has this ID.
func (s *subject) agreed(id string) bool {
	uses := s.reported()
	return len(uses) > 0 && !slices.ContainsFunc(uses, func(use stored.AppUse) bool { return use.Agreed != id })
}

func TestRequestAtEachStepOfGoingToSleepIsAnswered(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]struct {
		options []option
		reached func(state) bool
		// held checks that the app has stayed at the step, and returns what the request must then bring about.
		held func(s *subject, at state) (after func(sleepSaid string))
	}{
		"requested":  {reached: func(now state) bool { return now.SleepRequest.ID != "" }},
		"redirected": {reached: func(now state) bool { return now.FullyRedirected && now.Phase == stored.PhaseDrowsy }},
		"closing": {[]option{keep("deployments")}, func(now state) bool { return now.Phase == stored.PhaseClosing }, func(s *subject, at state) func(string) {
			eventually(s.t, "every DLX has agreed to the Closing", func() bool { return s.agreed(at.ClosingID) })
			if now := s.state(); now.Phase != stored.PhaseClosing || now.ClosingID != at.ClosingID {
				s.t.Fatal("the request would miss the Closing: ", now.Record)
			}
			return func(sleepSaid string) { wantText(s.t, sleepSaid, "it is in use, by POST /echo") }
		}},
		// The request races the write to zero, and a watch may skip so short a step.
		"the end of closing": {reached: func(now state) bool { return now.Phase == stored.PhaseClosing || now.Phase == stored.PhaseAsleep }},
		"zero, with the old pod Ready": {[]option{keep("replicasets")}, func(now state) bool { return now.Phase == stored.PhaseAsleep }, func(s *subject, at state) func(string) {
			if at.serving() != 1 {
				s.t.Fatal("the old pod is not Ready")
			}
			return func(string) {
				if pod := s.call().pod; pod != at.pods[0].Name {
					s.t.Errorf("pod %s answers in place of the old one", pod)
				}
			}
		}},
		"terminating": {options: []option{args("-stop", "5s")}, reached: func(now state) bool {
			return slices.ContainsFunc(now.pods, func(pod *model.Pod) bool { return !pod.Live() })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			forBothRoutings(t, func(t *testing.T, p place) {
				s := p.deploy(step.options...)
				s.awaitDirect()
				s.torpor("wake", s.Name)
				var sleeping sync.WaitGroup
				var sleepSaid string
				ask := sync.OnceFunc(func() {
					sleeping.Go(func() {
						// Unless the step is held, whether it sleeps or is kept up depends on who is first.
						sleepSaid, _ = execute(context.WithoutCancel(t.Context()), "", root+"bin/torpor", "-n", s.namespace, "sleep", s.Name)
					})
				})
				at := s.await("is "+name, func(now state) bool {
					ask()
					return step.reached(now)
				})
				after := func(string) {}
				if step.held != nil {
					after = step.held(s, at)
				}
				callLater(t, s.address+"/echo", 5)()
				awaitReturn(t, "torpor sleep ends", sleeping.Wait)
				after(sleepSaid)
			})
		})
	}
}
