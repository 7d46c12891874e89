//go:build cluster

package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/stored"
)

func (s *subject) ingressNotes() map[string]string {
	s.t.Helper()
	ingress, err := clients.Typed.Networking.Ingresses(s.namespace).Get(s.t.Context(), s.Name, metav1.GetOptions{})
	check(s.t, err)
	return ingress.Annotations
}

// startNginx runs nginx in front of a Service, with a snippet where ingress-nginx puts it, and returns its address.
func startNginx(t *testing.T, service, snippet string) string {
	t.Helper()
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	address, dir := free.Addr().String(), t.TempDir()
	check(t, free.Close())
	config := fmt.Sprintf(`daemon off; master_process off; user root; pid %[1]s/pid; events {}
		http { access_log off; client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
		server { listen %[2]s; location / { proxy_set_header Host outside.test; proxy_read_timeout 5m;
		%[3]s
		proxy_pass http://%[4]s; } } }`, dir, address, snippet, service)
	check(t, os.WriteFile(dir+"/nginx.conf", []byte(config), 0o600))
	nginx := background(t.Context(), "nginx", "-e", "stderr", "-c", dir+"/nginx.conf")
	nginx.Stderr = t.Output()
	check(t, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() })
	eventually(t, "nginx listens", func() bool { return peek(t.Context(), address).err == nil })
	return address
}

func TestHeaderRoutingWorksBehindNginx(t *testing.T) {
	t.Parallel()
	p := selectorPlace(t)
	const own = "add_header X-Owner kept; # no line break follows"
	byHeader := setting("routing", "header")
	s, canary, bystander := p.deploy(notEnrolled, neverIdle, byHeader), p.deploy(notEnrolled, neverIdle, asleep, byHeader), p.deploy(asleep)
	s.create(s.ingress(fmt.Sprintf(`%s: %q, example.com/team: web`, routing.SnippetKey, own)))
	s.create(canary.ingress(""))
	before, canaryBefore := s.ingressNotes(), canary.ingressNotes()
	s.awaitDirect()
	s.torpor("enable", s.Name)
	s.torpor("enable", canary.Name)
	s.torpor("sleep", s.Name)
	s.awaitAsleep()
	canary.awaitAsleep()

	patched := s.ingressNotes()
	if want := `proxy_set_header X-App-Target "` + s.Name + "\";\n" + own; patched[routing.SnippetKey] != want || patched["example.com/team"] != "web" {
		t.Errorf("the Ingress has the annotations %v", patched)
	}
	if port := s.stored("").Spec.Ports[0].TargetPort.IntVal; port != 8090 {
		t.Errorf("the Service leads to port %d", port)
	}
	for _, name := range []string{bystander.Name, bystander.address, bystander.address + ":80", s.Name + ",nobody"} {
		if a := oneShot().with("X-App-Target", name).do(t.Context(), http.MethodGet, s.address, nil); a.status != http.StatusNotFound {
			t.Errorf("a request that names %q got %d, %v", name, a.status, a.err)
		}
	}

	// nginx replaces the name that a caller gives.
	a := oneShot().with("X-App-Target", canary.Name).echo(t.Context(), startNginx(t, s.address, patched[routing.SnippetKey])+"/echo", 512)
	if a.err != nil || !strings.HasPrefix(a.pod, s.Name) || a.header.Get("X-Owner") != "kept" || canary.current().Size != 0 {
		t.Errorf("through nginx, pod %q answered with %v: %v", a.pod, a.header, a.err)
	}
	s.awaitDirect()
	s.torpor("sleep", s.Name)

	a = oneShot().with("X-App-Target", s.Name+", "+canary.Name).with("X-App-Path", "/v2/").do(t.Context(), http.MethodGet, s.address+"/items?all", nil)
	if !strings.HasPrefix(a.pod, canary.Name) || a.header.Get("Sample-Target") != "/v2/items?all" {
		t.Errorf("with two names, pod %q got %q: %v", a.pod, a.header.Get("Sample-Target"), a.err)
	}
	for each, want := range map[*subject]map[string]string{s: before, canary: canaryBefore} {
		each.awaitDirect()
		each.wantRestored()
		if got := each.ingressNotes(); !maps.Equal(got, want) {
			t.Errorf("the Ingress has the annotations %v, want %v", got, want)
		}
	}
}

func TestRejectedSnippetKeepsTheAppUp(t *testing.T) {
	t.Parallel()
	s := selectorPlace(t).deploy(notEnrolled, setting("routing", "header"))
	s.create(s.ingress(""))
	s.create(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
		matchConstraints: {resourceRules: [{operations: [UPDATE], apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], resourceNames: [%[1]s]}]},
		validations: [{expression: "!('%[2]s' in object.metadata.annotations)", message: snippets are disabled by the administrator}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`,
		s.Name, routing.SnippetKey))
	eventually(t, "the policy is in force", func() bool {
		out, _ := execute(t.Context(), "", "kubectl", "-n", s.namespace, "annotate", "--dry-run=server", "ingress", s.Name, routing.SnippetKey+"=x")
		return strings.Contains(out, "snippets are disabled")
	})
	s.awaitDirect()
	flow := s.steady(oneShot(), 200*time.Millisecond, 16)
	s.torpor("enable", s.Name)
	wantText(t, s.torporFails(1, "sleep", s.Name), "snippets are disabled")
	wantText(t, s.torpor("why", s.Name), "snippets are disabled", "ingress/"+s.Name)
	flow.awaitAnswers(t, 3)
	if now := s.state(); now.Phase != stored.PhaseAwake {
		t.Errorf("it is %s", now.Phase)
	}
	s.wantRestored()
}
