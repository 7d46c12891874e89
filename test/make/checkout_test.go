// Package make_test runs the build's own scripts in a copy of the checkout, against a module proxy on loopback.
package make_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A checkout is a fresh copy of the project, with an empty module cache.
type checkout struct {
	t   *testing.T
	dir string
	env []string
}

func newCheckout(t *testing.T) *checkout {
	t.Helper()
	c := &checkout{t: t, dir: t.TempDir()}
	entries, err := os.ReadDir(root)
	check(t, err)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, ".") || slices.Contains([]string{"bin", "dist", "plugins", "go.work", "go.work.sum"}, name):
		case entry.IsDir():
			check(t, os.CopyFS(filepath.Join(c.dir, name), os.DirFS(filepath.Join(root, name))))
		default:
			c.write(name, read(t, filepath.Join(root, name)))
		}
	}
	cache := t.TempDir()
	// With GOVCS off, a Go that went on to a module's repository would fail, and reach nothing.
	c.env = append(os.Environ(), "GOMODCACHE="+cache, "GOFLAGS=-buildvcs=false -trimpath", "GOVCS=*:off", "GOSUMDB=off", "GOWORK=", "GOPRIVATE=", "GONOPROXY=",
		"TORPOR_MODULES_CHOSEN=", "MAKEFLAGS=", "MAKELEVEL=", "GOBIN="+filepath.Join(c.dir, "bin"))
	// Go leaves its cache read-only.
	t.Cleanup(func() {
		check(t, filepath.WalkDir(cache, func(path string, entry os.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			return os.Chmod(path, 0o700) //nolint:gosec // A directory of the test's own.
		}))
	})
	return c
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func (c *checkout) read(name string) string {
	c.t.Helper()
	return read(c.t, filepath.Join(c.dir, name))
}

func (c *checkout) write(name, text string) {
	c.t.Helper()
	check(c.t, os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600))
}

func (c *checkout) has(name string) bool {
	_, err := os.Stat(filepath.Join(c.dir, name))
	return err == nil
}

// try returns all that a command prints.
func (c *checkout) try(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), program, args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (c *checkout) run(program string, args ...string) string {
	c.t.Helper()
	out, err := c.try(program, args...)
	if err != nil {
		c.t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return out
}

// wantFailure runs a command that must fail, and name its cause.
func (c *checkout) wantFailure(cause, program string, args ...string) {
	c.t.Helper()
	if out, err := c.try(program, args...); err == nil || !strings.Contains(out, cause) {
		c.t.Errorf("%s %v should fail with %q, and gave %v:\n%s", program, args, cause, err, out)
	}
}
