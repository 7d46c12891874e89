package idle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/keepawake"
)

const queryTimeout = 10 * time.Second

// Prometheus answers torpor/query. The zero value has no server, and so keeps every app with a query up.
type Prometheus struct{ api promv1.API }

// NewPrometheus returns a client for the server at address, which may be empty.
func NewPrometheus(address string) (Prometheus, error) {
	if address == "" {
		return Prometheus{}, nil
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return Prometheus{}, errors.New("--prometheus-url is not a URL: give one such as http://prometheus.monitoring:9090")
	}
	client, err := api.NewClient(api.Config{Address: address})
	return Prometheus{promv1.NewAPI(client)}, fault.Wrap(err, "make the Prometheus client")
}

// KeepAwake returns why a query keeps its app up. There is no reason if no result is above 0.
func (p Prometheus) KeepAwake(ctx context.Context, query string) keepawake.Reason {
	return p.ask(ctx, query).answer().keepAwake()
}

// An answer is what a query says: that there is work, that there is none, or why it cannot tell.
type answer struct {
	work  bool
	fault string
}

func (a answer) keepAwake() keepawake.Reason {
	if a.work {
		return keepawake.Query.Because("torpor/query is above 0")
	}
	return keepawake.Query.Because(a.fault)
}

// An outcome is how a request has ended.
type outcome int

const (
	answered outcome = iota
	// refused and tooSlow are the fault of the query.
	refused
	tooSlow
	// unreachable would be the outcome of any other query too.
	unreachable
)

type response struct {
	outcome outcome
	// value is for a request that was answered, and fault for any other.
	value model.Value
	fault string
}

func (p Prometheus) ask(ctx context.Context, query string) response {
	if p.api == nil {
		return response{outcome: unreachable, fault: "torpor/query is set, and the autoscaler has no --prometheus-url"}
	}
	// A server that works gives up by itself first, which tells a slow query from a server that is silent.
	ctx, cancel := context.WithTimeout(ctx, queryTimeout+time.Second)
	defer cancel()
	value, _, err := p.api.Query(ctx, query, time.Time{}, promv1.WithTimeout(queryTimeout))
	var refusal *promv1.Error
	switch {
	case err == nil:
		return response{value: value}
	case !errors.As(err, &refusal):
		return response{outcome: unreachable, fault: "Prometheus does not answer torpor/query: check --prometheus-url"}
	case refusal.Type == promv1.ErrBadData || refusal.Type == promv1.ErrExec:
		return response{outcome: refused, fault: "Prometheus refuses torpor/query: " + fault.Cut(refusal.Msg, 200)}
	case timedOut(refusal):
		return response{outcome: tooSlow, fault: "torpor/query takes Prometheus too long: make it cheaper, as with a recording rule"}
	}
	return response{outcome: unreachable, fault: "Prometheus refuses torpor/query: " + fault.Cut(refusal.Msg, 200)}
}

// timedOut reads the body of a 503, which the client leaves unread.
func timedOut(refusal *promv1.Error) bool {
	var body struct{ ErrorType promv1.ErrorType }
	return json.Unmarshal([]byte(refusal.Detail), &body) == nil && body.ErrorType == promv1.ErrTimeout
}

func (r response) answer() answer {
	switch value := r.value.(type) {
	case nil:
		return answer{fault: r.fault}
	case *model.Scalar:
		return answerOf(model.Vector{{Value: value.Value}})
	case model.Vector:
		return answerOf(value)
	}
	return answer{fault: "torpor/query gives a range or text: make it give a number"}
}

func answerOf(samples model.Vector) (a answer) {
	if len(samples) == 0 {
		return answer{fault: "torpor/query gives no result: add 'or vector(0)' if that means idle"}
	}
	for _, sample := range samples {
		switch {
		case sample.Histogram != nil:
			a.fault = "torpor/query gives a histogram: make it give a number"
		case math.IsNaN(float64(sample.Value)):
			a.fault = cmp.Or(a.fault, "torpor/query gives NaN")
		case sample.Value > 0:
			return answer{work: true}
		}
	}
	return a
}
