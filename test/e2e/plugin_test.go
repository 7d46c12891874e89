//go:build cluster

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/torpor/torpor/internal/core/stored"
)

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(root + path)
	check(t, err)
	return path
}

func TestHostRunsAnyPluginOfTheInterface(t *testing.T) {
	t.Parallel()
	p, dir := newNamespace(t), t.TempDir()
	check(t, os.Mkdir(dir+"/plugins", 0o700))
	check(t, os.Symlink(absolute(t, "bin/test/tiny.so"), dir+"/plugins/tiny.so"))
	beside.set(measure{p.namespace, "busy", "requests_per_5s"}, "1m")
	beside.set(measure{p.namespace, "idle", "requests_per_5s"}, "0")
	host := background(t.Context(), absolute(t, "bin/autoscaler"), "--namespace", p.namespace, "--scale-interval", "100ms",
		"--kubeconfig-path", os.Getenv("KUBECONFIG"), "--metrics-resource-kind", "Deployment", "--metrics-resource-group", "apps")
	host.Dir, host.Stderr = dir, t.Output()
	check(t, host.Start())
	t.Cleanup(func() { _ = host.Wait() })

	scaled := func() string {
		text, _ := os.ReadFile(dir + "/scaled")
		return string(text)
	}
	eventually(t, "the plugin is called", func() bool { return scaled() != "" })
	awaitRounds(t, measure{p.namespace, "", "requests_per_5s"})
	if got := scaled(); got != p.namespace+" idle 0\n" {
		t.Errorf("the plugin was asked for %q", got)
	}
}

func TestPluginThatCannotLoadSaysHowToRebuild(t *testing.T) {
	t.Parallel()
	begin(t)
	for plugin, want := range map[string]string{
		"missing.so": "no such file", "nameless.so": "exports no New", "mistyped.so": "is a func(string)", "mismatched.so": "different version of package",
	} {
		out, err := execute(t.Context(), "", root+"bin/autoscaler", "--plugin", root+"bin/test/"+plugin)
		if err == nil {
			t.Errorf("%s was loaded", plugin)
		}
		wantText(t, out, plugin, want, "go build -buildmode=plugin")
	}
}

func TestOwnHostLoadsTorporsPlugin(t *testing.T) {
	t.Parallel()
	// With no Service and no DLX, the plugin does all of the work in the host's process.
	p := newNamespace(t)
	host := background(t.Context(), root+"bin/autoscaler", "--plugin", root+"bin/resourcescaler.so", "--namespace", p.namespace, "--scale-interval", "1s")
	host.Env, host.Stderr = append(os.Environ(), "TORPOR_NAMESPACE="+p.namespace), t.Output()
	check(t, host.Start())
	t.Cleanup(func() { _ = host.Wait() })
	eventually(t, "it holds the Lease", func() bool { return p.holder() != "" })
	s := p.deploy(setting("accept", "no-waker"), setting("idle-after", "2s"), noService)
	if now := s.await("is asleep", func(now state) bool { return now.Phase == stored.PhaseAsleep }); now.Install != p.namespace {
		t.Errorf("the install in %s put it to sleep", now.Install)
	}
}

func TestPluginWorksAloneInAHostThatKnowsOnlyTheInterface(t *testing.T) {
	t.Parallel()
	p := newNamespace(t).install("dlx.replicas=1")
	s := p.deploy(fakeReady, setting("metrics", "requests<=0/10m"))
	s.awaitHandedBack()
	p.scalePart("autoscaler", 0)
	host := func(size string) string {
		out, err := execute(t.Context(), "", root+"bin/test/host", root+"bin/resourcescaler.so", os.Getenv("KUBECONFIG"), p.namespace, size)
		check(t, err)
		return out
	}
	wantText(t, host("0"), "scaled "+s.Name+", behind "+s.Name+", to 0")
	if now := s.state(); now.Phase != stored.PhaseAsleep || len(now.pods) != 0 {
		t.Errorf("it is %s with %d pods", now.Phase, len(now.pods))
	}
	p.scalePart("dlx", 0)
	host("1")
	if now := s.state(); now.serving() != 1 || now.Redirected {
		t.Errorf("with no other part running, it has %d ready pods: %v", now.serving(), now.Record)
	}
	s.wantRestored()
}
