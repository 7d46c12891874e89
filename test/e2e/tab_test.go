//go:build cluster

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A tab is a page in Chromium. An exception or a breach of the page's policy fails its test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) tab {
	t.Helper()
	ctx, stop := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(cmp.Or(os.Getenv("E2E_CHROMIUM"), "chromium")), chromedp.NoSandbox, chromedp.Flag("no-proxy-server", true), chromedp.WSURLReadTimeout(patience))...)
	ctx, _ = chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	t.Cleanup(stop)
	reading.Go(func() {
		for message, err := range messages {
			if err == nil && (message.Type == chromedp.ConsoleException || strings.Contains(message.Text, "Content Security Policy")) {
				t.Error("the page has a fault: ", message.Text)
			}
		}
	})
	page := tab{t, ctx}
	page.load(chromedp.Navigate(url))
	return page
}

// load goes to a page, and loads it again until its scripts have come. Each node that joins is a change of the network,
// at which Chromium drops the requests that have no connection yet.
func (page tab) load(step chromedp.Action[chromedp.Void]) {
	page.t.Helper()
	eventually(page.t, "the page has loaded", func() bool {
		err := chromedp.Do(page.ctx, step)
		if err != nil && !strings.Contains(err.Error(), "ERR_NETWORK_CHANGED") {
			page.t.Fatal(err)
		}
		step = chromedp.Reload()
		return err == nil && page.text(`document.querySelector("main > noscript")`) == "null"
	})
}

func (page tab) do(steps ...chromedp.Action[chromedp.Void]) {
	page.t.Helper()
	check(page.t, chromedp.Do(page.ctx, steps...))
}

// text returns the value of an expression.
func (page tab) text(expression string) string {
	page.t.Helper()
	value, err := chromedp.Run(page.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		page.t.Fatal(err)
	}
	return value
}

func (page tab) await(texts ...string) {
	page.t.Helper()
	var shown string
	defer func() {
		if page.t.Failed() {
			page.t.Log("the page shows:\n", shown)
		}
	}()
	for _, text := range texts {
		eventually(page.t, "the page shows "+text, func() bool {
			shown = page.text("document.body.innerText")
			return strings.Contains(shown, text)
		})
	}
}

// press goes with the Tab key to the first control whose label or text begins so, and presses Enter.
func (page tab) press(text string) {
	page.t.Helper()
	eventually(page.t, "the Tab key reaches "+text, func() bool {
		for range 10 {
			page.do(chromedp.KeyEvent(kb.Tab))
			if strings.HasPrefix(page.text(`(one => one.matches("a, button") && (one.ariaLabel ?? one.innerText))(document.activeElement)`), text) {
				return true
			}
		}
		return false
	})
	page.do(chromedp.KeyEvent(kb.Enter))
}

// serveUI runs torpor ui, and returns its link.
func serveUI(t *testing.T, args ...string) (link string) {
	t.Helper()
	server := background(t.Context(), root+"bin/torpor", append([]string{"ui", "--open=false"}, args...)...)
	out, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	awaitReturn(t, "torpor ui prints its link", func() { _, _ = fmt.Fscanf(out, "Torpor's page is at %s", &link) })
	return link
}

// awaitValue waits until an expression has a value.
func (page tab) awaitValue(expression, want string) {
	page.t.Helper()
	var got string
	defer func() {
		if got != want {
			page.t.Logf("it is %q, and the page shows:\n%s", got, page.text("document.body.innerText"))
		}
	}()
	eventually(page.t, expression+" is "+want, func() bool {
		got = page.text(expression)
		return got == want
	})
}

func (page tab) wantValue(expression, want string) {
	page.t.Helper()
	if got := page.text(expression); got != want {
		page.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (page tab) wantNo(text string) {
	page.t.Helper()
	if shown := page.text("document.body.innerText"); strings.Contains(shown, text) {
		page.t.Errorf("the page shows %q:\n%s", text, shown)
	}
}

// control returns the expression for the first link or button whose label or text begins so.
func control(text string) string {
	return fmt.Sprintf(`[...(document.querySelector("dialog") ?? document).querySelectorAll("a, button, summary")]
		.find((one) => (one.ariaLabel ?? one.innerText).startsWith(%q))`, text)
}

// A spot is a point of the window.
type spot struct{ x, y float64 }

// spotOf returns the middle of a control.
func (page tab) spotOf(text string) (at spot) {
	page.t.Helper()
	page.awaitValue(control(text)+" !== undefined", "true")
	_, err := fmt.Sscan(page.text("(box => `${box.x + box.width / 2} ${box.y + box.height / 2}`)("+control(text)+".getBoundingClientRect())"), &at.x, &at.y)
	check(page.t, err)
	return at
}

// clickAt makes the first click of a series, or a later one.
func (page tab) clickAt(at spot, count int) {
	page.t.Helper()
	page.do(chromedp.MouseClickXY(at.x, at.y, chromedp.ClickCount(count)))
}

// click waits until a control is enabled, and clicks it with the mouse.
func (page tab) click(text string) {
	page.t.Helper()
	page.awaitValue("(one => one && one.ariaDisabled !== 'true')("+control(text)+")", "true")
	page.text(control(text) + `.scrollIntoView({block: "nearest", inline: "nearest"})`)
	page.clickAt(page.spotOf(text), 1)
}

// enter replaces the text of a field, and presses Enter.
func (page tab) enter(field, text string) {
	page.t.Helper()
	input := fmt.Sprintf(`document.querySelector("input[name=%s]")`, field)
	page.awaitValue(input+" !== null", "true")
	page.text(input + ".focus(), " + input + ".select()")
	page.do(chromedp.KeyEvent(kb.Backspace + text + kb.Enter))
}
