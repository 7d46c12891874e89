//go:build cluster

package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A page is torpor ui for one install's apps, in a Chromium of its own.
type page struct {
	*crowd
	link    string
	browser context.Context
}

func (c *crowd) openPage() *page {
	p := &page{crowd: c}
	server := exec.CommandContext(c.b.Context(), root+"bin/torpor", "ui", "--open=false", "-n", c.namespace) //nolint:gosec // The benchmark has made that name.
	out, err := server.StdoutPipe()
	check(c.b, err)
	check(c.b, server.Start())
	c.b.Cleanup(func() { _ = server.Wait() })
	_, err = fmt.Fscanf(out, "Torpor's page is at %s", &p.link)
	check(c.b, err)
	browser, stop := chromedp.NewExecAllocator(c.b.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(os.Getenv("E2E_CHROMIUM")), chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true))...)
	c.b.Cleanup(stop)
	p.browser, _ = chromedp.NewContext(browser)
	return p
}

func (p *page) number(expression string) float64 {
	value, err := chromedp.Run(p.browser, chromedp.Evaluate[float64]("Number("+expression+")"))
	check(p.b, err)
	return value
}

// untilShown returns the milliseconds from the start of cause until the page has a text.
func (p *page) untilShown(text string, cause func() error) float64 {
	began := time.Now()
	check(p.b, cause())
	eventually(p.b, "the page shows "+text, 10*time.Millisecond, func() bool {
		return p.number(fmt.Sprintf("document.body.innerText.includes(%q)", text)) == 1
	})
	return milliseconds(time.Since(began))
}

func (p *page) load() float64 {
	check(p.b, chromedp.Do(p.browser, chromedp.Navigate("about:blank")))
	return p.untilShown("Show more", func() error { return chromedp.Do(p.browser, chromedp.Navigate(p.link)) })
}

// search returns the milliseconds that a key takes, with its layout. Each of the two replaces nearly all rows.
func (p *page) search() float64 {
	return p.number(`(() => {
		const input = document.querySelector("[name=search]"), began = performance.now()
		for (input.value of ["app-1", ""]) input.dispatchEvent(new Event("input")) && document.body.offsetHeight
		return (performance.now() - began) / 2
	})()`)
}

// follow gives the first app a bad setting, which its row then quotes.
func (p *page) follow() float64 {
	value := rand.Text()
	return p.untilShown(value, func() error {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"torpor/idle-after": %q}}}`, value)
		_, err := p.Clients.Typed.Apps.Deployments(p.namespace).Patch(p.b.Context(), "app-0", types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

func BenchmarkPage(b *testing.B) {
	const rounds = 9
	some, all := newThousands(b, "127.0.0.15", 200, true).openPage(), newThousands(b, "127.0.0.16", 2000, true).openPage()
	loads := interleave(rounds, all.load, some.load)
	compare("Until the page shows its list, with 2,000 apps, ms", loads[0], "with 200", loads[1])
	keys := interleave(rounds, all.search, some.search)
	compare("A key in its search, ms", keys[0], "with 200", keys[1])
	changes := interleave(rounds, all.follow, some.follow)
	compare("From a change of an app until the page shows it, ms", changes[0], "with 200", changes[1])
}
