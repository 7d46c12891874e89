package make_test

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

const (
	anyOfTheFour = "^/github.com/(nuclio|v3io)/"
	allFour      = "nuclio/errors nuclio/logger nuclio/zap v3io/scaler-types"
)

// useProxy has Go ask a proxy that answers status for the paths that match, and leaves the others to rest.
func (c *checkout) useProxy(paths string, status int, rest http.Handler, then string) *httptest.Server {
	matching := regexp.MustCompile(paths)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if matching.MatchString(r.URL.Path) {
			http.Error(w, "not served", status)
		} else {
			rest.ServeHTTP(w, r)
		}
	}))
	c.t.Cleanup(proxy.Close)
	c.env = append(c.env, "GOPROXY="+proxy.URL+","+then)
	return proxy
}

// useHollowProxy serves every other module with nothing in it, so it works whether or not the real ones can be had.
func (c *checkout) useHollowProxy(paths string, status int) *httptest.Server {
	c.write("go.sum", "")
	return c.useProxy(paths, status, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		module, file, _ := strings.Cut(r.URL.Path[1:], "/@v/")
		switch version := strings.TrimSuffix(file, path.Ext(file)); path.Ext(file) {
		case ".info":
			_, _ = fmt.Fprintf(w, `{"Version": %q}`, version) //nolint:gosec // Only Go reads it.
		case ".mod":
			_, _ = fmt.Fprintln(w, "module", module) //nolint:gosec // Only Go reads it.
		default:
			_ = zip.NewWriter(w).Close()
		}
	}), "direct")
}

func (c *checkout) wantStandIns(refused, want string) {
	c.t.Helper()
	line := "The module proxy refuses " + refused + ": building against stand-ins (see docs/contributing.md)\n"
	if out := c.run("make", "--silent", "modules"); out != line {
		c.t.Errorf("make says %q, want %q", out, line)
	}
	var replaced []string
	for _, match := range regexp.MustCompile(`replace github.com/(\S+)`).FindAllStringSubmatch(c.read("go.work"), -1) {
		replaced = append(replaced, match[1])
	}
	if got := strings.Join(replaced, " "); got != want {
		c.t.Errorf("go.work replaces %s, want %s", got, want)
	}
}

func TestStandInsAreUsedOnlyWhileAndWhereTheProxyRefuses(t *testing.T) {
	t.Parallel()
	c := newCheckout(t)
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound, http.StatusGone} {
		c.useHollowProxy(anyOfTheFour, status)
		c.wantStandIns(allFour, allFour)
	}
	c.useHollowProxy("nuclio/zap/.*zip", http.StatusForbidden)
	c.wantStandIns("nuclio/zap", "nuclio/zap")

	c.useHollowProxy("^$", 0)
	if out := c.run("make", "--silent", "modules"); out != "" || c.has("go.work") || c.has(".standins") {
		t.Errorf("the modules are served, and their stand-ins are left, or make says %q", out)
	}
}

func TestLoggersStandInBringsZapsWithIt(t *testing.T) {
	t.Parallel()
	c := newCheckout(t)
	c.useHollowProxy("nuclio/logger", http.StatusForbidden)
	c.wantStandIns("nuclio/logger", "nuclio/logger nuclio/zap")
}

func TestProxyThatFailsIsAnErrorAndNoRefusal(t *testing.T) {
	t.Parallel()
	c := newCheckout(t)
	for _, status := range []int{http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusBadGateway} {
		c.useHollowProxy(anyOfTheFour, status)
		c.wantFailure(http.StatusText(status), "make", "build")
	}
	c.useHollowProxy("^$", 0).Close()
	c.wantFailure("connection refused", "make", "build")
	c.useHollowProxy("^$", 0)
	c.write("go.sum", read(t, root+"/go.sum"))
	c.wantFailure("checksum mismatch", "make", "build")
	if c.has("go.work") {
		t.Error("make has turned to stand-ins")
	}
}

func TestDevelopersOwnWorkspaceIsLeftAlone(t *testing.T) {
	t.Parallel()
	const own = "go 1.26.8\n\nuse .\n"
	c := newCheckout(t)
	c.write("go.work", own)
	c.useHollowProxy(anyOfTheFour, http.StatusForbidden)
	c.wantFailure("move yours away", "make", "build")
	c.useHollowProxy("^$", 0)
	if c.run("make", "modules"); c.read("go.work") != own {
		t.Error("go.work has changed")
	}
}

func goEnv(t *testing.T, name string) string {
	t.Helper()
	value, err := exec.CommandContext(t.Context(), "go", "env", name).Output()
	check(t, err)
	return strings.TrimSpace(string(value))
}

func TestFreshCloneBuildsAndStaysTidyWhereTheModulesAreRefused(t *testing.T) {
	t.Parallel()
	c := newCheckout(t)
	// The other modules come from this machine's cache, and from its proxy if they are not there yet.
	c.useProxy(anyOfTheFour, http.StatusForbidden, http.FileServer(http.Dir(goEnv(t, "GOMODCACHE")+"/cache/download")), goEnv(t, "GOPROXY"))
	c.run("go", "install", "./cmd/torpor")
	if out := c.run("bin/torpor", "--version"); out != "torpor version dev\n" {
		t.Errorf("the CLI says %q", out)
	}

	c.wantStandIns(allFour, allFour)
	c.run("go", "install", "./cmd/autoscaler")
	if out, want := c.run("bin/autoscaler", "--version"), "autoscaler version dev, with stand-ins for "+strings.ReplaceAll(allFour, " ", ", ")+"\n"; out != want {
		t.Errorf("the autoscaler says %q, want %q", out, want)
	}
	c.run("go", "test", "./internal/process/logs/...", "./pkg/autoscaler", "./resourcescaler")

	tidy := map[string]string{"go.mod": c.read("go.mod"), "go.sum": c.read("go.sum")}
	c.run("hack/modules.sh", "check")
	for file, lost := range map[string]string{"go.mod": "go.uber.org/zap ", "go.sum": "github.com/nuclio/"} {
		c.write(file, regexp.MustCompile(`(?m)^\s*`+lost+`.*\n`).ReplaceAllString(tidy[file], ""))
		c.wantFailure(lost, "hack/modules.sh", "check")
		if c.run("make", "tidy"); c.read(file) != tidy[file] {
			t.Errorf("make tidy has not put %s back as it was", file)
		}
	}

	// This is how docs/contributing.md adds a dependency.
	c.write("internal/core/fault/added.go", "package fault\n\nimport _ \"github.com/kylelemons/godebug/diff\"\n")
	c.run("go", "mod", "edit", "-require", "github.com/kylelemons/godebug@v1.1.0")
	c.run("make", "tidy")
	c.run("go", "build", "./internal/core/fault")
	c.run("hack/modules.sh", "check")

	c.write("go.mod", tidy["go.mod"]+"\nreplace github.com/nuclio/zap v0.3.1 => ./.standins/zap\n")
	c.wantFailure("only go.work may", "hack/modules.sh", "check")
}
