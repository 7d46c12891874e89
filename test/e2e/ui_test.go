//go:build cluster

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/settings"
)

func TestDeveloperRunsAnEnvironmentFromThePageByKeyboard(t *testing.T) {
	slow(t)
	t.Parallel()
	const markup = "<img src=x onerror=alert(1)>"
	p := newNamespace(t)
	link := serveUI(t, "-n", p.namespace, p.developer())
	address, _, _ := strings.Cut(link, "#")
	page := openTab(t, address)
	page.await("You are not signed in")
	page.text(fmt.Sprintf("location.href = %q", link))
	page.await("No app is enrolled yet")

	web := p.deploy(asleep, setting("group", "shop"))
	broken := p.deploy(asleep, withImage(absentImage()))
	page.await("2 apps in the namespace "+p.namespace, web.Name, "Asleep")
	page.do(chromedp.KeyEvent("/"), chromedp.KeyEvent("nothing"))
	page.await("Nothing matches")
	page.press("Clear the filters")
	page.do(chromedp.KeyEvent(broken.Name))
	page.await("All1\n")
	// The first question about the wake is dropped, as at a change of the network.
	page.text(`(real => fetch = (url, options) => url.includes("act?id=") ? (fetch = real, Promise.reject(new TypeError())) : real(url, options))(fetch)`)
	page.press("Wake " + broken.Name)
	page.await("Failed", "absent")
	broken.annotate("idle-after", markup)
	page.press(p.namespace)
	page.await("its image could not be pulled", markup)

	page.press("Fleet")
	page.press(p.namespace + " / shop")
	page.await("A group of 1 app", "The last hour", web.Name+"."+p.namespace+":80")
	page.press("Keep awake for")
	page.await("it is held awake until", "by torpor ui")
	web.awaitDirect()
	page.press("End the hold")
	web.await("has no hold", func(now state) bool { return now.workload.Annotations[settings.AwakeUntilKey] == "" })
	emptyDir("/data")(web.manifest)
	web.release("keeps-data", true, "")
	web.awaitRule(keepawake.Risk)
	web.awaitRolledOut()
	page.press("Sleep")
	page.await("a sleep would delete its data")
	page.press("Delete the data and sleep")
	page.await("because someone asked for it")
	web.awaitAsleep()

	// A developer cannot list namespaces, and so names the next.
	second := anotherNamespace(t)
	second.kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--serviceaccount="+p.namespace+":developer")
	seen := second.deploy(asleep)
	page.press("Fleet")
	page.enter("namespace", second.namespace)
	page.await("1 app in the namespace " + second.namespace)
	page.click("Wake " + seen.Name)
	page.await("You may not change deployments in " + second.namespace + ": ask for a Role that allows patch\n")
	page.wantNo("API group")
	page.enter("namespace", "kube-system")
	page.await("Which namespace is yours?", "You may not read deployments in kube-system")
	page.enter("namespace", p.namespace)
	page.await("2 apps in the namespace " + p.namespace)

	page.press("Savings")
	page.await("By workload", web.Name, "may not read the daily totals", "may not read the prices")
	page.wantNo("savings.prices")
	if page.do(chromedp.EmulateViewport(360, 700)); page.text("document.documentElement.scrollWidth") != "360" {
		t.Error("the page is wider than a phone")
	}
}

func TestPageActsOnlyForItsOwnTabOrWithTheCallersToken(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s := p.deploy(asleep)
	order := fmt.Appendf(nil, `{"targets": [{"namespace": %q, "target": %q}], "action": "wake"}`, p.namespace, s.Name)
	address, key, _ := strings.Cut(strings.TrimPrefix(serveUI(t), "http://"), "/#key=")
	want := func(what string, a answer, status int) {
		t.Helper()
		if a.status != status || a.header.Get("Access-Control-Allow-Origin") != "" || !strings.Contains(a.header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s gets %d with %v: %s %v", what, a.status, a.header, a.body, a.err)
		}
	}
	want("a read without the key", oneShot().do(t.Context(), http.MethodGet, address+"/api/fleet", nil), http.StatusUnauthorized)
	want("a wrong key", oneShot().with("X-Torpor-Key", "wrong").do(t.Context(), http.MethodPost, address+"/api/act", order), http.StatusUnauthorized)
	want("another site", oneShot().with("X-Torpor-Key", key).with("Sec-Fetch-Site", "same-site").do(t.Context(), http.MethodPost, address+"/api/act", order), http.StatusForbidden)

	// The shared install serves the page in the cluster.
	p.developer()
	home := place{t: t, namespace: clusterHome}
	inCluster := home.kubectl("get", "service", "torpor-ui", "-o", "jsonpath={.spec.clusterIP}")
	as := func(account string) caller {
		return oneShot().with("Authorization", "Bearer "+strings.TrimSpace(p.kubectl("create", "token", account)))
	}
	want("no token", oneShot().do(t.Context(), http.MethodPost, inCluster+"/api/act", order), http.StatusUnauthorized)
	want("a false token", oneShot().with("X-Forwarded-Access-Token", "false").do(t.Context(), http.MethodGet, inCluster+"/api/fleet", nil), http.StatusUnauthorized)
	want("a token without rights", as("default").do(t.Context(), http.MethodPost, inCluster+"/api/act", order), http.StatusForbidden)
	want("a developer who asks for all", as("developer").do(t.Context(), http.MethodGet, inCluster+"/api/fleet", nil), http.StatusForbidden)
	if s.current().Size > 0 {
		t.Fatal("one of those has woken it")
	}
	want("a developer", as("developer").do(t.Context(), http.MethodPost, inCluster+"/api/act", order), http.StatusOK)
	s.await("is woken", func(now state) bool { return now.LastWake.By == "torpor ui" })
}
