//go:build cluster

package e2e

import (
	"strings"
	"testing"
)

func accounts(home string) []string {
	return []string{"--as=system:serviceaccount:" + home + ":torpor-dlx", "--as=system:serviceaccount:" + home + ":torpor-autoscaler"}
}

// wantForbidden wants the admission policy to refuse Torpor a patch of the object that has the app's name.
func (s *subject) wantForbidden(kind, patch string) {
	s.t.Helper()
	out, _ := execute(s.t.Context(), "", "kubectl", "-n", s.namespace, accounts(s.home)[0], "patch", kind, s.Name, "--type=merge", "-p", patch)
	wantText(s.t, out, "Torpor may change only")
}

func TestTorporsAccountsCanChangeOnlyWhatTorporNeeds(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	s, job := p.deploy(notEnrolled, gated), p.deploy(notEnrolled, gated, kind("Job"))
	p.create(cronJob("backup", false))
	s.create(s.ingress(`nginx.ingress.kubernetes.io/configuration-snippet: "gzip on;"`))
	snippet := func(text string) string {
		return `{"metadata":{"annotations":{"nginx.ingress.kubernetes.io/configuration-snippet":"` + text + `"}}}`
	}
	deployment, service, ingress := "deployment/"+s.Name, "service/"+s.Name, "ingress/"+s.Name
	var foreignSlice string
	eventually(t, "the Service has its own slice", func() bool {
		foreignSlice = strings.TrimSpace(s.kubectl("get", "endpointslices", "-l", "kubernetes.io/service-name="+s.Name, "-o", "name"))
		return foreignSlice != ""
	})
	for _, change := range []struct {
		object, patch string
		allowed       bool
	}{
		{deployment, `{"spec":{"replicas":0},"metadata":{"annotations":{"torpor/record":"{}"}}}`, true},
		{deployment, `{"spec":{"template":{"spec":{"containers":[{"name":"sample","image":"other"}]}}}}`, false},
		{deployment, `{"spec":{"template":{"spec":{"serviceAccountName":"admin"}}}}`, false},
		{deployment, `{"spec":{"paused":true}}`, false},
		{deployment, `{"spec":{"paused":true},"metadata":{"managedFields":[{}]}}`, false},
		{deployment, `{"spec":{"paused":true},"metadata":{"managedFields":[{"manager":"webhook","operation":"Update","apiVersion":"apps/v1",
			"fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:paused":{}}}}]}}`, false},
		{deployment, `{"spec":{"replicas":0,"template":{"spec":{"securityContext":null}}}}`, false},
		{deployment, `{"spec":{"replicas":0},"metadata":{"labels":{"app":null}}}`, false},
		{deployment, `{"metadata":{"labels":{"torpor/enabled":"true"}}}`, false},
		{deployment, `{"metadata":{"annotations":{"torpor/accept":"job"}}}`, false},
		{deployment, `{"metadata":{"annotations":{"deployment.kubernetes.io/revision":null}}}`, false},
		{deployment, `{"metadata":{"finalizers":["example.com/keep"]}}`, false},
		{"job/" + job.Name, `{"spec":{"parallelism":0}}`, true},
		{"job/" + job.Name, `{"spec":{"activeDeadlineSeconds":1}}`, false},
		{"cronjob/backup", `{"spec":{"suspend":true},"metadata":{"annotations":{"torpor/suspended":"{}"}}}`, true},
		{"cronjob/backup", `{"spec":{"schedule":"* * * * *"}}`, false},
		{service, `{"spec":{"selector":{"app":"scaler"},"ports":[{"port":80,"targetPort":20000}]}}`, true},
		{service, `{"spec":{"ports":[{"port":81,"name":"more"}]}}`, false},
		{service, `{"spec":{"type":"NodePort"}}`, false},
		{service, `{"spec":{"externalIPs":["192.0.2.1"]}}`, false},
		{ingress, snippet(`proxy_set_header X-App-Target \"shop\";\ngzip on;`), true},
		{ingress, snippet(`return 302;\ngzip on;`), false},
		{ingress, snippet(``), false},
		{ingress, `{"spec":{"ingressClassName":"other"}}`, false},
	} {
		for i, account := range accounts(clusterHome) {
			// The policy goes by the field manager to tell Torpor's part of a write from a webhook's.
			manager := "--field-manager=" + []string{"torpor", "other"}[i]
			out, err := execute(t.Context(), "", "kubectl", "-n", p.namespace, account, manager, "patch", change.object, "--dry-run=server", "-p", change.patch)
			if dog.Progress(t.Name()); (err == nil) != change.allowed || err != nil && !strings.Contains(out, "Torpor may") {
				t.Errorf("%s patching %s with %s: allowed should be %t: %s", account, change.object, change.patch, change.allowed, out)
			}
		}
	}
	out, _ := execute(t.Context(), "", "kubectl", "-n", p.namespace, accounts(clusterHome)[0], "delete", foreignSlice, "--dry-run=server")
	wantText(t, out, "Torpor may change only its own EndpointSlices")
	for _, command := range [][]string{{"delete", "service", "torpor-dlx"}, {"create", "service", "nodeport", "door", "--tcp=80"}} {
		out, _ := execute(t.Context(), "", "kubectl", append(command, "-n", clusterHome, accounts(clusterHome)[0], "--dry-run=server")...)
		wantText(t, out, "Torpor may create and delete only its own helper Services")
	}
}

func TestTorporsAccountsHaveNoWiderAccess(t *testing.T) {
	t.Parallel()
	begin(t)
	can := func(account string, what ...string) bool {
		out, err := execute(t.Context(), "", "kubectl", append([]string{"auth", "can-i", account}, what...)...)
		// kubectl also fails when it gets no answer, and says no to a resource that is misspelt.
		verdict, _, _ := strings.Cut(out, "\n")
		if verdict != map[bool]string{true: "yes", false: "no"}[err == nil] || strings.Contains(out, "doesn't have a resource type") {
			t.Fatalf("asking whether %s may %v gave no verdict: %v\n%s", account, what, err, out)
		}
		dog.Progress(t.Name())
		return err == nil
	}
	for _, home := range []string{clusterHome, selectorHome} {
		for _, account := range accounts(home) {
			if !can(account, "patch", "deployments", "-n", home) || can(account, "patch", "deployments", "-n", "default") != (home == clusterHome) {
				t.Errorf("%s may not patch what it serves, or may patch what it does not", account)
			}
			for _, what := range [][]string{{"get", "secrets"}, {"list", "secrets"}, {"create", "pods"}, {"get", "nodes", "--subresource=proxy"}} {
				if can(account, append(what, "-n", home)...) {
					t.Errorf("%s may %v", account, what)
				}
			}
		}
	}
	for home, switchedOn := range map[string]bool{clusterHome: true, selectorHome: false} {
		rules, err := execute(t.Context(), "", "kubectl", "auth", "can-i", "--list", "-n", home, accounts(home)[0])
		if check(t, err); strings.Contains(rules, "cnpg.io") != switchedOn {
			t.Errorf("the install in %s has CloudNativePG switched on: %t, and these rules:\n%s", home, switchedOn, rules)
		}
	}
	for _, account := range accounts(selectorHome) {
		rules, err := execute(t.Context(), "", "kubectl", "auth", "can-i", "--list", "-n", "default", account)
		check(t, err)
		wantText(t, rules, "leases")
		for line := range strings.Lines(rules) {
			verbs := line[strings.LastIndex(line, "[")+1:]
			// Every account may ask about itself.
			if !strings.HasPrefix(line, "selfsubject") && strings.ContainsAny(strings.NewReplacer("get", "", "list", "", "watch", "").Replace(verbs), "*acdpu") && strings.Contains(line, "[") {
				t.Errorf("%s may write outside its namespace: %s", account, line)
			}
		}
	}
}

func TestHandEditedRedirectCannotLeadToAnotherAppsPods(t *testing.T) {
	t.Parallel()
	p := selectorPlace(t)
	s, victim := p.deploy(setting("stay-in-path", "true"), setting("hold-timeout", "2s")), p.deploy(notEnrolled)
	s.awaitDrowsy()
	victim.awaitDirect()
	saved := s.stored("").Annotations["torpor/redirect"]
	edited := strings.Replace(saved, `"app":"`+s.Name, `"app":"`+victim.Name, 1)
	if edited == saved {
		t.Fatal("the annotation has no selector: ", saved)
	}
	port := s.stored("").Spec.Ports[0].TargetPort.String()
	s.kubectl("annotate", "--overwrite", "service", s.Name, "torpor/redirect="+edited)
	s.await("has lost its Service", func(now state) bool { return strings.Contains(now.KeptAwakeByRule, "no-waker") })
	for _, ip := range addresses(p.dlxPods()) {
		a := oneShot().with("X-App-Target", victim.Name).with("Host", victim.Name).echo(t.Context(), ip+":"+port+"/echo", 16)
		if !strings.HasPrefix(a.pod, s.Name) {
			t.Errorf("the app's port led to pod %q: %v", a.pod, a.err)
		}
	}
}
