package observe

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// calling adds an enrolled app with a Service, whose template names those of others.
func (r *rig) calling(name string, callees ...string) {
	r.serve(name, labels.Set{"app": name})
	r.working(name, callees...)
}

// working adds one without a Service.
func (r *rig) working(name string, callees ...string) {
	w := *r.deploy(name, enrolled()).Workload
	w.Template, w.IsStore = fmt.Sprint(callees), slices.Contains([]string{"db", "redis"}, name)
	for _, callee := range callees {
		w.Mentions = append(w.Mentions, types.NamespacedName{Name: callee})
	}
	r.Kinds()[0].Set(&w)
}

// record gives a Drowsy app the rest of its record.
func (r *rig) record(uid types.UID, record stored.Record) {
	w := *r.App(uid).Workload
	record.Version, record.UID, record.Install, record.Phase = 1, uid, "torpor", stored.PhaseDrowsy
	w.Annotations = map[string]string{stored.RecordKey: stored.Encode(record)}
	r.Kinds()[0].Set(&w)
}

func TestUseIsPassedDownAChainAndNotAroundARing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.calling("web", "api")
	r.calling("api", "search")
	r.calling("search", "api")
	called := stored.Record{KeptAwakeByEvidence: "an app calls it", EvidenceCode: keepawake.Called}
	r.record("api", called)
	r.record("search", stored.Record{})
	for name, c := range map[string]struct {
		web  stored.Record
		held bool
	}{"in use": {stored.Record{}, true}, "at risk": {stored.Record{KeptAwakeByRule: "a risk", RuleCode: keepawake.Risk}, false}} {
		r.record("web", c.web)
		if callers := r.see("search").Callers; len(callers) != 1 || callers[0].Holds != c.held {
			t.Errorf("with a frontend that is %s, the callers are %+v", name, callers)
		}
	}
}

func TestWakeNeedsWhatAnAppCallsAndNotWhoElseCallsThat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.calling("db")
	r.calling("redis")
	r.calling("web", "api")
	r.calling("api", "db", "redis", "nobody")
	r.calling("admin", "db")
	r.calling("model")
	r.working("worker", "redis")
	for name, want := range map[string]string{
		"web": "[api db redis web worker]", "admin": "[admin db]", "db": "[db]", "model": "[model]", "redis": "[redis worker]",
	} {
		if got := fmt.Sprint(slices.Sorted(slices.Values(names(r.NeededBy([]*app.App{r.App(types.UID(name))}))))); got != want {
			t.Errorf("%s needs %s, want %s", name, got, want)
		}
	}
	if risks := r.see("worker").Risks; len(risks) > 0 {
		t.Errorf("the worker has the risks %v", risks)
	}
	r.working("worker")
	if group := r.GroupOf(r.App("redis")).Apps; len(group) > 0 || len(r.see("worker").Risks) == 0 {
		t.Errorf("a worker that calls nothing has no risk, or is still in %v", names(group))
	}
}

func TestAppWithSecretsIsTakenToCallTheStoresOfItsOwnRelease(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for name, release := range map[string]string{"db": "shop", "api": "shop", "redis": "wiki", "model": ""} {
		r.calling(name)
		w := *r.App(types.UID(name)).Workload
		w.PodLabels, w.HidesHosts = labels.Merge(w.PodLabels, labels.Set{"app.kubernetes.io/instance": release}), !w.IsStore
		r.Kinds()[0].Set(&w)
	}
	for name, want := range map[types.UID]string{"api": "[api db]", "model": "[model]", "db": "[db]"} {
		if got := fmt.Sprint(names(r.NeededBy([]*app.App{r.App(name)}))); got != want {
			t.Errorf("%s needs %s, want %s", name, got, want)
		}
	}
	if db, redis := r.CallersOf(r.App("db")), r.CallersOf(r.App("redis")); len(db) != 1 || len(redis) != 0 {
		t.Errorf("the stores have %d and %d callers", len(db), len(redis))
	}
}

func TestAppsAreAGroupOnlyOnceEachIsSeenToCallTheOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.calling("web", "api")
	r.calling("api", "web")
	for callee, caller := range map[string]types.UID{"web": "api", "api": "web"} {
		if group := r.GroupOf(r.App("web")).Apps; len(group) > 0 {
			t.Fatal("a mere name makes a group")
		}
		r.record(types.UID(callee), stored.Record{Callers: stored.Callers{{UID: caller, At: r.now()}}})
	}
	if got := names(r.GroupOf(r.App("web")).Apps); !slices.Equal(got, []string{"api", "web"}) {
		t.Errorf("the group is %v", got)
	}
}

func TestOneMoreCallerOfADatabaseCostsTheSameAmongMany(t *testing.T) {
	allocations := func(callers int) float64 {
		r, added := newRig(t), 0
		add := func() {
			added++
			r.calling(fmt.Sprint("app-", added), "db")
			r.see(fmt.Sprint("app-", added))
		}
		for r.calling("db"); added < callers; {
			add()
		}
		return testing.AllocsPerRun(10, add)
	}
	if few, many := allocations(30), allocations(300); many > 1.5*few {
		t.Errorf("it takes %g allocations among 300, and %g among 30", many, few)
	}
}

func TestNameInAnotherNamespaceIsNeverTold(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.calling("db")
	pod := &corev1.Pod{ObjectMeta: meta("secret-project", nil), Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "10.1.0.1"}}}}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", Name: "secret-project", Controller: new(true)}}
	for namespace, want := range map[string]string{"dev": "statefulset/secret-project", "other": ""} {
		pod.Namespace = namespace
		read := model.ReadPod(pod)
		r.Objects.Pods.Set(read)
		if who, found := r.Identify(netip.MustParseAddr("10.1.0.1"), r.App("db"), false); !found || who.Name != want {
			t.Errorf("a pod of %s is named %q", namespace, who.Name)
		}
		r.Objects.Pods.Swap(read, nil)
	}
}

func TestInstallsDefaultsLieUnderThoseOfANamespace(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy("shop", nil)
	spec := install.DefaultSpec("")
	spec.Enrols, spec.Defaults = "env in (preview)", stored.Defaults{"torpor/idle-after": "30m", "torpor/keep-warm": "1h"}
	in := install.New("torpor", spec)
	in.Renewed, in.SpecText = r.now(), stored.Encode(spec)
	r.Objects.Installs.Set(in)
	for _, c := range []struct {
		namespace metav1.ObjectMeta
		enabled   bool
		idleAfter time.Duration
	}{
		{metav1.ObjectMeta{}, false, 30 * time.Minute},
		{metav1.ObjectMeta{Labels: labels.Set{"env": "preview"}}, true, 30 * time.Minute},
		{metav1.ObjectMeta{Labels: labels.Set{"env": "preview", "torpor/idle-after": "5m"}}, true, 5 * time.Minute},
		{metav1.ObjectMeta{Labels: labels.Set{"env": "preview", "torpor/enabled": "false"}, Annotations: labels.Set{"torpor/idle-after": "2m"}}, false, 2 * time.Minute},
	} {
		c.namespace.Name = "dev"
		r.Objects.Namespaces.Set(&c.namespace)
		if s := r.App("shop").Settings; s.Enabled != c.enabled || s.IdleAfter != c.idleAfter || s.KeepWarm != time.Hour {
			t.Errorf("under %v and %v, the settings are %+v", c.namespace.Labels, c.namespace.Annotations, s)
		}
	}
	for _, own := range []string{"kube-system", "torpor"} {
		if given := in.DefaultsFor(own, labels.Set{"env": "preview"}); len(given) != 2 {
			t.Errorf("%s gets %v", own, given)
		}
	}
}
