//go:build cluster

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/cluster/savingsstore"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/savings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what the page shows, which must be true now.

// hangable returns the flag for a way to the API server, and a lock. While that is held, the server answers nothing new and
// closes nothing.
func hangable(t *testing.T) (flag string, hang sync.Locker) {
	t.Helper()
	target, err := url.Parse(clients.Config.Host)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // Its caller has given up.
	proxy.Transport, err = rest.TransportFor(clients.Config)
	check(t, err)
	var hung sync.RWMutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hung.RLock()
		hung.RUnlock() //nolint:gocritic,staticcheck // It only waits.
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return "--server=" + server.URL, &hung
}

func TestNative_PageFollowsNewKindsOutagesAndSavings(t *testing.T) {
	slow(t)
	t.Parallel()
	cache := cacheOperator()
	group := unique("late") + ".example"
	cache.apiVersion, cache.kind = group+"/v1", "Latecomer"
	p := newNamespace(t).install("dlx.replicas=1",
		`kinds=[{"name": "latecomers.`+group+`", "sleep": {"path": ".spec.power.state", "value": "off"}, "podLabels": {"test.example/cache": "{name}"}}]`)
	s := p.deploy(asleep)
	server, hang := hangable(t)
	page := openTab(t, serveUI(t, "-n", p.namespace, server))
	const connection = `document.querySelector("#connection").innerText.split(":")[0].replace(/ since.*/, "")`
	page.awaitValue(connection, "Live")

	late := p.operate(cache, gated)
	page.await(late.Name)

	p.create(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: old}, type: Warning, reason: Odd, message: it looks odd, lastTimestamp: %q,
		involvedObject: {kind: Service, namespace: %s, name: %s}}`, time.Now().Add(-20*time.Minute).UTC().Format(time.RFC3339), p.namespace, s.Name))
	page.click(p.namespace + " / " + s.Name)
	page.await("20 minutes ago: it looks odd")

	hang.Lock()
	resume := sync.OnceFunc(hang.Unlock)
	defer resume()
	page.awaitValue(connection, "Not live")
	page.await("the API server does not answer", "Wakes to 1 on a connection")
	page.do(chromedp.EmulateViewport(390, 300))
	page.wantValue(`(scrollTo(0, 9999), scrollY > 0 && document.querySelector("#connection").getBoundingClientRect().top > 0)`, "true")
	t.Log("A page that is opened during the hang names it too")
	page.load(chromedp.Reload())
	page.await("The cluster cannot be reached", "The API server does not answer")
	resume()
	page.awaitValue(connection, "Live")

	p.scalePart("autoscaler", 0)
	page.await("autoscaler in " + p.namespace + " is down: no pod is ready, so no app sleeps by itself")
	s.wantSavingsOnThePage(page)
}

// wantSavingsOnThePage keeps the books in the autoscaler's place, while the page is open. An app has slept since noon three
// days ago, and a dry run would have.
func (s *subject) wantSavingsOnThePage(page tab) {
	t := s.t
	t.Helper()
	page.text(`location.hash = "/savings?by=day&measure=cpu"`)
	page.await("By day")
	a, err := (&lookup.Finder{Clients: clients}).Enrolled(t.Context(), s.ref())
	check(t, err)
	now := time.Now()
	since := savings.Midnight(now).Add(-60 * time.Hour)
	a.Record.Savings = stored.Savings{Since: since}.Open(since, model.Requests{CPU: 100.001})
	a.Record.DryRun = stored.Savings{Since: since}.Open(since, model.Requests{CPU: 2})
	entries := []savings.Entry{savings.Read(a, now)}
	a.Settings.DryRun = true
	s.kubectl("delete", "configmap", "torpor-savings", "--ignore-not-found")
	_, err = savingsstore.Store{Clients: clients, Home: s.home}.Book(t.Context(), append(entries, savings.Read(a, now)), now)
	check(t, err)

	var want []string
	for _, item := range s.daily("--by", "day").Items {
		want = append(want, fmt.Sprintf("%s%s %.2f h", item.Group, map[bool]string{true: " (estimate)"}[item.DryRun], item.CPUHours))
	}
	if len(want) < 6 {
		t.Fatal("the report has only ", want)
	}
	page.awaitValue(`[...document.querySelectorAll("tbody tr")].map((row) => row.cells[0].innerText + " " + row.cells[2].innerText.replace(",", ""))`,
		strings.Join(want, ","))
	page.await("and an estimate of")
	page.text(`import("./dom.js").then((dom) => (window.dom = dom))`)
	for _, value := range []float64{0.004, 0.125, 0.375, 2.675, 7} {
		page.awaitValue(fmt.Sprintf("window.dom?.fixed(%v)", value), fmt.Sprintf("%.2f", value))
	}
}

func TestNative_PageShowsCallsPlacesAndThePlan(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	calls := func(callee *subject) option {
		return container(func(c *corev1.Container) { c.Env = []corev1.EnvVar{{Name: "URL", Value: "http://" + callee.Name}} })
	}
	db := p.deploy(asleep, oneCore)
	api := p.deploy(asleep, calls(db))
	web := p.deploy(asleep, calls(api))
	page := openTab(t, serveUI(t, "-n", p.namespace))
	page.click(p.namespace + " / " + api.Name)
	page.await("Who calls whom")
	page.wantValue(`[...document.querySelectorAll(".node")].sort((a, b) => a.offsetTop - b.offsetTop).map((node) => node.firstChild.innerText) + " " +
		document.querySelectorAll(".edge").length`, fmt.Sprintf("%s,%s,%s 2", web.Name, api.Name, db.Name))

	holder, waiter := p.deploy(asleep, gated, setting("places", "1")), p.deploy(asleep, gated, setting("places", "1"))
	page.click("Room")
	page.await("No app waits for room", "1 of 1 place free")
	wake := func(s *subject) {
		waking := background(t.Context(), root+"bin/torpor", "wake", "-n", p.namespace, s.Name)
		check(t, waking.Start())
		t.Cleanup(func() { _ = waking.Wait() }) // It waits for good.
	}
	wake(holder)
	page.await("deployment/" + holder.Name + " is starting")
	wake(waiter)
	page.await("0 of 1 place free", "1. deployment/"+waiter.Name, "Number 1")

	free, risky := p.deploy(notEnrolled, gated, oneCore), p.deploy(notEnrolled, gated, emptyDir("/data"))
	page.click("Plan")
	page.await("6 of 7", "torpor enable deployment/"+free.Name+" -n "+p.namespace, risky.Name, "No: a sleep would delete its data", "730.00 EUR")
}
