package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/room"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file has the model cluster: the apps' pods, and a scheduler.

const gpu corev1.ResourceName = "example.com/gpu"

// A setup is one way to serve a trace.
type setup struct {
	settings settings.Settings
	// sizes are the places that an app takes, given to the clients by turns.
	sizes []int
	// nodes has the places of each.
	nodes []int
	start time.Duration
}

// A world is a setup at one moment of its fake clock.
type world struct {
	setup
	now    time.Time
	apps   []*served
	nodes  []*room.Node
	free   []int
	memory room.Memory
	serial int
}

// served is one client's app, which has one pod or none.
type served struct {
	*app.App
	places int
	memory lifecycle.Memory
	warm   room.Warmth

	pod     *model.Pod
	node    int
	readyAt time.Time

	// heldSince is zero unless a request is held.
	heldSince, lastUse time.Time
	agreed             string
	// busy means that something has changed since it was last found at rest.
	busy bool
}

func newWorld(s setup, clients []client, now time.Time) *world {
	w := &world{setup: s, now: now, free: slices.Clone(s.nodes)}
	for i, places := range s.nodes {
		w.nodes = append(w.nodes, &room.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Allocatable: model.Amounts{gpu: int64(places), corev1.ResourcePods: int64(places)},
		})
	}
	for i, c := range clients {
		a := &served{App: &app.App{Settings: s.settings}, places: s.sizes[i%len(s.sizes)], busy: true}
		a.Workload = &model.Workload{ObjectMeta: metav1.ObjectMeta{Name: c.name, UID: types.UID(c.name)}, Observed: true, RolledOut: true}
		asked := corev1.ResourceRequirements{Limits: corev1.ResourceList{gpu: *resource.NewQuantity(int64(a.places), resource.DecimalSI)}}
		a.Workload.SetPods(new(int32), nil, corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: asked}}}})
		w.apps = append(w.apps, a)
	}
	return w
}

func (w *world) nextID() string {
	w.serial++
	return fmt.Sprint(w.serial)
}

func (a *served) pods() []*model.Pod {
	if a.pod == nil {
		return nil
	}
	return []*model.Pod{a.pod}
}

// runKubernetes takes an app's pod one step further, and reports whether it could. A pod stops at once.
func (w *world) runKubernetes(a *served) bool {
	switch size := a.Workload.Size; {
	case size == 0 && a.pod != nil:
		if a.pod.Node != "" {
			w.free[a.node] += a.places
		}
		a.pod = nil
	case size == 0:
		return false
	case a.pod == nil:
		a.pod = &model.Pod{Needs: a.Workload.Needs, Unscheduled: &model.Unscheduled{Refused: true, Lacks: []corev1.ResourceName{gpu}}}
		a.pod.UID, a.pod.CreationTimestamp = types.UID(w.nextID()), metav1.NewTime(w.now)
	case a.pod.Node == "":
		// As Kubernetes does by default, it takes the emptiest node.
		if a.node = slices.Index(w.free, slices.Max(w.free)); w.free[a.node] < a.places {
			return false
		}
		w.free[a.node] -= a.places
		a.pod.Node, a.pod.Unscheduled, a.readyAt = w.nodes[a.node].Name, nil, w.now.Add(w.start)
	case !a.pod.Ready && !w.now.Before(a.readyAt):
		a.pod.Ready = true
	default:
		return false
	}
	return true
}

func (w *world) placesTaken() (taken int) {
	for i, places := range w.setup.nodes {
		taken += places - w.free[i]
	}
	return taken
}
