//go:build cluster

package e2e

import (
	"context"
	"log"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
)

// This file plays the kubelet for pods that get no traffic, which spares the node. They have no address.

const fakeReadyLabel = "test/fake-ready"

// fakeReady makes each pod Ready as soon as it exists, and runs none.
func fakeReady(m *manifest) {
	gated(m)
	m.template.Labels[fakeReadyLabel] = "true"
}

func markReady(ctx context.Context, pod *model.Pod) error {
	const status = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
	_, err := clients.Typed.Core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	return err
}

// runFakeKubelet serves the fakeReady apps until ctx ends.
func runFakeKubelet(ctx context.Context) error {
	return kube.NewMirror(clients.Typed.Core.Pods(metav1.NamespaceAll), kube.Source[*corev1.Pod, *model.Pod]{
		What: "the fakeReady pods", Labels: fakeReadyLabel, Keep: model.ReadPod,
		OnChange: func(_, pod *model.Pod) {
			if pod == nil || !pod.Live() || pod.Ready {
				return
			}
			go func() {
				if err := markReady(ctx, pod); err != nil && !apierrors.IsNotFound(err) {
					log.Printf("pod %s stays unready: %v", pod.Name, err)
				}
			}()
		},
	}).Start(ctx, new(sync.WaitGroup))
}

// markOneReady makes one pod of a gated app Ready, and returns its name.
func (s *subject) markOneReady() string {
	s.t.Helper()
	pods := s.await("has a pod", func(now state) bool { return slices.ContainsFunc(now.pods, (*model.Pod).Live) }).pods
	pod := pods[slices.IndexFunc(pods, (*model.Pod).Live)]
	check(s.t, markReady(s.t.Context(), pod))
	return pod.Name
}
