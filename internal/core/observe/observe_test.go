package observe

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/index"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/netpol"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/stored"
)

// A rig is a cluster with one install for all namespaces, on a clock that stands still.
type rig struct {
	*Cluster
	// told has the workloads that changes have concerned.
	told map[types.UID]bool
}

func newRig(t *testing.T) *rig {
	now := time.Unix(2e9, 0)
	in := install.New("torpor", install.DefaultSpec(""))
	in.Renewed = now
	r := &rig{New(in, func() time.Time { return now }), map[types.UID]bool{}}
	r.Objects.Installs.Set(in)
	t.Cleanup(r.Changes.Workload.Subscribe(func(uid types.UID) { r.told[uid] = true }))
	return r
}

func meta(name string, set labels.Set) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "dev", Name: name, UID: types.UID(name), Labels: set}
}

// deploy adds a Deployment whose pods have its name as their app, and the label tier=web. Its UID is its name.
func (r *rig) deploy(name string, own labels.Set) *app.App {
	pods, deployments := labels.Set{"app": name, "tier": "web"}, r.Kinds()[0]
	deployments.Set(scaling.ReadObject(deployments.Kind, &appsv1.Deployment{ObjectMeta: meta(name, own), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: pods},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pods}},
	}}))
	return r.App(types.UID(name))
}

func (r *rig) serve(name string, selector labels.Set) {
	r.Objects.Services.Set(index.Pack(&corev1.Service{ObjectMeta: meta(name, nil), Spec: corev1.ServiceSpec{
		Selector: selector, ClusterIP: "10.0.0.1", IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol},
		Ports: []corev1.ServicePort{{Name: "web", Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}))
}

func (r *rig) see(name string) *Snapshot { return r.Snapshot(r.App(types.UID(name)), "", r.now()) }

func enrolled(more ...string) labels.Set {
	set, _ := labels.ConvertSelectorToLabelsMap(strings.Join(append(more, "torpor/enabled=true"), ","))
	return set
}

func names(apps []*app.App) (all []string) {
	for _, a := range apps {
		all = append(all, a.Workload.Name)
	}
	return all
}

func TestAppHasTheServicesThatSelectItsPodsAndAClaimForEachPort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy("shop", enrolled())
	r.serve("front", labels.Set{"app": "shop"})
	r.serve("other", labels.Set{"app": "wiki", "tier": "web"})
	claim, seen := stored.NewClaim("shop", "front", "web", ""), r.see("shop")
	if len(seen.Routes) != 1 || !seen.Routes[0].LacksPort || !slices.Equal(seen.Claims, []stored.PortClaim{claim}) || len(seen.Risks) > 0 {
		t.Errorf("it has the routes %+v, the claims %v and the risks %v", seen.Routes, seen.Claims, seen.Risks)
	}
}

func TestGroupJoinsThoseWithItsNameAndThoseBehindTheirServices(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	db := r.deploy("db", enrolled("torpor/group=stack"))
	r.deploy("api", enrolled("torpor/group=stack"))
	canary := r.deploy("canary", enrolled())
	if got := names(r.GroupOf(db).Apps); !slices.Equal(got, []string{"api", "db"}) || len(r.GroupOf(canary).Apps) > 0 {
		t.Errorf("without a Service, the group is %v", got)
	}
	r.serve("all", labels.Set{"tier": "web"})
	if got := names(r.GroupOf(canary).Apps); !slices.Equal(got, []string{"api", "canary", "db"}) {
		t.Errorf("behind one Service, the group is %v", got)
	}
	if leader, other := r.see("api"), r.see("canary"); len(leader.Claims) != 1 || len(other.Claims) > 0 || !other.Routes[0].Borrowed {
		t.Errorf("the leader has the claims %v, and the other %v", leader.Claims, other.Claims)
	}
}

func TestServiceThatAlsoSelectsAStrangerIsARisk(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy("shop", enrolled())
	r.deploy("stranger", nil)
	r.serve("all", labels.Set{"tier": "web"})
	if risks := fmt.Sprint(r.see("shop").Risks); !strings.Contains(risks, "shared-service") || !strings.Contains(risks, "deployment/stranger") {
		t.Errorf("the risks are %s", risks)
	}
}

func TestNamespaceEnrolsItsWorkloadsAndASubsetFollows(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy("shop", nil)
	all := r.NewSubset(func(*app.App) bool { return true })
	defer all.Close()
	before := names(all.Apps(r.now()))
	r.Objects.Namespaces.Set(&metav1.ObjectMeta{Name: "dev", ResourceVersion: "2", Labels: enrolled()})
	if after := names(all.Apps(r.now())); len(before) > 0 || !slices.Equal(after, []string{"shop"}) {
		t.Errorf("the apps were %v, and are %v", before, after)
	}
}

func TestChangeConcernsItsOwnAppsAndNoOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy("api", enrolled("torpor/group=stack"))
	r.deploy("db", enrolled("torpor/group=stack"))
	r.deploy("wiki", enrolled())
	for _, c := range []struct {
		what   string
		change func()
		want   []types.UID
	}{
		{"a Service", func() { r.serve("wiki", labels.Set{"app": "wiki"}) }, []types.UID{"wiki"}},
		{"a member", func() { r.deploy("db", enrolled("torpor/group=stack")) }, []types.UID{"api", "db"}},
		{"nobody's Service", func() { r.serve("other", labels.Set{"app": "other"}) }, nil},
	} {
		clear(r.told)
		c.change()
		if got := slices.Sorted(maps.Keys(r.told)); !slices.Equal(got, c.want) {
			t.Errorf("%s concerns %v", c.what, got)
		}
	}
}

func TestPortTableOutlastsTheLossOfItsConfigMap(t *testing.T) {
	t.Parallel()
	r, object := newRig(t), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "torpor", Name: stored.PortTableName}}
	claim := stored.NewClaim("be9cea19-1111-4222-8333-444455556666", "shop", "web", "")
	stored.PortTable{Next: 20001, Claims: map[int32]stored.PortClaim{20000: claim}}.Into(object)
	r.Objects.Ports.Set(object)
	saved := !r.Ports().Unsaved
	r.Objects.Ports.Swap(object, nil)
	if table := r.Ports(); !saved || !table.Unsaved || table.Port(claim) != 20000 {
		t.Errorf("the table is %+v", table)
	}
}

func TestCallerIsJudgedByThePoliciesOfTheApp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.deploy("shop", enrolled())
	for name, ip := range map[string]string{"friend": "10.1.0.1", "foe": "10.1.0.2"} {
		status := corev1.PodStatus{PodIP: ip, PodIPs: []corev1.PodIP{{IP: ip}}}
		r.Objects.Pods.Set(model.ReadPod(&corev1.Pod{ObjectMeta: meta(name, labels.Set{"app": name}), Status: status}))
	}
	friends := []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"app": "friend"}}}}
	r.Objects.Policies.Set(netpol.Read(&networkingv1.NetworkPolicy{ObjectMeta: meta("friends", nil), Spec: networkingv1.NetworkPolicySpec{
		PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: friends}},
	}}))
	for ip, want := range map[string]Verdict{"10.1.0.1": Allowed, "10.1.0.2": Denied, "10.1.0.3": Stranger} {
		if got := r.Judge(netip.MustParseAddr(ip), shop, intstr.FromInt32(8080)); got != want {
			t.Errorf("%s gets the verdict %d, want %d", ip, got, want)
		}
	}
}

func TestKindThatCannotBeListedShowsInEverySnapshot(t *testing.T) {
	t.Parallel()
	r, rung := newRig(t), 0
	r.deploy("shop", enrolled())
	defer r.Changes.Everything.Subscribe(func() { rung++ })()
	r.NoteKind("scaledobjects.keda.sh", errors.New("first"))
	r.NoteKind("scaledobjects.keda.sh", errors.New("second"))
	during := r.see("shop").Unread
	if r.NoteKind("scaledobjects.keda.sh", nil); during != "first" || r.see("shop").Unread != "" || rung != 2 {
		t.Errorf("it has said %q, and had all apps looked at %d times", during, rung)
	}
}
