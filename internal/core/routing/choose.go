package routing

import (
	"fmt"
	"slices"

	"github.com/torpor/torpor/internal/core/model"
)

// Key is the setting that names a way.
const Key = model.Prefix + "routing"

// A Site is what decides whether a way can work for an app.
type Site struct {
	Routes []Route
	// LocalDLX means that the DLX runs in the app's namespace.
	LocalDLX bool
	// Refused means that the API server has refused a write of the app's redirect.
	Refused bool
}

// Choose returns the way to use for an app that wants one. If that cannot work, it returns one that can, so that a
// sleeping app still wakes, and says what the owner must change.
func Choose(wanted Name, site Site) (chosen Name, problem string) {
	way := wanted.way()
	switch traits := way.Traits(); {
	case traits.SelectsDLXPods && !site.LocalDLX:
		return Slice, fmt.Sprintf("%s is %s, which needs a DLX in the app's own namespace: give %s, or install Torpor there", Key, wanted, Slice)
	case traits.Fallback != "" && !slices.ContainsFunc(site.Routes, way.Suits):
		return traits.Fallback, fmt.Sprintf("%s is %s, which needs %s: add those, or give %s", Key, wanted, traits.Needs, traits.Fallback)
	case traits.Fallback != "" && site.Refused:
		return traits.Fallback, ""
	}
	return wanted, ""
}

// For returns the way that redirects one route of an app for which n was chosen.
func (n Name) For(r Route) Name {
	if IsHeadless(r.Service) {
		return Slice
	}
	if way := n.way(); !way.Suits(r) {
		return way.Traits().Fallback
	}
	return n
}
