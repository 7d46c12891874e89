//go:build cluster

package bench

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// This file has installs of thousands of apps, each with one port.

// newThousands makes apps in one namespace. Each selector has a label of its own, and another that all share or none.
func newThousands(b *testing.B, ip string, apps int, shared bool) *crowd {
	b.Helper()
	c := &crowd{stage: newStage(b, ip), apps: apps}
	many(b, apps, func(i int) error {
		name := fmt.Sprint("app-", i)
		labels := map[string]string{"app": name, "team": name}
		if shared {
			labels["team"] = "shop"
		}
		return c.createWith(name, labels, unscheduled(podPort), enrolled(), corev1.ServicePort{Name: "web", Port: 80, TargetPort: intstr.FromInt32(podPort)})
	})
	// Kubernetes' own controllers would take the cores, and make the CPU of Torpor's work look dearer.
	c.awaitCalm()
	c.enrol()
	c.awaitCalm()
	c.enrolment = milliseconds(c.dlx.cpu()+c.autoscaler.cpu()) / float64(apps)
	return c
}

// awaitCalm returns once Kubernetes' own controllers have caught up too. In a namespace of thousands, they go on writing
// statuses for minutes, and Torpor reads each.
func (s *stage) awaitCalm() {
	last := -1.0
	eventually(s.b, "nothing but Leases is written", 10*time.Second, func() bool {
		before := last
		last = total(s.writesBut(`resource="(leases|nodes)"`))
		return last == before
	})
}

// atRest returns the milliseconds of CPU that each process takes in a minute. It measures over two, since Go collects
// garbage at least that often.
func atRest(processes ...*process) (spent []series) {
	var before []time.Duration
	for _, p := range processes {
		before = append(before, p.cpu())
	}
	time.Sleep(2 * time.Minute)
	for i, p := range processes {
		spent = append(spent, series{milliseconds(p.cpu()-before[i]) / 2})
	}
	return spent
}

func peak(p *process) series { return series{p.memory("VmHWM") / 1024} }

// ownPeak leaves out the pages of the program's file. How many of those the kernel maps depends on how it has cached them.
func ownPeak(p *process) series { return series{(p.memory("VmHWM") - p.memory("RssFile")) / 1024} }

func BenchmarkSharedLabel(b *testing.B) {
	shared, apart := newThousands(b, "127.0.0.10", 2000, true), newThousands(b, "127.0.0.11", 2000, false)
	compare("CPU to enrol one of 2,000 apps whose selectors share a label, ms", series{shared.enrolment}, "that share none", series{apart.enrolment})
	spent := atRest(shared.dlx, apart.dlx)
	compare("The DLX's CPU in a minute at rest with those, ms", spent[0], "that share none", spent[1])
}

func BenchmarkTenThousandApps(b *testing.B) {
	some, all := newThousands(b, "127.0.0.12", 1000, true), newThousands(b, "127.0.0.13", 10000, true)
	compare("CPU to enrol one of 10,000 apps, ms", series{all.enrolment}, "one of 1,000", series{some.enrolment})
	spent := atRest(all.dlx, some.dlx, all.autoscaler, some.autoscaler)
	compare("The DLX's CPU in a minute at rest with 10,000 sleeping apps, ms", spent[0], "with 1,000", spent[1])
	compare("The autoscaler's, ms", spent[2], "with 1,000", spent[3])
	compare("The DLX's peak memory with 10,000 sleeping apps, MiB", peak(all.dlx), "with 1,000", peak(some.dlx))
	compare("The autoscaler's, MiB", peak(all.autoscaler), "with 1,000", peak(some.autoscaler))
	compare("The DLX's without the pages of its program, MiB", ownPeak(all.dlx), "with 1,000", ownPeak(some.dlx))
	compare("The autoscaler's, MiB", ownPeak(all.autoscaler), "with 1,000", ownPeak(some.autoscaler))
	lost, calls := all.stopOneOfTwo("127.0.0.14")
	state("Calls lost as one of two DLX pods stops, with 10,000 apps", series{lost}, fmt.Sprint("of ", calls))
}
