// Package risk finds the ways in which sleep could harm an app. It does no I/O. Checks lists them.
package risk

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/torpor/torpor/internal/core/addon"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

// AcceptKey is the setting that names the risks that an app's owner accepts.
const AcceptKey = model.Prefix + "accept"

// A Check looks for one risk. An app that has it does not sleep on idleness, and wakes if it appears during sleep.
type Check interface {
	// Traits are the same at every call.
	Traits() Traits

	// Find says what puts the app at risk and names the object, or returns "". It is pure, and runs at every step of
	// every app. Its answer is stored, so the same app must give the same words. A sleep must not make it
	// find anything, or it would undo that sleep.
	Find(app App) string
}

// A Name is how torpor/accept and torpor why name a risk.
type Name string

// Traits describe a risk.
type Traits struct {
	Name Name
	// Acceptable means that an owner may accept the risk, and that torpor sleep does so for one sleep, but for LosesData.
	Acceptable bool
	// Meaning is its line in the reference, as Markdown.
	Meaning string
}

// Checks returns every check, the gravest first. Add a new one here.
func Checks() []Check {
	return []Check{
		kubeSystem{}, torporItself{}, deletesVolumes{}, sharedService{},
		losesData{}, podLabel{}, noWaker{}, job{}, webhook{}, networkPolicy{}, noPlaceholder{}, owned{}, headless{}, udp{},
	}
}

// An App is a workload, with the objects around it that can put it at risk. Each list is sorted by name.
type App struct {
	Workload *model.Workload
	// Parts are the workloads that an operator has made for it, or the one that has its pod template.
	Parts []*model.Workload
	// Services select its pods, and are as their owner wrote them.
	Services []*corev1.Service
	// ByPodLabel names the other Services that select its pods, or may.
	ByPodLabel []string
	// Routing is the way in which those that are not headless are redirected.
	Routing routing.Name
	// LeftAlone are the headless ones among them that are not redirected, because someone has accepted that.
	LeftAlone []string
	// Sharers are pods and workloads that one of Services also selects, and that cannot sleep and wake with the app.
	Sharers []Sharer
	// HasOtherWaker means that a schedule, a query, an autoscaler or its group could wake it.
	HasOtherWaker bool

	// MissingPolicies are the NetworkPolicies that the DLX needs. BlindTo names one whose callers it cannot tell apart.
	MissingPolicies []stored.MissingPolicy
	BlindTo         string
	// NeedsPlaceholder says why it does, and NoPlaceholder why it can have none.
	NeedsPlaceholder, NoPlaceholder string
	// Addons name the app or one of Services, or may select it: by being in its namespace or for the whole cluster.
	Addons []*addon.Object
}

// A Sharer is something else that one of the app's Services selects.
type Sharer struct{ Service, Other string }

// firstService names the first of the app's Services that has a quality and says so, or returns "".
func (a App) firstService(has func(corev1.ServiceSpec) bool, says string) string {
	for _, service := range a.Services {
		if has(service.Spec) {
			return "service/" + service.Name + " " + says
		}
	}
	return ""
}

// addons returns those of the app's Addons that have a role.
func (a App) addons(role addon.Role) []*addon.Object {
	return slices.DeleteFunc(slices.Clone(a.Addons), func(o *addon.Object) bool { return o.Role != role })
}

// A Risk is a way in which sleep could harm one app.
type Risk struct {
	Name       Name
	Detail     string
	Acceptable bool
}

func (r Risk) String() string {
	if r.Name == LosesData {
		return fmt.Sprintf("risk %[1]s: %[2]s (give it a persistent volume, add %[1]s to %[3]s, or run torpor sleep --accept %[1]s)",
			r.Name, r.Detail, AcceptKey)
	}
	if r.Acceptable {
		return fmt.Sprintf("risk %s: %s (to accept it, add %s to %s)", r.Name, r.Detail, r.Name, AcceptKey)
	}
	return fmt.Sprintf("risk %s: %s (this cannot be accepted)", r.Name, r.Detail)
}

// Acceptance says how to accept the risk, or returns "" if it cannot be.
func (r Risk) Acceptance() string {
	switch {
	case r.Name == LosesData:
		return fmt.Sprintf("give it a persistent volume, or add %s to %s", r.Name, AcceptKey)
	case r.Acceptable:
		return fmt.Sprintf("add %s to %s, to accept that", r.Name, AcceptKey)
	}
	return ""
}

// Find returns the risks of an app that its owner has not accepted, the gravest first.
func Find(app App, accepted []Name) []Risk {
	var risks []Risk
	for _, check := range Checks() {
		if traits, detail := check.Traits(), check.Find(app); detail != "" && !slices.Contains(accepted, traits.Name) {
			risks = append(risks, Risk{traits.Name, detail, traits.Acceptable})
		}
	}
	return risks
}

// AcceptableNames returns the values that torpor/accept takes.
func AcceptableNames() []Name {
	var names []Name
	for _, check := range Checks() {
		if traits := check.Traits(); traits.Acceptable {
			names = append(names, traits.Name)
		}
	}
	return append(names, vouchers()...)
}

// OpenedMainPorts reports whether some accepted risks say that a firewall which Torpor cannot read has been opened for the
// DLX's main range of ports.
func OpenedMainPorts(accepted []Name) bool {
	return slices.ContainsFunc([]Name{"firewall", "cni-policy", NetworkPolicy}, func(name Name) bool {
		return slices.Contains(accepted, name)
	})
}
