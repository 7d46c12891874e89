package page

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
)

func TestPageShowsProgressOrTheClassOfAFailure(t *testing.T) {
	t.Parallel()
	builtIn, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	const reloads = `<meta http-equiv="refresh" content="2;url=./cart">`
	for progress, want := range map[gate.Progress]string{
		{}: "Its first wake",
		{Elapsed: 5 * time.Second, Expected: 20 * time.Second}: `aria-valuenow="25"`,
		{Elapsed: time.Minute, Expected: 20 * time.Second}:     `aria-valuenow="95"`,
		{WaitsForRoom: true, Place: 1}:                         "Next in the queue",
		{WaitsForRoom: true, Place: 3}:                         "Number 3 in the queue",
		{Failure: "image"}:                                     "its image could not be pulled",
	} {
		page, _ := builtIn.Render("<img>", "//elsewhere.example/cart", progress)
		if !strings.Contains(page, want) || strings.Contains(page, reloads) != (progress.Failure == "") || strings.Contains(page, "<img") || strings.Contains(page, "//") {
			t.Errorf("for %+v, want %q, no markup of the caller's and no link:\n%s", progress, want, page)
		}
	}
}

func TestTemplateCanBeReplacedAndABadOneIsRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"{{.Host}}{{.Again}} at {{.Percent}}%": "shop?item=42 at 50%",
		"{{if .Failure}}{{.Detail}}{{end}}":    "can't evaluate field Detail",
		"{{.Host":                              "unclosed action",
	} {
		path := filepath.Join(t.TempDir(), "page.html")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var got string
		if own, err := Load(path); err != nil {
			got = err.Error()
		} else {
			got, _ = own.Render("shop", "/cart?item=42", gate.Progress{Elapsed: time.Second, Expected: 2 * time.Second})
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

func TestOnlyABrowsersNavigationGetsThePage(t *testing.T) {
	t.Parallel()
	html := []string{"text/html,application/xhtml+xml"}
	for _, c := range []struct {
		method string
		header http.Header
		want   bool
	}{
		{"GET", http.Header{"Accept": html}, true},
		{"GET", http.Header{"Sec-Fetch-Mode": {"navigate"}}, true},
		{"POST", http.Header{"Accept": html, "Sec-Fetch-Mode": {"navigate"}}, false},
		{"GET", http.Header{"Accept": html, "Sec-Fetch-Mode": {"cors"}}, false},
		{"GET", http.Header{"Accept": html, "X-Requested-With": {"XMLHttpRequest"}}, false},
		{"GET", http.Header{"Accept": html, "Upgrade": {"websocket"}}, false},
		{"GET", http.Header{"Accept": {"application/json, text/html"}}, false},
		{"GET", http.Header{"Accept": {"*/*"}}, false},
	} {
		if Navigates(c.method, c.header.Get) != c.want {
			t.Errorf("%s with %v: want %t", c.method, c.header, c.want)
		}
	}
}
