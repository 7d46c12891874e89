//go:build cluster

package bench

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file fills an install's port table, and a report.

func longestName() string { return "n" + strings.ToLower(rand.Text() + rand.Text() + rand.Text())[:62] }

func BenchmarkLimits(b *testing.B) {
	const apps, portsEach = 260, 100
	s := newStage(b, "127.0.0.15")
	many(b, apps, func(int) error {
		ports := make([]corev1.ServicePort, portsEach)
		for i := range int32(portsEach) {
			ports[i] = corev1.ServicePort{Name: longestName(), Port: 1000 + i, TargetPort: intstr.FromInt32(podPort)}
		}
		name := longestName()
		return s.createWith(name, map[string]string{"app": name}, unscheduled(podPort), enrolled(), ports...)
	})
	s.startDLX()
	var ports, served, refused int
	eventually(b, "each app has its slice, or says that it has no port", 5*time.Second, func() bool {
		own := s.ownSlices()
		all, err := s.Apps(b.Context(), s.namespace)
		check(b, err)
		ports, served, refused = 0, len(own), 0
		for _, slice := range own {
			ports += len(slice.Ports)
		}
		for _, a := range all {
			if a.Record != nil && strings.Contains(a.Record.Rule.Message, "ports of Torpor's proxy are taken") {
				refused++
			}
		}
		return served+refused == apps
	})
	state("Ports in use of 26,000 that are asked for, with names of 63 characters", series{float64(ports)},
		fmt.Sprintf("the table has %d; %d apps say that they got none", porttable.Capacity(), refused))
	state("Running apps that are read back from a report of 10,000", series{s.reportOf(10000)}, "")
}

// reportOf stores a report in which every app has long been busy, and returns how many apps are read back from the server.
func (s *stage) reportOf(apps int) (read float64) {
	now := time.Now()
	report := stored.Report{Started: now.AddDate(0, -6, 0), Pod: s.podUID("dlx"), Apps: map[types.UID]stored.AppUse{}}
	for range apps {
		report.Apps[uuid.NewUUID()] = stored.AppUse{LastUse: now, Open: 100, IgnoredBytes: 1 << 34}
	}
	lease, err := s.Clients.Typed.Coordination.Leases(s.namespace).Create(s.b.Context(), install.ReportLease(report, s.namespace, "dlx-full", now), metav1.CreateOptions{})
	check(s.b, err)
	back := stored.ReadReport(lease)
	for uid, use := range report.Apps {
		if got := back.Use(uid); got.Open == use.Open && !got.LastUse.Before(now) {
			read++
		}
	}
	return read
}

func (s *stage) podUID(name string) types.UID {
	pod, err := s.Clients.Typed.Core.Pods(s.namespace).Get(s.b.Context(), name, metav1.GetOptions{})
	check(s.b, err)
	return pod.UID
}
