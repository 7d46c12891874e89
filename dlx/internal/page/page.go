// Package page makes the page that a browser gets while an app starts.
package page

import (
	_ "embed" // For the built-in template.
	"html/template"
	"math"
	"os"
	"strings"
	"time"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/internal/core/fault"
)

// Refresh is the seconds after which the browser asks again.
const Refresh = 2

// mostPercent keeps the bar from promising an end that has not come.
const mostPercent = 95

//go:embed page.html
var builtIn string

// Data is all that a template is given. Its fields are a part of the contract.
type Data struct {
	// Host is the one that the browser has asked for.
	Host string
	// Again is the request's own URL, relative to itself, so that it holds behind an Ingress that rewrites paths.
	Again string
	// Elapsed, Expected and Refresh are seconds. Expected is 0 if the app has not started before.
	Elapsed, Expected, Refresh int
	// Percent is how far the start has come, and NextPercent how far it will have at the next refresh.
	Percent, NextPercent int
	// WaitsForRoom means that others have the room that the app needs. Place is its place in the queue from 1, or 0.
	WaitsForRoom bool
	Place        int
	// Failure is image, crash, no capacity, forbidden or timeout if the start has failed, and else empty.
	Failure string
}

// A Template is safe for concurrent use.
type Template struct{ parsed *template.Template }

// Load reads the template in a file. An empty path means the built-in one.
func Load(path string) (*Template, error) {
	text := []byte(builtIn)
	var err error
	if path != "" {
		if text, err = os.ReadFile(path); err != nil {
			return nil, fault.Wrap(err, "read --waiting-page")
		}
	}
	t := &Template{}
	t.parsed, err = template.New(path).Parse(string(text))
	for _, sample := range []gate.Progress{{}, {Elapsed: time.Second, Expected: time.Minute},
		{Elapsed: time.Hour, Expected: time.Minute}, {WaitsForRoom: true, Place: 2}, {Failure: "crash"}} {
		if err == nil {
			_, err = t.Render("shop.example", "/", sample)
		}
	}
	return t, fault.Wrap(err, "--waiting-page is not an html/template of Host, Again, Elapsed, Expected, Refresh, "+
		"Percent, NextPercent, WaitsForRoom, Place and Failure")
}

func again(target string) string {
	path, query, hasQuery := strings.Cut(target, "?")
	if hasQuery {
		return "?" + query
	}
	return "./" + path[strings.LastIndexByte(path, '/')+1:]
}

// Render returns the page for a request's host, and its path with its query.
func (t *Template) Render(host, target string, progress gate.Progress) (string, error) {
	percent := func(elapsed time.Duration) int {
		if progress.Expected == 0 {
			return 0
		}
		return int(min(100*elapsed/progress.Expected, mostPercent))
	}
	var page strings.Builder
	err := t.parsed.Execute(&page, Data{
		Host: fault.Cut(host, 100), Again: again(target),
		Elapsed: int(progress.Elapsed.Seconds()), Expected: int(math.Ceil(progress.Expected.Seconds())), Refresh: Refresh,
		Percent: percent(progress.Elapsed), NextPercent: percent(progress.Elapsed + Refresh*time.Second), Failure: progress.Failure,
		WaitsForRoom: progress.WaitsForRoom, Place: progress.Place,
	})
	return page.String(), err
}

// Navigates reports whether a request is a browser's for a page to show, given its method and its headers.
func Navigates(method string, header func(string) string) bool {
	if method != "GET" || header("Upgrade") != "" {
		return false
	}
	// A browser sends the mode to secure origins only.
	if mode := header("Sec-Fetch-Mode"); mode != "" {
		return mode == "navigate"
	}
	return header("X-Requested-With") == "" && strings.HasPrefix(header("Accept"), "text/html")
}
