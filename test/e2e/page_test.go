//go:build cluster

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	corev1 "k8s.io/api/core/v1"
)

// browse opens a URL in Chromium, with or without JavaScript. It returns the function that says what the tab shows.
func browse(t *testing.T, url string, scripts bool) func() (title, url string) {
	t.Helper()
	profile, err := os.MkdirTemp("", "torpor-chromium") //nolint:usetesting // A removal that fails must not fail the test.
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	chromium := background(ctx, cmp.Or(os.Getenv("E2E_CHROMIUM"), "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-background-networking",
		"--disable-dev-shm-usage", "--no-proxy-server", fmt.Sprint("--blink-settings=scriptEnabled=", scripts), "--remote-debugging-port=0", "--user-data-dir="+profile, url)
	check(t, chromium.Start())
	t.Cleanup(func() {
		stop()
		_ = chromium.Wait()
		_ = os.RemoveAll(profile) // Its helpers may still write there.
	})
	return func() (string, string) {
		text, _ := os.ReadFile(filepath.Join(profile, "DevToolsActivePort")) // It is there once the browser runs.
		port, _, started := strings.Cut(string(text), "\n")
		var tabs []struct{ Type, Title, URL string }
		if started && json.Unmarshal(oneShot().do(ctx, http.MethodGet, "127.0.0.1:"+port+"/json/list", nil).body, &tabs) == nil {
			for _, tab := range tabs {
				if tab.Type == "page" {
					return tab.Title, tab.URL
				}
			}
		}
		return "", ""
	}
}

func TestBrowserGetsAPageThatMovesOnWhileOthersAreHeld(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, gated, setting("waiting-page", "true"))
	url := "http://" + s.address + "/page?item=42&size=m"
	plain, scripted := browse(t, url+"#reviews", false), browse(t, url+"#reviews", true)
	show := func(want string, plainURL ...string) func() bool {
		return func() bool {
			plainTitle, plainAt := plain()
			title, at := scripted()
			return strings.HasPrefix(plainTitle, want) && slices.Contains(plainURL, plainAt) && strings.HasPrefix(title, want) && at == url+"#reviews"
		}
	}
	eventually(t, "the browsers show the waiting page", show("Waking up", url, url+"#reviews"))
	wantText(t, s.await("is woken", func(now state) bool { return now.workload.Size > 0 }).LastWake.By, "GET /page from", "Chrome")

	a := oneShot().with("Accept", "text/html").do(t.Context(), http.MethodGet, s.address, nil)
	if a.status != http.StatusServiceUnavailable || a.header.Get("Retry-After") == "" || a.header.Get("Cache-Control") != "no-store" {
		t.Errorf("the page has status %d and the headers %v", a.status, a.header)
	}
	form := make(chan answer, 1)
	go func() { form <- oneShot().with("Accept", "text/html").echo(t.Context(), s.address+"/echo", 16) }()
	s.ungate()
	check(t, (<-form).err)
	eventually(t, "the browsers show the app", show("Hello from "+s.Name, url))
}

func TestPageShowsTheClassOfAFailure(t *testing.T) {
	t.Parallel()
	s := newNamespace(t).deploy(asleep, setting("waiting-page", "true"), container(func(c *corev1.Container) { c.Image = absentImage() }))
	var a answer
	eventually(t, "the page shows the failure", func() bool {
		a = oneShot().with("Accept", "text/html").do(t.Context(), http.MethodGet, s.address, nil)
		return a.header.Get("Torpor-Cause") == "image"
	})
	if wantText(t, string(a.body), "its image could not be pulled"); strings.Contains(string(a.body), "absent") {
		t.Error("the page names the image")
	}
	url := "http://" + s.address + "/page?item=42#reviews"
	page := openTab(t, url)
	page.text("window.old = true")
	page.click("Try again")
	eventually(t, "the page is loaded again", func() bool {
		again, _ := chromedp.Run(page.ctx, chromedp.Evaluate[bool]("!window.old")) // It fails while the page loads.
		return again
	})
	page.wantValue("location.href", url)
}
