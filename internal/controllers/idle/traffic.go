package idle

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/core/model"
)

// This file finds the traffic of a pod that nothing known explains. It goes by what the pod receives: the size of a
// probe's request is known and that of its answer is not, and whatever a pod sends over TCP is acknowledged.

const (
	// scrapeRate is the bytes a second that are granted for scrapes, which nothing declares. One every 15 s takes 28 to
	// 45. It is below the 66 that acknowledge one event a second.
	scrapeRate = 55
	// Scrapes of a large page are known by their equal size. Each is granted scrapeBytes, and an acknowledgement for
	// every bytesPerAck of the page. noiseRate then takes the place of scrapeRate.
	largePage, scrapeBytes, bytesPerAck, noiseRate = 2 << 10, 450, 8 << 10, 25
	// pageTolerance is the share by which the size of one page varies.
	pageTolerance = 0.03
	// strayBytes are the few packets by which any two spans may differ.
	strayBytes = 300
	// shortestScrapePeriod is a little under 15 s.
	shortestScrapePeriod = 14
	// A probe now and then takes one more packet. scrapeRate has room for that at up to slowProbes a second.
	slowProbes = 0.2
	// A pod may send sendRate bytes a second, and a page of as many for each probe.
	sendRate = 32 << 10
	// A pod is quiet if its last readings are, over any span between these.
	shortestSpan, longestSpan = 10, 50
	// history is how far back readings are kept.
	history = 2 * time.Minute
)

// A span is a pod's traffic between two of its readings.
type span struct{ seconds, received, sent float64 }

func (s span) plus(other span) span {
	return span{s.seconds + other.seconds, s.received + other.received, s.sent + other.sent}
}

// A flow is the recent traffic of one pod.
type flow struct {
	// spans are in a row, the newest first.
	spans  []span
	probes []model.Pulse
	// packet is larger over IPv6.
	packet float64
	// page is the size of a large page that is scraped, or 0. scrapes then says how often that was in each span.
	page    float64
	scrapes []float64
}

func newFlow(pod *model.Pod, spans []span, more []model.Pulse) flow {
	const longerAddresses = 20
	f := flow{spans: spans, probes: slices.Concat(pod.Background.Probes, more), packet: model.Packet}
	if ip, _ := netip.ParseAddr(pod.IPs[0]); ip.Is6() {
		f.packet += longerAddresses
	}
	f.page, f.scrapes = f.pages()
	return f
}

// last returns the fewest of the newest spans that last for so many seconds, or all of them.
func (f flow) last(seconds float64) (sum span, count int) {
	for ; count < len(f.spans) && sum.seconds < seconds; count++ {
		sum = sum.plus(f.spans[count])
	}
	return sum, count
}

// beyondProbes returns what was received in a span, less the probes that must have been in it.
func (f flow) beyondProbes(s span) float64 {
	var perSecond float64
	for _, probe := range f.probes {
		// A reading's time is only to the second. In a long span, one probe too many hides no stream.
		certain := s.seconds - 1
		if (model.Packet-scrapeRate)*s.seconds >= float64(probe.Received)*float64(len(f.probes)) {
			certain = s.seconds
		}
		count := math.Floor(certain / float64(probe.Seconds))
		s.received -= count * float64(probe.Received) * f.packet / model.Packet
		perSecond += 1 / float64(probe.Seconds)
	}
	return s.received - max(perSecond-slowProbes, 0)*s.seconds*f.packet
}

// excess returns by how many bytes a second a span is above its probes and a grant, which is at the rate of IPv4.
func (f flow) excess(s span, rate, bytes float64) float64 {
	// A stream shows this many seconds less than the span, at worst.
	const edges = 2
	return (f.beyondProbes(s) - (rate*(s.seconds-edges)+bytes)*f.packet/model.Packet) / s.seconds
}

// pages returns the size of a large page that is scraped, and how often that was in each span. A stream is no scrape:
// what it sends goes with the length of a span, and not in equal lumps.
func (f flow) pages() (size float64, counts []float64) {
	const fewestSpans = 4
	size, counts = math.Inf(1), make([]float64, len(f.spans))
	for _, s := range f.spans {
		if bulk := s.sent - s.received; bulk >= largePage {
			size = min(size, bulk)
		}
	}
	all, _ := f.last(math.Inf(1))
	// The two errors are those of taking the traffic for lumps, and for a stream.
	var scrapes, asLumps, asStream float64
	for i, s := range f.spans {
		bulk := s.sent - s.received
		counts[i] = math.Round(bulk / size)
		if counts[i] < 0 || counts[i] > 0 && math.Abs(bulk/counts[i]-size) > pageTolerance*size+strayBytes {
			return 0, nil
		}
		scrapes += counts[i]
	}
	if len(f.spans) < fewestSpans || scrapes == 0 || scrapes > all.seconds/shortestScrapePeriod+1 {
		return 0, nil
	}
	for i, s := range f.spans {
		bulk, total := s.sent-s.received, all.sent-all.received
		asLumps, asStream = asLumps+math.Abs(bulk-total*counts[i]/scrapes), asStream+math.Abs(bulk-total*s.seconds/all.seconds)
	}
	if 2*asLumps >= asStream {
		return 0, nil
	}
	return size, counts
}

// unexplained returns the bytes a second that probes and scrapes leave unexplained, in the quietest run of spans that
// ends with the one at an index. Probes and scrapes come in lumps, so an idle pod soon has a run with few of them, while
// steady use shows in every one. It returns +Inf if there is no such run.
func (f flow) unexplained(newest int) float64 {
	least := math.Inf(1)
	var run span
	var pages float64
	for i := newest; i < len(f.spans) && (run.seconds < shortestSpan || run.seconds+f.spans[i].seconds <= longestSpan); i++ {
		if run = run.plus(f.spans[i]); f.page > 0 {
			pages += f.scrapes[i]
		}
		if run.seconds >= shortestSpan {
			least = min(least, f.excess(run, scrapeRate, 0), f.excess(run, noiseRate, pages*(scrapeBytes+model.Packet*f.page/bytesPerAck)))
		}
	}
	return max(least, 0)
}

// unexplainedOver is like unexplained for the last seconds as a whole, and grants a rate of its caller's choice.
func (f flow) unexplainedOver(seconds, rate float64) float64 {
	run, count := f.last(max(seconds, shortestSpan))
	var bytes float64
	if f.page > 0 {
		for _, n := range f.scrapes[:count] {
			bytes += n * model.Packet * f.page / bytesPerAck
		}
	}
	// One more of each probe may be in it.
	for _, probe := range f.probes {
		bytes += float64(probe.Received)
	}
	return max(f.excess(run, rate, bytes), 0)
}

// sendsMuch reports whether the pod sends more than any answers to probes and scrapes. Not all of that is acknowledged.
func (f flow) sendsMuch() bool {
	run, _ := f.last(shortestSpan)
	granted := float64(sendRate)
	for _, probe := range f.probes {
		granted += sendRate / float64(probe.Seconds)
	}
	return f.page == 0 && run.sent > granted*run.seconds
}

// toPeers returns the most bytes a second that the pod may be sending to the others of its group. They are read at other
// times, so it takes the highest of three rates, and a margin.
func (f flow) toPeers() (most float64) {
	// Up to smallPageRate bytes a second are taken for the answers to scrapes.
	const margin, smallPageRate = 1.25, 28
	for _, seconds := range []float64{shortestSpan, longestSpan, history.Seconds()} {
		run, count := f.last(seconds)
		// Whether the pod sends anything is judged with the most probes that there can have been, and how much without.
		var spare float64
		for _, probe := range f.probes {
			answer, expected := float64(probe.Sent), run.seconds/float64(probe.Seconds)
			run.sent, spare = run.sent-expected*answer, spare+(math.Ceil((run.seconds+1)/float64(probe.Seconds))-expected)*answer
		}
		for i := 0; i < count && f.page > 0; i++ {
			run.sent -= f.scrapes[i] * f.page * (1 + pageTolerance)
		}
		if run.sent-spare > smallPageRate*run.seconds+strayBytes {
			most = max(most, margin*run.sent/run.seconds)
		}
	}
	return most
}
