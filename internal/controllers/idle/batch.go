package idle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
)

// This file asks many queries in few requests. A query is first asked alone. One that Prometheus accepts so is a whole
// expression, which cannot reach out of the brackets that a batch puts around it.

const (
	batchSize      = 250
	requestsAtOnce = 8
	// retriesPerRound bounds the requests for queries that have failed. They take turns.
	retriesPerRound = 4
	// placeLabel tells to which query of a batch a sample belongs.
	placeLabel = "torpor_query"
)

// A batcher remembers what it has learnt of each query. The zero value is ready, and is for one goroutine.
type batcher struct {
	known  map[string]knownQuery
	rounds int
}

type knownQuery struct {
	// operand is the query as a vector. It is empty for one that has failed.
	operand string
	// The rest is from the last time that it was asked alone. asked is the number of that round.
	last  answer
	took  time.Duration
	asked int
}

// A queryRound is one call of ask.
type queryRound struct {
	prometheus Prometheus
	number     int
	heard      func(query string, a answer)

	mu    sync.Mutex
	known map[string]knownQuery
	// outage is why the server cannot be asked any more in this round.
	outage string
}

// ask calls heard once for each distinct query, as soon as its answer is known. The calls do not overlap.
func (b *batcher) ask(ctx context.Context, prometheus Prometheus, queries []string, heard func(query string, a answer)) {
	b.rounds++
	r := &queryRound{prometheus: prometheus, number: b.rounds, heard: heard, known: map[string]knownQuery{}}
	var fit, unknown, failed []string
	for _, query := range slices.Compact(slices.Sorted(slices.Values(queries))) {
		switch known, seen := b.known[query]; {
		case !seen:
			unknown = append(unknown, query)
		case known.operand == "":
			r.known[query], failed = known, append(failed, query)
		default:
			r.known[query], fit = known, append(fit, query)
		}
	}
	slices.SortStableFunc(failed, func(x, y string) int { return cmp.Compare(b.known[x].asked, b.known[y].asked) })
	retries := min(len(failed), retriesPerRound)
	for _, query := range failed[retries:] {
		heard(query, b.known[query].last)
	}
	var asking errgroup.Group
	asking.SetLimit(requestsAtOnce)
	for _, batch := range pack(fit, b.known) {
		asking.Go(func() error { r.askTogether(ctx, batch, b.known); return nil })
	}
	for _, query := range slices.Concat(unknown, failed[:retries]) {
		asking.Go(func() error { r.askAlone(ctx, query); return nil })
	}
	_ = asking.Wait() // A failure is an answer.
	b.known = r.known
}

func (r *queryRound) request(ctx context.Context, query string) response {
	r.mu.Lock()
	outage := r.outage
	r.mu.Unlock()
	if outage != "" {
		return response{outcome: unreachable, fault: outage}
	}
	got := r.prometheus.ask(ctx, query)
	if got.outcome == unreachable {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outage = got.fault
	}
	return got
}

func (r *queryRound) askAlone(ctx context.Context, query string) {
	began := time.Now()
	got := r.request(ctx, query)
	known := knownQuery{operand: operand(query, got.value), last: got.answer(), took: time.Since(began), asked: r.number}
	r.mu.Lock()
	defer r.mu.Unlock()
	if got.outcome != unreachable {
		r.known[query] = known
	}
	r.heard(query, known.last)
}

// operand returns a query as a vector, or "" if it gives no number. The line break ends a comment.
func operand(query string, value model.Value) string {
	switch value.(type) {
	case *model.Scalar:
		return "vector(" + query + "\n)"
	case model.Vector:
		return "(" + query + "\n)"
	}
	return ""
}

// pack fills batches that Prometheus should answer in good time.
func pack(queries []string, known map[string]knownQuery) (batches [][]string) {
	var took time.Duration
	for _, query := range queries {
		if last := len(batches) - 1; last < 0 || len(batches[last]) == batchSize || took+known[query].took > queryTimeout/2 {
			batches, took = append(batches, nil), 0
		}
		batches[len(batches)-1], took = append(batches[len(batches)-1], query), took+known[query].took
	}
	return batches
}

func (r *queryRound) askTogether(ctx context.Context, batch []string, known map[string]knownQuery) {
	if len(batch) == 1 {
		r.askAlone(ctx, batch[0])
		return
	}
	parts := make([]string, len(batch))
	for i, query := range batch {
		parts[i] = fmt.Sprintf(`label_replace(%s, %q, "%d", "", "")`, known[query].operand, placeLabel, i)
	}
	got := r.request(ctx, strings.Join(parts, " or "))
	switch got.outcome {
	case refused:
		// Halving finds the query that is to blame.
		r.askTogether(ctx, batch[:len(batch)/2], known)
		r.askTogether(ctx, batch[len(batch)/2:], known)
	case tooSlow:
		// The next round times each of them afresh.
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, query := range batch {
			delete(r.known, query)
			r.heard(query, answer{fault: "Prometheus has not answered torpor/query in time"})
		}
	case answered, unreachable:
		r.shareOut(batch, got)
	}
}

func (r *queryRound) shareOut(batch []string, got response) {
	all, _ := got.value.(model.Vector)
	samples := map[model.LabelValue]model.Vector{}
	for _, sample := range all {
		samples[sample.Metric[placeLabel]] = append(samples[sample.Metric[placeLabel]], sample)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, query := range batch {
		if got.outcome == answered {
			got.value = samples[model.LabelValue(strconv.Itoa(i))]
		}
		r.heard(query, got.answer())
	}
}
