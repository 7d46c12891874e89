package model

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// This file finds the Services that a pod template seems to call. A connection pool may be older than any redirect, so the
// DLX would never see it.

const (
	mostMentions = 32
	// longestScanned is in bytes, of one value.
	longestScanned = 16 << 10
)

var (
	credentials = regexp.MustCompile(`[^\s/=,@]*@`)
	// notCalled is in the names of the variables that say who may call, or where the app itself is.
	notCalled = regexp.MustCompile(`(?i)allowed|trusted|cors|origin|no_proxy|public|redirect`)
)

// readMentions returns them with an empty Namespace for the template's own.
func readMentions(spec corev1.PodSpec) (found []types.NamespacedName) {
	add := func(hosts []string) {
		for _, host := range hosts {
			for _, name := range servicesAt(strings.Clone(host)) {
				if len(found) < mostMentions && !slices.Contains(found, name) {
					found = append(found, name)
				}
			}
		}
	}
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			add(hostsIn(strings.Join(slices.Concat(containers[i].Command, containers[i].Args), " ")))
			for _, variable := range containers[i].Env {
				if hosts := hostsIn(variable.Name + "=" + variable.Value); len(hosts) > 0 && !notCalled.MatchString(variable.Name) {
					add(hosts)
				}
			}
		}
	}
	return found
}

// hostsIn returns the words of a text that stand where a host would.
func hostsIn(text string) (hosts []string) {
	if len(text) > longestScanned {
		return nil
	}
	if text = strings.ToLower(text); strings.Contains(text, "@") {
		text = credentials.ReplaceAllLiteralString(text, "@")
	}
	var last string
	var listed bool
	for text != "" {
		gap := text[:indexOrEnd(text, isInWord)]
		text = text[len(gap):]
		word := text[:indexOrEnd(text, func(r rune) bool { return !isInWord(r) })]
		text = text[len(word):]
		listed = listed && gap == "," || namesHosts(last) && slices.Contains([]string{"=", " "}, strings.TrimRight(gap, `"'`))
		addressed := strings.HasSuffix(gap, "://") || strings.HasSuffix(gap, "@") && !strings.HasPrefix(text, "(") ||
			len(text) > 1 && text[0] == ':' && strings.IndexByte("0123456789$", text[1]) >= 0 || strings.Contains(word+".", ".svc.")
		alone := text == "" || strings.IndexByte(" \t\n\"';,", text[0]) >= 0
		if (addressed || listed && alone) && word != "" && word[0] >= 'a' && !strings.Contains(word, "_") {
			hosts = append(hosts, word)
		}
		last = word
	}
	return hosts
}

func isInWord(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '.' || r == '-' || r == '_'
}

func indexOrEnd(text string, found func(rune) bool) int {
	if at := strings.IndexFunc(text, found); at >= 0 {
		return at
	}
	return len(text)
}

// namesHosts reports whether a word is the name of a variable or a flag whose value has hosts.
func namesHosts(word string) bool {
	return word == "-h" || slices.ContainsFunc(
		[]string{"host", "hostname", "addr", "address", "addresses", "server", "url", "uri", "endpoint", "broker", "upstream", "backend"},
		func(end string) bool { return strings.HasSuffix(word, end) || strings.HasSuffix(word, end+"s") })
}

// servicesAt returns those that the cluster's DNS may take a host for. The first part may be a pod's name.
func servicesAt(host string) []types.NamespacedName {
	host, _, qualified := strings.Cut(strings.TrimSuffix(host, ".")+".", ".svc.")
	switch parts := strings.Split(strings.TrimSuffix(host, "."), "."); {
	case parts[0] == "" || parts[0] == "localhost" || len(parts) > 3:
		return nil
	case len(parts) == 1:
		return []types.NamespacedName{{Name: parts[0]}}
	case len(parts) == 2 && !qualified:
		return []types.NamespacedName{{Namespace: parts[1], Name: parts[0]}, {Name: parts[1]}}
	default:
		return []types.NamespacedName{{Namespace: parts[len(parts)-1], Name: parts[len(parts)-2]}}
	}
}

// hidesHosts reports whether a template takes variables from a Secret or a ConfigMap, which Torpor does not read.
func hidesHosts(spec corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool {
		return len(c.EnvFrom) > 0 || slices.ContainsFunc(c.Env, func(variable corev1.EnvVar) bool {
			return variable.ValueFrom != nil && (variable.ValueFrom.SecretKeyRef != nil || variable.ValueFrom.ConfigMapKeyRef != nil)
		})
	})
}

// Instance returns the name of the Helm release, or the like, that a workload's pods are labelled with.
func (w *Workload) Instance() string {
	return cmp.Or(w.PodLabels["app.kubernetes.io/instance"], w.PodLabels["release"])
}
