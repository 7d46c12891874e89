//go:build cluster

package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/routing"
)

const writesMetric = "apiserver_request_total"

// A crowd is an install with sleeping apps, and ten unrelated pods for each.
type crowd struct {
	*stage
	apps            int
	dlx, autoscaler *process
	address         string
	// enrolment is the CPU that the DLX took for each app, to put them all to sleep.
	enrolment float64
}

func newCrowd(b *testing.B, ip string, apps int) *crowd {
	b.Helper()
	c := &crowd{stage: newStage(b, ip), apps: apps}
	many(b, 10*apps, func(i int) error {
		return c.createPod(fmt.Sprint("unrelated-", i), map[string]string{"app": fmt.Sprint("unrelated-", i/5), "tier": "web", "version": fmt.Sprint(i % 7)})
	})
	many(b, apps, func(i int) error {
		return c.createApp(fmt.Sprint("app-", i), unscheduled(podPort), podPort, enrolled())
	})
	c.enrol()
	c.address = c.stage.address("app-0", "web")
	return c
}

// enrol starts Torpor, and returns once all apps sleep behind it.
func (c *crowd) enrol() {
	c.b.Helper()
	c.dlx = c.startDLX()
	eventually(c.b, "every app sleeps behind the DLX", 5*time.Second, func() bool { return len(c.ownSlices()) == c.apps })
	c.autoscaler = c.startAutoscaler()
	c.awaitRest()
	c.enrolment = milliseconds(c.dlx.cpu()+c.autoscaler.cpu()) / float64(c.apps)
}

func (s *stage) ownSlices() []discoveryv1.EndpointSlice {
	own, err := s.Clients.Typed.Slices.EndpointSlices(s.namespace).List(s.b.Context(), metav1.ListOptions{LabelSelector: routing.SliceSelector})
	check(s.b, err)
	return own.Items
}

func (s *stage) startAutoscaler() *process {
	return s.startPart(":8092", root+"bin/autoscaler", "--pprof")
}

// writes returns the API server's counts of the writes that anyone has sent it, other than to Leases, and to
// statuses and ReplicaSets, which only Kubernetes' own controllers write. They retry conflicts for minutes after a burst.
func (s *stage) writes() []string {
	return s.writesBut(`resource="(leases|replicasets)"|subresource="status"`)
}

// writesBut returns the counts of all writes but those whose labels match a pattern.
func (s *stage) writesBut(pattern string) []string {
	text, err := s.Clients.Typed.Core.RESTClient().Get().AbsPath("/metrics").DoRaw(s.b.Context())
	check(s.b, err)
	unwanted := regexp.MustCompile(pattern + `|verb="(GET|LIST|WATCH)"`)
	return slices.DeleteFunc(slices.Collect(strings.Lines(string(text))), func(line string) bool {
		return !strings.HasPrefix(line, writesMetric) || unwanted.MatchString(line)
	})
}

func total(writes []string) float64 { return metric(strings.Join(writes, ""), writesMetric) }

func (s *stage) awaitRest() {
	last := -1.0
	eventually(s.b, "the writes have ended", 3*time.Second, func() bool {
		before := last
		last = total(s.writes())
		return last == before
	})
}

func BenchmarkManyApps(b *testing.B) {
	few, some, all := newCrowd(b, "127.0.0.5", 10), newCrowd(b, "127.0.0.6", 100), newCrowd(b, "127.0.0.7", 1000)
	compare("CPU to enrol one of 1,000 apps, ms", series{all.enrolment}, "one of 100", series{some.enrolment})

	const rest = time.Minute
	spent := func(c *crowd) float64 { return milliseconds(c.dlx.cpu() + c.autoscaler.cpu()) }
	writes, spentBySome, spentByAll := all.writes(), spent(some), spent(all)
	time.Sleep(rest)
	later := all.writes()
	state("API writes in a minute at rest, other than Leases", series{total(later) - total(writes)},
		strings.TrimSpace(strings.Join(slices.DeleteFunc(later, func(line string) bool { return slices.Contains(writes, line) }), "")))
	compare("CPU in a minute at rest with 1,000 apps, ms", series{spent(all) - spentByAll}, "with 100", series{spent(some) - spentBySome})

	write := func(c *crowd) func() float64 {
		return func() float64 {
			ms, _ := c.wake("app-0", c.address, 0)
			return ms
		}
	}
	times := interleave(41, write(all), write(few))
	compare("The scale write of a wake with 1,000 apps, ms", times[0], "with 10", times[1])

	compare("The DLX's peak memory with 1,000 apps and 10,000 pods, MiB", peak(all.dlx), "with a tenth", peak(some.dlx))
	compare("The autoscaler's, MiB", peak(all.autoscaler), "with a tenth", peak(some.autoscaler))

	restart := func(c *crowd) func() float64 {
		return func() float64 {
			c.dlx.stop()
			began := time.Now()
			c.dlx = c.startDLX()
			return time.Since(began).Seconds()
		}
	}
	times = interleave(3, restart(all), restart(some))
	compare("From a DLX's start until it is ready, s", times[0], "with a tenth", times[1])
}
