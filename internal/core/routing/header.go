package routing

import (
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/stored"
)

// Header is selector routing to the DLX's shared port. A line in the Ingress's snippet adds the header that names the app.
const Header Name = "header"

// SnippetKey is the Ingress annotation that header routing adds a line to.
const SnippetKey = "nginx.ingress.kubernetes.io/configuration-snippet"

// Snippet returns the nginx line that names an app. Neither a header's name nor a workload's needs quoting.
func Snippet(header, name string) string { return fmt.Sprintf("proxy_set_header %s %q;", header, name) }

type byHeader struct{}

func (byHeader) Traits() Traits {
	return Traits{
		Name: Header, SelectsDLXPods: true, SharedPort: true,
		Fallback: Selector, Needs: "a one-port Service with an Ingress of its own",
	}
}

func (byHeader) Suits(r Route) bool {
	return !IsHeadless(r.Service) && len(r.Service.Spec.Ports) == 1 && len(r.Ingresses) > 0 &&
		!slices.ContainsFunc(r.Ingresses, func(i *networkingv1.Ingress) bool { return len(Backends(i)) > 1 })
}

func (byHeader) Redirect(r Route, goal Goal) Route {
	r.Ingresses = slices.Clone(r.Ingresses)
	for i, ingress := range r.Ingresses {
		r.Ingresses[i] = patchIngress(ingress, goal)
	}
	return bySelector{}.Redirect(r, goal)
}

// Restore leaves the Service to selector routing, which has changed it.
func (byHeader) Restore(r Route) Route {
	r.Ingresses = slices.Clone(r.Ingresses)
	for i, ingress := range r.Ingresses {
		r.Ingresses[i] = restoreIngress(ingress)
	}
	return r
}

func patchIngress(original *networkingv1.Ingress, goal Goal) *networkingv1.Ingress {
	ingress := original.DeepCopy()
	snippet, exists := ingress.Annotations[SnippetKey]
	saved, ours := stored.Redirect{Workload: goal.Workload, Created: !exists}, Snippet(goal.NameHeader, goal.AppName)
	if !slices.ContainsFunc(strings.Split(snippet, "\n"), func(line string) bool { return strings.TrimSpace(line) == ours }) {
		saved.Line = ours
		// In front, the line cannot end up in a comment or a block, and the DLX reads the first such header.
		metav1.SetMetaDataAnnotation(&ingress.ObjectMeta, SnippetKey, ours+"\n"+snippet)
	}
	saved.Mark(&ingress.ObjectMeta)
	return ingress
}

func restoreIngress(current *networkingv1.Ingress) *networkingv1.Ingress {
	saved, readable := stored.ReadRedirect(current)
	if !readable {
		return current
	}
	ingress := current.DeepCopy()
	delete(ingress.Annotations, stored.RedirectKey)
	if snippet, exists := ingress.Annotations[SnippetKey]; exists && saved.Line != "" {
		lines := strings.SplitAfter(snippet, "\n")
		if at := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) == saved.Line }); at >= 0 {
			ingress.Annotations[SnippetKey] = strings.Join(slices.Delete(lines, at, at+1), "")
			if saved.Created && ingress.Annotations[SnippetKey] == "" {
				delete(ingress.Annotations, SnippetKey)
			}
		}
	}
	return ingress
}
