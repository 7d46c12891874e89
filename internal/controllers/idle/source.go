// Package idle gathers the evidence of an app's use, and has the life cycle judge it. source.go lists the sources.
package idle

import (
	"context"
	"time"

	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
)

// A Source knows something about the use of apps. The judge calls it from one goroutine, so it may keep what it has
// learnt without a lock. What the DLX has seen needs no source, since the life cycle observes that itself.
type Source interface {
	// Gather is called once a round, with every app that has a record and a size above zero. It does all of the source's
	// I/O, and holds up the round while it does, so it must bound its waits. It forgets apps that it is no longer given.
	Gather(ctx context.Context, cluster *observe.Cluster, apps []*app.App, now time.Time)

	// Evidence is then called for each app, and does no I/O. It returns the zero value for an app that the source has
	// nothing against. To keep one up it sets KeepAwake, also when it should know and does not: missing evidence never
	// means idle. For what may be a passing burst, it sets Doubt. Either reason is stored, so it must not hold a count or
	// a time that changes every round.
	Evidence(subject Subject, now time.Time) lifecycle.Evidence
}

// A Subject is an app that is being judged. One that is judged with its group may be at zero, or have no record.
type Subject struct {
	*app.App
	// Pods are its own. GroupPods are those of its whole group, if it has company, or its own if those are a cluster.
	Pods, GroupPods []*model.Pod
	Seen            *lifecycle.Observation
	Circle          Circle
}

// Options say which apps are judged, and how the sources reach what they ask.
type Options struct {
	// Serves is a namespace, or install.AllNamespaces.
	Serves string
	// Interval is the pause between rounds. Without one, the judge waits for a host to call Review.
	Interval           time.Duration
	KubeletInsecureTLS bool
	Prometheus         Prometheus
}

// newSources returns every source. Where several keep an app awake, torpor why shows the first. Add a new one here.
func newSources(env *loop.Env, options Options) ([]Source, error) {
	kubelets, err := newKubelets(env.Clients, options.KubeletInsecureTLS)
	if err != nil {
		return nil, err
	}
	return []Source{&busyProbes{}, new(newCounters(env.Log, kubelets.read)), &queries{prometheus: options.Prometheus}}, nil
}
