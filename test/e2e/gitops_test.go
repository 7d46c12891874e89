//go:build cluster

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// This file has the real Argo CD, and the library with which Flux applies. make gitops runs it.

// syncInterval is how often each tool corrects what it takes for drift.
const syncInterval = 20 * time.Second

// A gitOpsTool keeps a place as a manifest has it, until the test ends. It returns the function that gives it the setting
// that torpor doctor prints.
type gitOpsTool func(p place, manifest string) (configure func(setting string))

func forEachGitOpsTool(t *testing.T, test func(*testing.T, place, gitOpsTool)) {
	t.Helper()
	t.Parallel()
	for name, tool := range map[string]gitOpsTool{"argo-client-side": argoCD(false), "argo-server-side": argoCD(true), "flux": flux} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newNamespace(t), tool)
		})
	}
}

// serve runs a program until the test ends, and prints the end of its output if that fails.
func (p place) serve(env []string, program string, args ...string) {
	p.t.Helper()
	cmd := background(p.t.Context(), program, args...)
	var out bytes.Buffer
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), p.t.TempDir(), &out, &out
	check(p.t, cmd.Start())
	p.t.Cleanup(func() {
		if _ = cmd.Wait(); p.t.Failed() {
			p.t.Log(program, env, string(out.Bytes()[max(0, out.Len()-4000):]))
		}
	})
}

var portsTaken atomic.Int32

// freePort counts up from below the ports that Linux hands out, in the native tier's own network.
func freePort() string { return fmt.Sprint(21000 + portsTaken.Add(1)) }

func argoCD(serverSide bool) gitOpsTool {
	return func(p place, manifest string) func(string) {
		t, home, repository := p.t, anotherNamespace(p.t), p.t.TempDir()
		check(t, os.WriteFile(filepath.Join(repository, "app.yaml"), []byte(manifest), 0o600))
		for _, command := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "first"}} {
			_, err := execute(t.Context(), "", "git", append([]string{"-C", repository}, command...)...)
			check(t, err)
		}
		home.applyCRD("argoproj.io/v1alpha1", "Application", "")
		home.applyCRD("argoproj.io/v1alpha1", "AppProject", "")
		home.create(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}, stringData: {server.secretkey: test}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default}, spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: %[1]s}, spec: {project: default, source: {repoURL: "file://%[2]s", path: ., targetRevision: HEAD},
 destination: {server: "https://kubernetes.default.svc", namespace: %[1]s}, syncPolicy: {automated: {selfHeal: true}, syncOptions: [ServerSideApply=%[3]t]}}}`,
			p.namespace, repository, serverSide))

		redis, repoServer, argocd := freePort(), freePort(), os.Getenv("E2E_ARGOCD")
		as := func(part string) []string {
			return []string{
				"ARGOCD_BINARY_NAME=argocd-" + part, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "TMPDIR=" + t.TempDir(), "REDIS_SERVER=127.0.0.1:" + redis,
				// Without this, all repo servers listen on one path in /tmp.
				"ARGOCD_ASK_PASS_SOCK=ask-pass.sock",
			}
		}
		p.serve(nil, "redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", "")
		p.serve(as("repo-server"), argocd, "--address=127.0.0.1", "--port="+repoServer, "--metrics-port="+freePort(), "--disable-tls")
		p.serve(as("application-controller"), argocd, "--namespace="+home.namespace, "--repo-server=127.0.0.1:"+repoServer, "--repo-server-plaintext",
			"--metrics-port="+freePort(), "--app-resync=10", "--app-resync-jitter=0", fmt.Sprint("--self-heal-backoff-cap-seconds=", syncInterval.Seconds()))
		return func(setting string) {
			home.kubectl("patch", "configmap", "argocd-cm", "-p", "data:\n  "+strings.ReplaceAll(setting, "\n", "\n  "))
		}
	}
}

func flux(p place, manifest string) func(string) {
	dir := p.t.TempDir()
	write := func(name, text string) { check(p.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("app.yaml", manifest)
	write("spec.yaml", "{}")
	program, err := filepath.Abs(root + "bin/flux")
	check(p.t, err)
	p.serve(nil, program, "-namespace", p.namespace, "-interval", syncInterval.String(), "-dir", dir)
	return func(setting string) { write("spec.yaml", setting) }
}

// synced returns an app once a tool has made it.
func (p place) synced(m *manifest) *subject {
	p.t.Helper()
	eventually(p.t, m.Name+" is synced", func() bool {
		_, err := execute(p.t.Context(), "", "kubectl", "-n", p.namespace, "get", m.kind+"/"+m.Name, "service/"+m.Name)
		return err == nil
	})
	return p.adopt(m)
}

func TestGitOps_AppWithoutReplicasSleepsAndWakesWithNoConfiguration(t *testing.T) {
	slow(t)
	forEachGitOpsTool(t, func(t *testing.T, p place, tool gitOpsTool) {
		m := newManifest(setting("stay-in-path", "true"), setting("idle-after", (2*syncInterval+5*time.Second).String()))
		tool(p, strings.Replace(m.String(), `"replicas":1,`, "", 1))
		s := p.synced(m)
		s.awaitRedirected()
		awaitClock(t, time.Now().Add(2*syncInterval))
		// A client-side apply leaves a key alone that it has not written.
		if undone := !s.state().Gap.IsZero(); undone == strings.HasSuffix(t.Name(), "client-side") {
			t.Error("the tool has undone the redirect: ", undone)
		}
		s.awaitAsleep()
		sizes := s.history()
		awaitClock(t, time.Now().Add(syncInterval+settle))
		s.wantSizes(sizes, 0)
		s.call()
	})
}

func TestGitOps_DoctorsSettingEndsTheFightOverReplicas(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, by := range []string{"namespace", "label"} {
		t.Run(by, func(t *testing.T) {
			forEachGitOpsTool(t, func(t *testing.T, p place, tool gitOpsTool) {
				options, cron := []option{fakeReady, setting("stay-in-path", "true"), setting("idle-after", "1h")}, cronJob("backup", false)
				if by == "namespace" {
					p.torpor("enable", "namespace/"+p.namespace, "--group", p.namespace)
					options = append(options, notEnrolled)
				} else {
					options, cron = append(options, setting("group", p.namespace)), strings.Replace(cron, "name: backup", "name: backup, labels: {torpor/group: "+p.namespace+"}", 1)
				}
				web, db := newManifest(options...), newManifest(append(options, kind("StatefulSet"))...)
				configure := tool(p, web.String()+db.String()+"---\n"+cron)
				apps := []*subject{p.synced(web), p.synced(db)}
				apps[0].awaitRedirected()
				// The tool may end this sleep before the command has seen it.
				_, _ = execute(t.Context(), "", root+"bin/torpor", "-n", p.namespace, "sleep", "group/"+p.namespace)
				eventually(t, "the tool has woken the group", func() bool { return apps[0].state().ScaleConflict.By+apps[1].state().ScaleConflict.By != "" })

				configure(p.doctorsSetting())
				awaitClock(t, time.Now().Add(syncInterval))
				eventually(t, "the group is put to sleep", func() bool {
					_, err := execute(t.Context(), "", root+"bin/torpor", "-n", p.namespace, "sleep", "group/"+p.namespace)
					return err == nil && p.suspended("backup")
				})
				for _, s := range apps {
					defer s.wantSizes(s.history(), 0)
				}
				version := func() string { return p.kubectl("get", "cronjob", "backup", "-o", "jsonpath={.metadata.generation}") }
				before := version()
				if awaitClock(t, time.Now().Add(2*syncInterval)); version() != before {
					t.Error("the tool has changed the CronJob")
				}
			})
		})
	}
}
