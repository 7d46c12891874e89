//go:build cluster

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func BenchmarkPlan(b *testing.B) {
	const namespaces, each, rounds = 100, 20, 7
	stages := make([]*stage, namespaces)
	for i := range stages {
		stages[i] = newStage(b, "")
	}
	many(b, namespaces*each, func(i int) error {
		s, name, pod := stages[i/each], fmt.Sprint("app-", i%each), unscheduled(podPort)
		env := []corev1.EnvVar{{Name: "API_URL", Value: fmt.Sprint("http://app-", i%each+1)}}
		for n := range 19 {
			env = append(env, corev1.EnvVar{Name: fmt.Sprint("SOME_SETTING_", n), Value: "a value of the usual length"})
		}
		pod.Containers[0].Env = env
		err := s.createWith(name, map[string]string{"app": name}, pod, nil, corev1.ServicePort{Name: "web", Port: 80, TargetPort: intstr.FromInt32(podPort)})
		if err == nil {
			_, err = s.Clients.Typed.Apps.Deployments(s.namespace).Patch(b.Context(), name, types.MergePatchType, []byte(`{"spec": {"replicas": 1}}`), metav1.PatchOptions{})
		}
		return err
	})
	stages[0].awaitCalm()
	timed := func(want, program string, args ...string) func() float64 {
		return func() float64 {
			began := time.Now()
			if out := run(b, program, args...); strings.Count(out, want) < namespaces*each {
				b.Fatalf("%s prints %.2000s", program, out)
			}
			return milliseconds(time.Since(began))
		}
	}
	times := interleave(rounds, timed("  yes  ", root+"bin/torpor", "plan", "-A"),
		timed("app-", "kubectl", "get", "deployments", "-A"), timed("app-", "kubectl", "get", "deployments,services,endpointslices,pods", "-A"))
	compare("torpor plan of 2,000 workloads, ms", times[0], "kubectl get deployments", times[1])
	compare("The same", times[0], "with their Services, slices and pods", times[2])
}
