package status

import (
	"slices"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/observe"
)

// mostNodes is how many apps a graph takes in, beyond those that it is about.
const mostNodes = 40

// A Graph is who calls whom, around some apps of one namespace.
type Graph struct {
	// Layers have the names of Calls. Each caller is in an earlier layer than what it calls, except in a circle.
	Layers [][]string `json:"layers"`
	Edges  []Edge     `json:"edges"`
	// Cut means that some apps are left out.
	Cut bool `json:"cut"`
}

// An Edge is from a caller to what it calls.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// GraphOf returns the apps, all that they call and all that calls them, at any remove.
func GraphOf(cluster *observe.Cluster, apps []*app.App) Graph {
	g, namespace := Graph{Edges: []Edge{}}, apps[0].Workload.Namespace
	var names []string
	for _, a := range apps {
		names = append(names, a.Workload.String())
	}
	// follow goes one way only, so that a shared database does not bring in all of its other callers.
	follow := func(next func(Calls) []string, edge func(near, far string) Edge) {
		queue := slices.Clone(names[:len(apps)])
		for i := 0; i < len(queue); i++ {
			for _, a := range cluster.Named(namespace, queue[i]) {
				for _, far := range next(callsOf(cluster, a)) {
					if !slices.Contains(names, far) && len(names) >= len(apps)+mostNodes {
						g.Cut = true
						continue
					}
					names, queue, g.Edges = with(names, far), with(queue, far), with(g.Edges, edge(queue[i], far))
				}
			}
		}
	}
	follow(func(c Calls) []string { return c.Calls }, func(near, far string) Edge { return Edge{near, far} })
	follow(func(c Calls) []string { return c.CalledBy }, func(near, far string) Edge { return Edge{far, near} })
	g.Layers = layers(names, g.Edges)
	return g
}

func with[T comparable](all []T, one T) []T {
	if slices.Contains(all, one) {
		return all
	}
	return append(all, one)
}

// layers takes away those that nobody calls, again and again. Of a circle, it takes the first.
func layers(names []string, edges []Edge) (all [][]string) {
	for len(names) > 0 {
		layer := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.ContainsFunc(edges, func(e Edge) bool { return e.To == name && slices.Contains(names, e.From) })
		})
		if len(layer) == 0 {
			layer = []string{names[0]}
		}
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(layer, name) })
		all = append(all, layer)
	}
	return all
}
