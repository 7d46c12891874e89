//go:build cluster

// Package bench measures Torpor beside its baselines. make bench RUN=REGEXP picks among its parts. It replaces the local
// cluster, and needs the machine to itself. All parts but the first run the real programs against the real control plane
// with no kubelet: the benchmark writes each pod's status, and listens on loopback in its place.
//
//   - OnTheNode, 7 rounds on the emulated node. The app listens 3 s after its start, and has an httpGet readiness probe
//     with default timing. The baselines scale a copy by hand, and try its pod's IP or its Service every 25 ms.
//   - OwnPartOfAWake, 60 rounds. It adds the time from the connection until a watch shows the new size, and that from
//     the app's listening, 0.1 to 2.1 s later, to the first byte forwarded. The kubelet never calls the pod Ready first.
//   - Relay, 21 rounds of 1 s. Each proxy has one pinned core, and wrk, with 64 connections, shares the other with an nginx
//     backend. CPU is the proxy's user and kernel time. A round trip is 1 KiB, and the MiB come from a file of 4 MiB.
//   - Held, 3 rounds, each with a new process. Memory is the growth of the resident set, without the kernel's buffers.
//   - ManyApps. Installs have 10, 100 and 1,000 sleeping apps with two ports, and ten unrelated pods for each. Peak
//     memory includes the program's own pages. The API server counts the writes. A wake is timed 41 times, a start 3.
//   - GivingWay, 40 rounds. Two apps share one made-up GPU, beside 10 apps and beside 1,000. The time runs from the real
//     scheduler's refusal of one's pod until a watch shows the other at zero.
//   - Plan, 7 rounds with no install. Each of 2,000 Deployments in 100 namespaces has a Service, a pod and 20 variables, of
//     which one names a neighbour. The baselines are kubectl get of the Deployments alone, and of all that a plan reads of them.
//   - Commands, with the default settle, on 20 running apps and then on 2,000 in 100 namespaces. A change is timed once, and a
//     read 7 times. For a change, kubectl makes one request for each app and each write that no tool could do without: the label
//     and a record, or a slice, the selector and the size.
//   - Page, 9 rounds in headless Chromium, which is asked for its text every 10 ms. A key is timed inside the page.
//   - SharedLabel and TenThousandApps, with one port for each sleeping app. Enrolment is the CPU of both programs until
//     Kubernetes' controllers have caught up, and rest is measured over two minutes. Then a second DLX starts and is
//     stopped, while it is called for the apps whose slices still list it.
//   - Placeholder, 15 rounds on the native tier. Its method is at TestCostOfAPlaceholder in test/e2e.
//   - Stack, 7 rounds on the native tier. Its method is at TestCostOfAStack there.
//   - Switch, on the native tier too. Its method is at TestCostOfASwitch.
//   - Limits. 260 apps have 100 ports each. The report is made up, and is stored on the real API server.
package bench

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// A series is one quantity, measured once in each round.
type series []float64

// quantile is by nearest rank.
func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(int(math.Ceil(q*float64(len(s))))-1, 0)]
}

func (s series) median() float64 { return s.quantile(0.5) }

func (s series) String() string {
	digits := func(value float64) string {
		if value >= 100 {
			return fmt.Sprintf("%.0f", value)
		}
		return fmt.Sprintf("%.3g", value)
	}
	if len(s) == 1 {
		return digits(s[0])
	}
	return fmt.Sprintf("%s (%s to %s)", digits(s.median()), digits(slices.Min(s)), digits(slices.Max(s)))
}

// interleave measures each subject once in every round, and starts each round with another.
func interleave(rounds int, subjects ...func() float64) []series {
	all := make([]series, len(subjects))
	for round := range rounds {
		for i := range subjects {
			at := (round + i) % len(subjects)
			all[at] = append(all[at], subjects[at]())
		}
	}
	return all
}

// compare prints a figure beside its baseline: medians with their range, and the ratio of the medians.
func compare(figure string, own series, name string, baseline series) {
	fmt.Printf("| %s | %s | %s: %s | %.2f |\n", figure, own, name, baseline, own.median()/baseline.median())
}

// compareByRound is compare with the median of each round's ratio, for a figure that follows the machine's changing speed.
func compareByRound(figure string, own series, name string, baseline series) {
	ratios := slices.Clone(own)
	for i := range ratios {
		ratios[i] /= baseline[i]
	}
	fmt.Printf("| %s | %s | %s: %s | %.2f |\n", figure, own, name, baseline, ratios.median())
}

// state prints a figure that no ratio describes.
func state(figure string, own series, beside string) {
	fmt.Printf("| %s | %s | %s | |\n", figure, own, beside)
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
