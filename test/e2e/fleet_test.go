//go:build cluster

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/cluster/savingsstore"
	"github.com/torpor/torpor/internal/core/savings"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the commands that serve many apps at once, and the savings that outlast them.

func oneCore(m *manifest) {
	m.template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
}

// developer returns the flag of an account that may edit the place's namespace, and nothing else.
func (p place) developer() string {
	p.t.Helper()
	p.kubectl("create", "serviceaccount", "developer")
	p.kubectl("create", "rolebinding", "developer", "--clusterrole=admin", "--serviceaccount="+p.namespace+":developer")
	return "--as=system:serviceaccount:" + p.namespace + ":developer"
}

func TestCommandsTakeManyAppsAndGoOnPastAFailure(t *testing.T) {
	t.Parallel()
	first, second, team := newNamespace(t), anotherNamespace(t), "team="+unique("team")
	web, worker, other := first.deploy(notEnrolled, asleep), first.deploy(notEnrolled, asleep, noService), second.deploy(notEnrolled, asleep)
	first.kubectl("label", "namespace", first.namespace, second.namespace, team)
	other.kubectl("label", "deployment", other.Name, "torpor/enable=true")
	wantText(t, second.torpor("status"), other.Name, "it is not enrolled, and torpor/enable is not a setting: the nearest is torpor/enabled")
	other.kubectl("label", "deployment", other.Name, "torpor/enable-")

	wantText(t, first.torpor("enable", "namespace", "-l", team, "--group", "preview", "-o", "name"), "namespace/"+first.namespace+"\n", "namespace/"+second.namespace+"\n")
	web.awaitAsleep()
	other.awaitAsleep()
	wantText(t, first.torpor("status", "-A", "-l", team, "-o", "wide"), "GROUP", other.Name, "wakes to 1 with its group")

	var woken struct {
		Items []struct {
			Name, Result, Error string
			Until               time.Time
		}
	}
	out, err := execute(t.Context(), "", root+"bin/torpor", "wake", "-n", first.namespace, "nobody", web.Name, "namespace/"+second.namespace, "--for", "3h", "-o", "json")
	check(t, json.NewDecoder(strings.NewReader(out)).Decode(&woken))
	if got := woken.Items; err == nil || len(got) != 3 || got[0].Result != "failed" || got[1].Result != "awake" || time.Until(got[2].Until) < 2*time.Hour || !strings.Contains(out, "1 of 3 have failed") {
		t.Fatalf("wake ends with %v: %s", err, out)
	}
	first.torpor("wake", "group/preview", "--for", "3h")
	wantText(t, first.torpor("wake", web.Name, "--for", "1h"), "held until ")
	for _, s := range []*subject{web, worker} {
		if until, _ := time.Parse(time.RFC3339, s.current().Annotations[settings.AwakeUntilKey]); time.Until(until) > time.Hour || time.Until(until) < 0 {
			t.Errorf("the later hold has left %s one until %s", s.Name, until)
		}
	}
	wantText(t, first.torpor("wake", web.Name, "--for", "0"), "no longer held")
	for _, s := range []*subject{web, worker} {
		if metav1.HasAnnotation(s.current().ObjectMeta, settings.AwakeUntilKey) {
			t.Errorf("the hold of %s has not ended", s.Name)
		}
	}

	wantText(t, first.torpor("sleep", "-A", "-l", team), web.Name, worker.Name, other.Name)
	developer := first.developer()
	wantText(t, first.torpor("why", "--all", developer), web.Name, worker.Name, "Fell asleep:", "because someone asked for it", web.Name+"."+first.namespace+":80")
	wantText(t, first.torpor("why", "group/preview", "-o", "yaml"), "items:", "phase: Asleep")
	if out := first.torpor("doctor", developer); strings.Contains(out, "no Torpor serves") || !strings.Contains(out, "may not look") {
		t.Error("for a developer, doctor says: ", out)
	}
	for _, command := range []string{"status", "doctor", "report", "report --since 7d", "why --all", "wake web", "sleep --all"} {
		wantText(t, first.torporFails(1, append(strings.Fields(command), "-n", "absent")...), `the namespace "absent" does not exist`)
	}
	wantText(t, first.torpor("disable", "group/preview"), "restored", web.Name, worker.Name)
	web.wantRestored()
}

func (p place) daily(args ...string) (all status.DailySavings) {
	p.t.Helper()
	check(p.t, json.NewDecoder(strings.NewReader(p.torpor(append([]string{"report", "-o", "json"}, args...)...))).Decode(&all))
	return all
}

func TestSavingsOutlastADeletedNamespace(t *testing.T) {
	t.Parallel()
	p, team := newNamespace(t), unique("team")
	p.kubectl("label", "namespace", p.namespace, "team="+team)
	s := p.deploy(asleep, oneCore)
	var before status.Saving
	eventually(t, "it has slept for a while", func() bool { before = p.savings(s.Name).Total; return before.AsleepSeconds > 3 })
	wantText(t, p.torpor("report", "--since", "7d", p.developer()), s.Name, "may not read the daily totals")

	p.kubectl("delete", "namespace", p.namespace)
	var after status.DailySavings
	eventually(t, "the totals have it", func() bool {
		after = p.daily("-A", "--since", "7d", "--by", "team", "-l", "team="+team)
		return after.Total.CPUHours >= before.CPUHours
	})
	// The shared install has prices.
	if got := after.Items; len(got) != 1 || got[0].Group != team || after.Currency != "EUR" || *got[0].Money != 0.5*got[0].CPUHours {
		t.Errorf("the report is %+v", after)
	}
	wantText(t, p.torpor("report", "--by", "namespace", "-o", "csv"), "date,by,group,", after.Until+",namespace,"+p.namespace+",false,")
}

func TestThirteenMonthsOfTotalsAreKeptAndNoMore(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(asleep, oneCore)
	a, err := (&lookup.Finder{Clients: clients}).Enrolled(t.Context(), s.ref())
	check(t, err)
	shelf, began := savingsstore.Store{Clients: clients, Home: p.namespace}, savings.Midnight(time.Now()).Add(savings.Day)
	now := began
	for ; now.Before(began.AddDate(0, 16, 0)); now = now.Add(10 * savings.Day) {
		_, err := shelf.Book(t.Context(), []savings.Entry{savings.Read(a, now)}, now)
		check(t, err)
	}
	days := func() (hours string, faults []error) {
		sheets, faults, err := shelf.Sheets(t.Context(), []savings.Entry{savings.Read(a, now)}, savings.Oldest(now), now)
		check(t, err)
		return fmt.Sprintf("%.0f", status.SumUp(sheets, savings.Query{Since: savings.Oldest(now), By: "day", Selector: labels.Everything()}, nil, now).Total.CPUHours), faults
	}
	if got, faults := days(); got != fmt.Sprint(now.Sub(savings.Oldest(now)).Hours()) || faults != nil {
		t.Errorf("one core has saved %s hours since %s, with %v", got, savings.Oldest(now), faults)
	}
	list, err := clients.Typed.Core.ConfigMaps(p.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "torpor/role=savings"})
	check(t, err)
	for _, month := range list.Items {
		if len(month.BinaryData) > 4 || len(list.Items) > 15 {
			t.Errorf("%s has %d sheets, among %d ConfigMaps", month.Name, len(month.BinaryData), len(list.Items))
		}
	}

	if homes, err := savingsstore.Homes(t.Context(), clients); !slices.Contains(homes, p.namespace) {
		t.Errorf("totals without an install are not found: there are those of %v, and %v", homes, err)
	}

	p.kubectl("patch", "configmap", "torpor-savings", "-p", `{"binaryData": {"books": "AAAA"}}`)
	if damage, err := shelf.Book(t.Context(), []savings.Entry{savings.Read(a, now)}, now); err != nil || !errors.As(damage, new(stored.DamagedError)) {
		t.Fatalf("damaged books give %v and %v", damage, err)
	}
	if got, faults := days(); got != fmt.Sprint(now.Sub(savings.Oldest(now)).Hours()-240) || faults != nil {
		t.Errorf("after the damage, which costs the ten days since the last booking, it has saved %s hours, with %v", got, faults)
	}
}

func (s *subject) heldUntil() time.Time {
	s.t.Helper()
	var shown struct{ Items []status.App }
	check(s.t, json.NewDecoder(strings.NewReader(s.torpor("status", s.Name, "-o", "json"))).Decode(&shown))
	return shown.Items[0].HeldUntil
}

func TestNative_HoldsEndWithTheSleepOfTheirGroupAndNotBefore(t *testing.T) {
	slow(t)
	t.Parallel()
	p, grouped := newNamespace(t), setting("group", "shop")
	p.kubectl("annotate", "namespace", p.namespace, settings.AwakeUntilKey+"=2100-01-01T00:00:00Z")
	all := []*subject{
		p.deploy(fakeReady, noService, grouped, emptyDir("/data")), p.deploy(fakeReady, noService, grouped),
		p.deploy(fakeReady, noService, grouped), p.deploy(fakeReady, noService, grouped),
	}
	own, others, ended, inherited := all[0], all[1], all[2], all[3]
	wantText(t, p.torpor("wake", own.Name, "--for", "3h"), "Warning: this shortens the hold of deployment/"+own.Name)
	p.torpor("wake", others.Name, "--for", "5h")
	p.torpor("wake", ended.Name, "--for", "0")

	wantText(t, p.torporFails(1, "sleep", own.Name), "delete its data")
	if own.heldUntil().IsZero() || others.heldUntil().IsZero() || !ended.heldUntil().IsZero() || inherited.heldUntil().IsZero() {
		t.Fatal("a sleep that was refused has changed a hold")
	}
	out := p.torpor("sleep", "group/shop", "--accept", "loses-data")
	for _, s := range all {
		if says := strings.Contains(out, "has ended the hold of deployment/"+s.Name); says != (s != ended) {
			t.Errorf("of %s, the sleep says: %s", s.Name, out)
		}
	}
	p.torpor("wake", "group/shop")
	for _, s := range all {
		if until := s.heldUntil(); !until.IsZero() {
			t.Errorf("%s is held until %s after a sleep", s.Name, until)
		}
	}
}

func TestNative_WaitsOfManyAppsOverlapAndAreNamedInALog(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	all := []*subject{p.deploy(notEnrolled, governed)}
	for range 11 {
		all = append(all, p.deploy(notEnrolled, fakeReady, noService))
	}
	for _, command := range []string{"enable", "sleep", "wake", "disable"} {
		out, err := executeWithProgress(t.Context(), "", root+"bin/torpor", command, "--all", "-n", p.namespace)
		check(t, err)
		for _, s := range all {
			wantText(t, out, s.Name+" in "+p.namespace+" is ")
		}
		switch command {
		case "enable":
			all[0].awaitHandedBack()
		case "sleep":
			wantText(t, out, "Waiting: statefulset/"+all[0].Name, "its sleep waits for callers to forget the addresses of service/"+all[0].governor)
		}
	}
}
