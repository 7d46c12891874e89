package status

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/cache"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/controllers/idle"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/observe"
	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/stored"
)

// hoursInMonth is a twelfth of a year, as clouds count it.
const hoursInMonth = 730

// A Plan is all that torpor plan shows. Its JSON is a part of the CLI's contract.
type Plan struct {
	Items []Prospect `json:"items"`
	// Total is of all workloads, and CanSleep of those that could sleep.
	Total    Demand `json:"total"`
	CanSleep Demand `json:"canSleep"`
	Currency string `json:"currency,omitempty"`
	// Notes say what the plan could not take into account.
	Notes []string `json:"notes"`
}

// A Prospect is what enrolment would mean for one workload.
type Prospect struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	Enrolled  bool   `json:"enrolled"`
	CanSleep  bool   `json:"canSleep"`
	// Routing is left out for a workload without a Service.
	Routing      string     `json:"routing,omitempty"`
	RoutingCause string     `json:"routingCause,omitempty"`
	Obstacles    []Obstacle `json:"obstacles"`
	Calls
	Size int32 `json:"size"`
	Demand
	// Idleness is left out without --watch, and for a workload that had no counters.
	Idleness *Idleness `json:"idleness,omitempty"`
}

// An Obstacle keeps a workload up.
type Obstacle struct {
	Code    keepawake.Code `json:"code"`
	Risk    risk.Name      `json:"risk,omitempty"`
	Problem string         `json:"problem"`
	Cure    string         `json:"cure"`
}

// Demand is what some workloads request, with all of their pods.
type Demand struct {
	Workloads int     `json:"workloads"`
	CPU       float64 `json:"cpu"`
	MemoryGiB float64 `json:"memoryGiB"`
	GPUs      float64 `json:"gpus"`
	// MonthlyCost is nil without prices, and MonthlySaving without a watch too.
	MonthlyCost   *float64 `json:"monthlyCost,omitempty"`
	MonthlySaving *float64 `json:"monthlySaving,omitempty"`
}

// Idleness has shares from 0 to 1, of the time for which a workload was watched.
type Idleness struct {
	Seconds     float64 `json:"seconds"`
	IdleShare   float64 `json:"idleShare"`
	AsleepShare float64 `json:"asleepShare"`
}

func (d Demand) plus(more Demand) Demand {
	add := func(a, b *float64) *float64 {
		if a == nil || b == nil {
			return cmp.Or(a, b)
		}
		return new(*a + *b)
	}
	return Demand{
		d.Workloads + more.Workloads, d.CPU + more.CPU, d.MemoryGiB + more.MemoryGiB, d.GPUs + more.GPUs,
		add(d.MonthlyCost, more.MonthlyCost), add(d.MonthlySaving, more.MonthlySaving),
	}
}

// Title names the workload in a message.
func (p Prospect) Title() string { return model.KindName(p.Kind, p.Name) + " in " + p.Namespace }

// A Planner foresees what becomes of apps in a cluster that pretends that they are enrolled.
type Planner struct {
	*cache.Cache
	// Prices and Watched may be nil.
	Prices  *Prices
	Watched map[types.UID]idle.Idleness

	chosen    func(*app.App) bool
	forbidden []string
	foreseen  map[types.UID]foresight
}

// Unnamed returns whether a plan of a namespace, or of all for an empty one, has a workload that nobody has named.
func Unnamed(scope string) func(*app.App) bool {
	return func(a *app.App) bool {
		namespace := a.Workload.Namespace
		inScope := namespace == scope || scope == metav1.NamespaceAll && (a.Known() || !install.IsSystem(namespace))
		return inScope && (a.Enrollable() || a.Known())
	}
}

// OpenPlanner reads a cluster for a plan of the chosen workloads, and must be closed. One that has opted out is taken for
// enrolled only if it is named.
func OpenPlanner(ctx context.Context, clients *kube.Clients, scope string, chosen, named func(*app.App) bool) (*Planner, error) {
	cached, forbidden, err := cache.OpenForPlan(ctx, clients, scope, func(a *app.App) bool {
		return chosen(a) && (!a.Settings.OptedOut || named(a))
	})
	return &Planner{Cache: cached, chosen: chosen, forbidden: forbidden}, err
}

// Chosen returns the workloads of the plan, in order.
func (p *Planner) Chosen() (apps []*app.App) {
	for _, uid := range p.Workloads() {
		if a := p.App(uid); a != nil && p.chosen(a) {
			apps = append(apps, a)
		}
	}
	slices.SortFunc(apps, func(a, b *app.App) int { return model.Compare(a.Workload, b.Workload) })
	return apps
}

type foresight struct {
	routing   stored.Routing
	obstacles []Obstacle
}

// Plan foresees the chosen workloads.
func (p *Planner) Plan() Plan {
	plan := Plan{Items: []Prospect{}, Notes: []string{}}
	if p.foreseen = map[types.UID]foresight{}; p.Prices != nil {
		plan.Currency = p.Prices.Currency
	}
	for _, a := range p.Chosen() {
		item := p.prospect(a)
		if plan.Items, plan.Total = append(plan.Items, item), plan.Total.plus(item.Demand); item.CanSleep {
			plan.CanSleep = plan.CanSleep.plus(item.Demand)
		}
		if problem := p.Watched[a.Workload.UID].Problem; problem != "" && !slices.Contains(plan.Notes, problem) {
			plan.Notes = append(plan.Notes, problem)
		}
	}
	if len(p.forbidden) > 0 {
		plan.Notes = append(plan.Notes, "this account may not read "+strings.Join(p.forbidden, ", ")+", so an obstacle may be missing")
	}
	if unread := p.Unread(); unread != "" {
		plan.Notes = append(plan.Notes, "an obstacle may be missing, since this cannot "+unread)
	}
	return plan
}

func (p *Planner) prospect(a *app.App) Prospect {
	w, own := a.Workload, p.foresee(a)
	requests := w.Requests.Times(float64(a.FullSize()))
	item := Prospect{
		Namespace: w.Namespace, Name: w.Name, Kind: w.Kind.Name, Enrolled: a.Record != nil, Size: a.FullSize(),
		Routing: own.routing.Way, RoutingCause: fault.Text(own.routing.Because), Obstacles: own.obstacles, Calls: callsOf(p.Cluster, a),
		Demand: Demand{Workloads: 1, CPU: requests.CPU, MemoryGiB: requests.Memory, GPUs: requests.GPU},
	}
	for _, keeper := range p.KeepersOf(a) {
		if len(item.Obstacles) == 0 && len(p.foresee(keeper).obstacles) > 0 {
			name := observe.NameFor(keeper.Workload, w.Namespace)
			item.Obstacles = []Obstacle{{Code: keepawake.Called, Problem: name + " needs it, and stays up", Cure: "let that sleep"}}
		}
	}
	item.CanSleep = len(item.Obstacles) == 0
	if p.Prices != nil {
		item.MonthlyCost = new(p.Prices.Of(requests.Times(hoursInMonth)))
	}
	if found := p.Watched[w.UID]; found.Watched > 0 {
		seconds := found.Watched.Seconds()
		item.Idleness = &Idleness{seconds, found.Idle.Seconds() / seconds, found.Asleep.Seconds() / seconds}
		if p.Prices != nil && item.CanSleep {
			item.MonthlySaving = new(*item.MonthlyCost * item.Idleness.AsleepShare)
		}
	}
	return item
}

func (p *Planner) foresee(a *app.App) foresight {
	if known, found := p.foreseen[a.Workload.UID]; found {
		return known
	}
	seen := p.Snapshot(a, "", time.Now()).Observation
	f := foresight{obstacles: []Obstacle{}}
	if seen.Question.Of != "" {
		f.routing = seen.Routing
	}
	for _, found := range seen.Risks {
		problem, cure := split(found.Detail)
		f.obstacles = append(f.obstacles, Obstacle{keepawake.Risk, found.Name, problem, strings.Join(slices.DeleteFunc(
			[]string{cure, found.Acceptance()}, func(text string) bool { return text == "" }), "; or ")})
	}
	if rule := lifecycle.LastingRule(seen, time.Now()); rule.Exists() {
		problem, cure := split(rule.Message)
		f.obstacles = append(f.obstacles, Obstacle{rule.Code, "", problem, cure})
	}
	if a.Settings.OptedOut {
		f.obstacles = []Obstacle{{Code: keepawake.Restoring, Problem: "it has opted out", Cure: "run torpor enable " + a.Workload.String()}}
	}
	p.foreseen[a.Workload.UID] = f
	return f
}

// split parts a message, which gives the way out after a colon.
func split(message string) (problem, cure string) {
	problem, cure, _ = strings.Cut(fault.Text(message), ": ")
	return problem, cure
}

// CSV returns a row for each workload.
func (p Plan) CSV() [][]string {
	optional := func(value *float64) string {
		if value == nil {
			return ""
		}
		return number(*value)
	}
	rows := [][]string{strings.Fields("namespace kind name enrolled canSleep routing codes problems cures size cpu memoryGiB gpus " +
		"monthlyCost idleShare asleepShare monthlySaving currency")}
	for _, item := range p.Items {
		var codes, problems, cures []string
		for _, o := range item.Obstacles {
			codes, problems, cures = append(codes, o.Name()), append(problems, o.Problem), append(cures, o.Cure)
		}
		var idleShare, asleepShare string
		if item.Idleness != nil {
			idleShare, asleepShare = number(item.Idleness.IdleShare), number(item.Idleness.AsleepShare)
		}
		rows = append(rows, []string{
			cell(item.Namespace), cell(item.Kind), cell(item.Name), strconv.FormatBool(item.Enrolled), strconv.FormatBool(item.CanSleep),
			cell(item.Routing), strings.Join(codes, " "), cell(strings.Join(problems, "\n")), cell(strings.Join(cures, "\n")),
			strconv.Itoa(int(item.Size)), number(item.CPU), number(item.MemoryGiB), number(item.GPUs), optional(item.MonthlyCost),
			idleShare, asleepShare, optional(item.MonthlySaving), cell(p.Currency),
		})
	}
	return rows
}

// Name returns its risk, or else its code.
func (o Obstacle) Name() string { return cmp.Or(string(o.Risk), string(o.Code)) }
