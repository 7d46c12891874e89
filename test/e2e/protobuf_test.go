//go:build cluster

package e2e

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/scaling"
)

// A difference in the hash of a template would look like a new release.
func TestWorkloadsAreTheSameAsProtobufAndAsJSON(t *testing.T) {
	t.Parallel()
	p := newNamespace(t)
	rich := pod(func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{
			{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			{Name: "claim", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1.5Gi")}},
				},
			}}}},
		}
		c := &spec.Containers[0]
		c.Env, c.Resources.Requests = []corev1.EnvVar{{Name: "EMPTY"}, {Name: "TEXT", Value: "<ü&>"}}, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0.5")}
		c.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: 9090}}}
	})
	for _, of := range scaling.BuiltInKinds() {
		s := p.deploy(notEnrolled, asleep, noService, kind(of.Name), onePerNode, rich)
		eventually(t, of.Name+" is read the same in both forms", func() bool {
			list, err := clients.Workloads(of, p.namespace).List(t.Context(), metav1.ListOptions{})
			check(t, err)
			items, err := meta.ExtractList(list)
			check(t, err)
			if _, untyped := items[0].(*unstructured.Unstructured); untyped {
				t.Skip("the server is newer than Torpor's API types")
			}
			want, err := kube.GetWorkload(t.Context(), clients, of, p.namespace, s.Name)
			check(t, err)
			return reflect.DeepEqual(want, scaling.ReadObject(of, items[0]))
		})
	}
}
