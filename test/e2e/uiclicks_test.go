//go:build cluster

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has the page under a mouse: a click does what was meant, and the person's place is kept.

func named(name string) option {
	return func(m *manifest) {
		m.Name, m.Labels["app"], m.template.Labels["app"] = name, name, name
		m.services = nil
	}
}

func labelled(key, value string) option { return func(m *manifest) { m.Labels[key] = value } }

// phaseOfRow is the expression for the badge in the row with a name.
func phaseOfRow(name string) string {
	return control("Wake "+name+" ") + `?.closest("li").querySelector(".badge").innerText`
}

func (s *subject) hold() time.Time {
	until, _ := time.Parse(time.RFC3339, s.current().Annotations[settings.AwakeUntilKey])
	return until
}

func TestNative_RowsStayUnderThePointerAndADoubleClickIsOne(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	first, second := p.deploy(named("a-first"), asleep, fakeReady), p.deploy(named("b-second"), asleep, fakeReady)
	broken, stopped := p.deploy(named("c-broken"), asleep, withImage(absentImage())), p.deploy(named("d-stopped"), asleep, fakeReady)
	stopped.awaitZero()
	p.torpor("scale", stopped.Name, "--replicas", "0")
	page := openTab(t, serveUI(t, "-n", p.namespace))
	page.do(chromedp.EmulateViewport(390, 1100))
	page.await("Asleep3", "Stopped1")
	page.wantValue(control("Sleep d-stopped")+".ariaDisabled", "true")
	// A page that is out of date may send that all the same.
	page.text(fmt.Sprintf(`import("./actions.js").then(({act}) => act([{namespace: %q, target: "deployment/d-stopped"}], {action: "sleep"}))`, p.namespace))
	page.await("It is stopped: it was scaled to zero by hand")

	page.press("Asleep")
	page.await("3 environments")
	at, below := page.spotOf("Wake a-first"), page.spotOf("Wake b-second")
	page.clickAt(at, 1)
	page.awaitValue(phaseOfRow(first.Name), "Awake")
	page.clickAt(at, 2)
	page.clickAt(at, 1)
	page.click("Wake c-broken")
	page.awaitValue(phaseOfRow(broken.Name), "Failed")
	page.await("At ", "absent", "Asleep1")
	if now := page.spotOf("Wake b-second"); now != below || first.state().SleepRequest.ID != "" || first.current().Size != 1 || second.current().Size != 0 {
		t.Errorf("the second row has moved from %v to %v, and the sizes are %d and %d", below, now, first.current().Size, second.current().Size)
	}
	page.wantValue(control("Sleep c-broken")+".ariaDisabled", "false")
	page.wantValue("document.documentElement.scrollWidth <= 390", "true")

	// The failure goes once the app has recovered.
	p.kubectl("set", "image", "deployment/"+broken.Name, "sample="+image("sample"))
	page.awaitValue(phaseOfRow(broken.Name), "Awake")
	page.wantNo("absent")
	broken.await("may sleep, with its broken pod gone", func(now state) bool {
		return now.workload.RolledOut && !now.workload.Unfinished && len(now.pods) == 1 && now.Unproven == ""
	})

	page.press("Awake")
	p.torpor("wake", second.Name)
	page.await("Awake3", "3 environments")
	page.wantValue("document.activeElement.innerText", "Awake3")
	page.click("Sleep these")
	page.await("Put 3 environments to sleep?")
	page.click("Sleep 3")
	for _, s := range []*subject{first, second, broken} {
		page.awaitValue(phaseOfRow(s.Name), "Asleep")
	}
	page.click("Tidy")
	page.await("Nothing matches")
	page.click("Clear the filters")
	page.click("Wake these")
	page.click("Wake 3")
	page.await("Awake3", "Stopped1")
}

func TestNative_PageAsksBeforeItCutsAHoldShort(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	web, db := p.deploy(named("web"), fakeReady, setting("group", "shop")), p.deploy(named("db"), fakeReady, setting("group", "shop"))
	web.awaitHandedBack()
	page := openTab(t, serveUI(t, "-n", p.namespace))
	page.click("web, ")
	at := page.spotOf("Keep awake for")
	page.clickAt(at, 1)
	page.await("It is kept awake until")
	page.awaitValue(control("End the hold")+".ariaDisabled", "false")
	if page.clickAt(at, 2); page.spotOf("Keep awake for") != at || time.Until(web.hold()) < 2*time.Hour {
		t.Fatal("a double click has moved its button, or has left a hold until ", web.hold())
	}

	p.torpor("wake", web.Name, "--for", "2d")
	page.click("Keep awake for")
	page.await("Held until", "by deployment/web")
	if time.Until(web.hold()) < 24*time.Hour {
		t.Fatal("the hold has been shortened unasked")
	}
	page.click("Shorten the hold")
	page.await("This shortens the hold")
	page.click("End the hold")
	page.await("The hold has ended")

	p.torpor("wake", db.Name, "--for", "2d")
	page.click("Sleep")
	page.await("Held until", "by deployment/db")
	if now := web.state(); now.SleepRequest.ID != "" || now.Phase != stored.PhaseAwake {
		t.Fatal("it has been put to sleep unasked: ", now.Record)
	}
	page.click("End the hold and sleep")
	page.await("It is asleep", "The sleep has ended the hold of deployment/db")

	p.kubectl("delete", "deployment", web.Name)
	page.await("It is gone", "It has been deleted")
	page.wantNo("check the name")
}

func TestNative_PageKeepsThePlaceAndReadsFiltersAsTheCommandsDo(t *testing.T) {
	slow(t)
	t.Parallel()
	p := newNamespace(t)
	var manifests strings.Builder
	for i := range 60 {
		m := newManifest(named(fmt.Sprint("app-", i)), asleep, labelled("team", []string{"web", "ops", "data"}[i%3]))
		if i < 6 {
			setting("group", "shop")(m)
		}
		manifests.WriteString(m.String())
	}
	p.create(manifests.String())
	page := openTab(t, serveUI(t))
	page.enter("search", "namespace/"+p.namespace)
	page.await("All55\n", "50 of 55 environments")
	page.click("Show more")
	page.await("app-59")
	const rows = `document.querySelectorAll(".row").length`
	place := page.text("(scrollTo(0, 1e6), scrollY)")
	page.click(p.namespace + " / app-59")
	page.await("An app in " + p.namespace)
	for _, comeBack := range []func(){func() { page.text("history.back()") }, func() { page.load(chromedp.Reload()) }} {
		comeBack()
		page.awaitValue(rows, "55")
		page.awaitValue("scrollY > 1000 && scrollY", place)
	}

	page.enter("label", "team in (web,ops)")
	page.await("All37\n", "37 environments")
	page.enter("label", "team in web")
	page.await("The filter cannot be read", "expected: '('")
	page.enter("label", "")
	page.enter("search", "ns/"+p.namespace+" group/shop")
	page.await("All1\n", "1 environment")
}
