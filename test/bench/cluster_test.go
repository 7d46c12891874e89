//go:build cluster

package bench

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file needs the node, and the install of make deploy.

func (s *stage) clusterIP(name string) string {
	service, err := s.Clients.Typed.Core.Services(s.namespace).Get(s.b.Context(), name, metav1.GetOptions{})
	check(s.b, err)
	return service.Spec.ClusterIP
}

// poll returns the seconds from began to the first answer at address.
func poll(b *testing.B, address string, began time.Time) float64 {
	b.Helper()
	// Tries overlap, so that one whose SYN is dropped delays no other.
	ctx, answered := context.WithTimeout(b.Context(), patience)
	defer answered()
	var trying sync.WaitGroup
	defer trying.Wait()
	for ctx.Err() == nil {
		trying.Go(func() {
			if _, err := get(ctx, address, "bench"); err == nil {
				answered()
			}
		})
		select {
		case <-ctx.Done():
		case <-time.After(25 * time.Millisecond):
		}
	}
	return time.Since(began).Seconds()
}

// dlxConnections returns how many connections the install's DLX pods have taken.
func (s *stage) dlxConnections() (sum float64) {
	pods, err := s.Clients.Typed.Core.Pods("torpor-system").List(s.b.Context(), metav1.ListOptions{LabelSelector: "component=dlx"})
	check(s.b, err)
	for _, pod := range pods.Items {
		text, err := get(s.b.Context(), pod.Status.PodIP+":8091/metrics", "")
		check(s.b, err)
		sum += metric(text, "torpor_connections_total")
	}
	return sum
}

func BenchmarkOnTheNode(b *testing.B) {
	const port = 8080
	tag, err := os.ReadFile(root + "bin/images/sample.tag")
	check(b, err)
	s, pod := newStage(b, ""), unscheduled(port)
	pod.SchedulerName, pod.Containers[0].Image = corev1.DefaultSchedulerName, "local.test/sample:"+strings.TrimSpace(string(tag))
	pod.Containers[0].Args = []string{"-start=3s", "-stop=0s"}
	check(b, s.createApp("app", pod, port, enrolled()))
	check(b, s.createApp("bare", pod, port, nil))
	address, bareAddress := s.clusterIP("app"), s.clusterIP("bare")
	s.awaitAsleep("app", address)

	// Each round begins on a node that has finished cleaning up after the last.
	const calm = 4 * time.Second
	byHand := func(answering func(began time.Time) float64) func() float64 {
		return func() float64 {
			time.Sleep(calm)
			began := time.Now()
			s.scale("bare", 1)
			took := answering(began)
			s.scale("bare", 0)
			eventually(b, "the pod is gone", 200*time.Millisecond, func() bool {
				pods, err := kube.ListPods(b.Context(), s.Clients, s.workload("bare"))
				return err == nil && len(pods) == 0
			})
			return took
		}
	}
	floor := byHand(func(began time.Time) float64 {
		ip := s.awaitPod(s.workload("bare"), func(pod *model.Pod) bool { return len(pod.IPs) > 0 }).IPs[0]
		return poll(b, fmt.Sprint(ip, ":", port), began)
	})
	service := byHand(func(began time.Time) float64 { return poll(b, bareAddress, began) })
	torpor := func() float64 {
		time.Sleep(calm)
		began := time.Now()
		_, err := get(b.Context(), address, "bench")
		check(b, err)
		took := time.Since(began).Seconds()
		s.sleep("app", address)
		return took
	}
	floor() // The node pulls the image.
	times := interleave(7, torpor, floor, service)
	compare("The first answer from zero, s", times[0], "polling the pod's IP", times[1])
	compare("The same", times[0], "waiting for the Service", times[2])

	call := func() float64 {
		before := s.dlxConnections()
		many(b, 200, func(int) error {
			_, err := get(b.Context(), address, "bench")
			return err
		})
		return s.dlxConnections() - before
	}
	waking := call()
	a, err := s.Wake(b.Context(), s.ref("app"), actions.WakeOptions{By: "the benchmark"})
	check(b, err)
	if record, _ := stored.ReadRecord(a.Workload.ObjectMeta); record.Phase != stored.PhaseAwake {
		b.Fatal("the app is ", record.Phase)
	}
	time.Sleep(calm)
	state("Of 200 connections to an Awake app, the DLX sees", series{call()}, fmt.Sprint("from zero: ", series{waking}))
}
