//go:build cluster

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has apps that call each other, with the label on their Namespace and no group.

// A stack is a frontend, an api with a pool to PostgreSQL that polls Redis, and a worker that polls Redis too.
type stack struct{ web, api, db, redis, worker *subject }

// starts are how long the parts of a stack take. The api begins its own once it has its database.
type starts struct{ web, api, db time.Duration }

// probedEvery sets the seconds between the kubelet's probes, which are 10 by default.
func probedEvery(seconds int32) option {
	return container(func(c *corev1.Container) { c.ReadinessProbe.PeriodSeconds = seconds })
}

// deployPostgres has the exec probe that charts give PostgreSQL, and a database that outlasts its pod.
func (p place) deployPostgres(start time.Duration, options ...option) *subject {
	const script = `[ -d /data/db ] || { initdb -N -U postgres -A trust -D /data/db >/dev/null && echo 'host all all all trust' >>/data/db/pg_hba.conf; }
		sleep %g; exec postgres -D /data/db -k '' -h '*' -F -c dynamic_shared_memory_type=mmap`
	return p.deployStore(append([]option{postgres, container(func(c *corev1.Container) {
		c.Args, c.Ports = []string{"-c", fmt.Sprintf(script, start.Seconds())}, []corev1.ContainerPort{{ContainerPort: 5432}}
		c.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "exec pg_isready -U postgres -h 127.0.0.1"}}}
	}), pod(func(spec *corev1.PodSpec) {
		if c := spec.Containers[0]; !isNative() {
			spec.InitContainers = []corev1.Container{{
				Name: "open", Image: c.Image, Args: []string{"-c", "chmod 777 /data"}, VolumeMounts: c.VolumeMounts,
				SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64), RunAsNonRoot: new(false)}, // The volume is root's.
			}}
		}
	})}, options...)...)
}

func (p place) deployStack(takes starts, probed option) (s stack) {
	s.db, s.redis = p.deployPostgres(takes.db, probed), p.deployRedis(probed)
	s.api = p.deploy(notEnrolled, probed, args("-start", takes.api.String(), "-stop", "0", "-database", s.db.Name+":5432", "-queue", s.redis.Name+":6379"))
	s.web = p.deploy(notEnrolled, probed, args("-start", takes.web.String(), "-stop", "0", "-api", "http://"+s.api.Name))
	s.worker = p.deploy(notEnrolled, noService, args("-stop", "0", "-queue", s.redis.Name+":6379"))
	return s
}

func (s stack) all() []*subject { return []*subject{s.web, s.api, s.worker, s.redis, s.db} }

// page returns how long the answer took that needs all tiers.
func (s *subject) page(want string) time.Duration {
	s.t.Helper()
	began := time.Now()
	if a := oneShot().with("User-Agent", "Reviewer/1").do(s.t.Context(), http.MethodGet, s.address+"/data", nil); !strings.HasPrefix(string(a.body), want) || a.status != http.StatusOK {
		s.t.Fatalf("the page of %s is %d with %q: %v", s.Name, a.status, a.body, a.err)
	}
	return time.Since(began)
}

func (s *subject) awaitPage() {
	s.t.Helper()
	eventually(s.t, s.Name+" serves its page", func() bool {
		return oneShot().do(s.t.Context(), http.MethodGet, s.address+"/data", nil).status == http.StatusOK
	})
}

func TestStackSleepsByOneLabelAndStartsAllAtOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	needsLocalCluster(t)
	p := newNamespace(t)
	s, schedule, idleAfter := p.deployStack(starts{web: 2 * time.Second}, probedEvery(3)), "* * * * *", "1m"
	if isNative() {
		schedule, idleAfter = "@every 10s", "12s"
	}
	s.web.awaitPage()
	p.create(fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: tick}, spec: {schedule: %q, jobTemplate: {spec: {template: {spec: {
		restartPolicy: Never, containers: [{name: tick, image: %q, args: [-get, "http://%s/data"]}]}}}}}}`, schedule, image("sample"), s.api.Name) +
		"\n---\n" + cronJob("nightly", false))
	wantText(t, p.torpor("plan"), "5 of 5 could sleep")
	p.enrol(idleAfter)
	for _, one := range s.all() {
		one.awaitZero()
	}
	if !p.suspended("tick") || p.suspended("nightly") {
		t.Error("the CronJob that polls is not the only one that is suspended")
	}

	p.enrol("1h")
	s.web.page("42")
	first := s.web.state()
	for _, other := range s.all()[1:] {
		if woken := other.await("runs", func(now state) bool { return now.serving() == 1 }).LastWake; !woken.At.Before(first.LastWake.At.Add(2 * time.Second)) {
			t.Errorf("%s was woken only %s after the frontend, by %s", other.Name, woken.At.Sub(first.LastWake.At), woken.By)
		}
	}
	eventually(t, "the CronJob runs again", func() bool { return !p.suspended("tick") })
	wantText(t, p.torpor("why", s.api.Name), "by the wake of deployment/"+s.web.Name, "Called by:", "cronjob/tick", "statefulset/"+s.db.Name)
	s.db.awaitWhy("in use, by deployment/" + s.api.Name)
	summary := p.torpor("why", "namespace/"+p.namespace)
	if wantText(t, summary, "has 5 apps", "deployment/"+s.web.Name+", ", "(Reviewer/1)"); strings.Count(summary, "\n") > 14 {
		t.Error("the summary is too long")
	}
	t.Log(summary)
	p.kubectl("delete", "cronjob", "tick")
}

func TestNative_SharedDatabaseWakesWithEitherAppAndStaysUpForOne(t *testing.T) {
	slow(t)
	t.Parallel()
	p, team := newNamespace(t), anotherNamespace(t)
	p.enrol("1h")
	db, apart := p.deployPostgres(0, asleep, probedEvery(1)), p.deploy(asleep)
	near := p.deploy(asleep, inPath, probedEvery(1), args("-stop", "0", "-database", db.Name+":5432"))
	// Nothing in its template names the database, as with a Secret.
	far := team.deploy(asleep, gated, inPath, probedEvery(1), args("-stop", "0", "-database", db.address+":5432"))

	asleep := [](func() []int32){near.history(), apart.history()}
	answered := callLater(t, far.address+"/echo", 1)
	far.ungate()
	answered()
	far.page("42")
	db.await("knows its caller", func(now state) bool { return len(now.Callers) == 1 })
	why := p.torpor("why", db.Name)
	if wantText(t, why, "an app of another namespace"); strings.Contains(why+p.kubectl("get", "statefulsets,events", "-o", "yaml"), far.Name) ||
		strings.Contains(team.torpor("why", far.Name), db.Name) {
		t.Error("one namespace learns a name from the other:\n", why)
	}
	stopped := p.torporLater("sleep", db.Name)
	team.torpor("sleep", far.Name)
	stopped()
	answered = callLater(t, far.address+"/echo", 1)
	caller := far.current().UID
	db.await("wakes before its caller has a running pod", func(now state) bool { return now.LastWake.For == caller && now.serving() == 1 })
	far.ungate()
	answered()
	far.page("42")
	near.wantSizes(asleep[0], 0)
	apart.wantSizes(asleep[1], 0)

	t.Log("A pool keeps its database up, however silent it is")
	near.page("42")
	team.torpor("sleep", far.Name)
	db.annotate("idle-after", "2s")
	db.awaitRedirected()
	db.staysUpFor(8 * time.Second)
	near.page("42")
	near.annotate("idle-after", "2s")
	db.awaitZero()
}

func TestNative_AllThatAUsedAppCallsStaysUp(t *testing.T) {
	slow(t)
	t.Parallel()
	p, team := newNamespace(t), anotherNamespace(t)
	brief := setting("idle-after", "3s")
	last, apart := team.deploy(inPath, brief, asleep), p.deploy(inPath, brief)
	api := p.deploy(inPath, brief, asleep, args("-stop", "0", "-api", "http://"+last.Name+"."+team.namespace))
	web := p.deploy(inPath, brief, asleep, args("-stop", "0", "-api", "http://"+api.Name))
	visitor := web.steady(keepAlive(), 500*time.Millisecond, 64)
	web.page("Hello from " + last.Name)
	last.awaitKeptUp(keepawake.Called)
	api.awaitKeptUp(keepawake.Called)
	wantText(t, p.torpor("why", api.Name), "deployment/"+web.Name+" calls it, and is up")
	apart.awaitZero()
	last.staysUpFor(2 * settle)
	visitor.stop()
	last.awaitZero()
	api.awaitZero()
}

func TestNative_ShortJobsOfItsGroupLeaveAnAppsIdleTimeAlone(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(inPath, setting("group", "shop"))
	s.awaitDrowsy()
	began := time.Now()
	for i := range 5 {
		p.create(fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: tick-%d, labels: {torpor/group: shop}}, spec: {template: {spec: {
			restartPolicy: Never, containers: [{name: tick, image: %q, args: [-get, "http://%s"]}]}}}}`, i, image("sample"), s.address))
		p.kubectl("wait", "--for=condition=Complete", fmt.Sprint("job/tick-", i))
	}
	ended := time.Now()
	eventually(t, "no DLX pod reports their calls as use", func() bool {
		leases, err := clients.Typed.Coordination.Leases(p.home).List(t.Context(), metav1.ListOptions{})
		check(t, err)
		return !slices.ContainsFunc(leases.Items, func(lease coordinationv1.Lease) bool {
			return strings.HasPrefix(lease.Name, "report-") &&
				(lease.Spec.RenewTime.Time.Before(ended) || stored.ReadReport(&lease).Use(s.current().UID).LastUse.After(began))
		})
	})
}

func TestNative_WaitingPageFollowsTheWholeStack(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	api := p.deploy(args("-start", "5s"), asleep)
	web := p.deploy(args("-api", "http://"+api.Name), setting("waiting-page", "true"), asleep)
	browser := oneShot().with("Accept", "text/html").with("Sec-Fetch-Mode", "navigate")
	browser.timeout = 3 * time.Second
	var shownWithPod bool
	eventually(t, "the page gives way to the app", func() bool {
		serves := web.state().serving() > 0
		a := browser.do(t.Context(), http.MethodGet, web.address+"/data", nil)
		if a.err != nil {
			t.Fatal("the browser hangs: ", a.err)
		}
		shownWithPod = shownWithPod || serves && a.status == http.StatusServiceUnavailable
		return a.status == http.StatusOK
	})
	if web.awaitHandedBack(); !shownWithPod {
		t.Error("the page was never shown while only the api was missing")
	}
}

func TestNative_AppThatIsStartedInVainIsNotStartedAgain(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	model := p.deploy(asleep)
	router := p.deploy(args("-stop", "0", "-api", "http://"+model.Name), asleep)
	router.call()
	model.awaitRedirected()
	model.await("has started", func(now state) bool { return now.Phase == stored.PhaseDrowsy && now.FullyRedirected })
	// The DLX serves a pod before it is Ready, and a start that a sleep cuts short says nothing of what the app calls.
	router.await("has started", func(now state) bool { return !now.Started.IsZero() })
	p.torpor("sleep", router.Name)
	model.await("has noted it", func(now state) bool { return len(now.Callers) == 1 && now.Callers[0].Unseen })
	p.torpor("sleep", model.Name)
	sizes := model.history()
	router.call()
	router.awaitHandedBack()
	model.wantSizes(sizes, 0)
	router.page("Hello from " + model.Name)
	wantText(t, model.state().LastWake.By, "GET /data from deployment/"+router.Name)
}

// TestCostOfAStack is a part of make bench, and only reports. Each app has the kubelet's default probe period. In the stack, the
// frontend takes 3 s, the database 4 s, and the api 5 s once it has its database. Each app of the chain takes 3 s. The baselines
// are those delays alone, without the start of a pod or a program.
func TestCostOfAStack(t *testing.T) {
	const rounds = 7
	p, q := newNamespace(t), anotherNamespace(t)
	s := p.deployStack(starts{web: 3 * time.Second, api: 5 * time.Second, db: 4 * time.Second}, probedEvery(10))
	chain := []*subject{q.deploy(notEnrolled, probedEvery(10), args("-start", "3s", "-stop", "0"))}
	for range 4 {
		chain = slices.Insert(chain, 0, q.deploy(notEnrolled, probedEvery(10), args("-start", "3s", "-stop", "0", "-api", "http://"+chain[0].Name)))
	}
	for _, c := range []struct {
		place
		first       *subject
		all         []*subject
		what, page  string
		slowestPart time.Duration
	}{
		{p, s.web, s.all(), "The first page of a stack with PostgreSQL and Redis, s", "42", 9 * time.Second},
		{q, chain[0], chain, "The first page of a chain of five apps, s", "Hello", 3 * time.Second},
	} {
		c.first.awaitPage()
		c.enrol("1h")
		var times []float64
		for range rounds {
			c.torpor("sleep", "namespace/"+c.namespace)
			awaitClock(t, time.Now().Add(2*time.Second))
			times = append(times, c.first.page(c.page).Seconds())
			for _, one := range c.all {
				one.await("has started", func(now state) bool { return now.serving() == 1 && now.Phase != stored.PhaseWaking })
			}
		}
		slices.Sort(times)
		fmt.Printf("| %s | %.2f (%.2f to %.2f) | its slowest chain: %g | %.2f |\n", c.what, times[rounds/2], times[0], times[rounds-1],
			c.slowestPart.Seconds(), times[rounds/2]/c.slowestPart.Seconds())
	}
}
