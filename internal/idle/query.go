package idle

import (
	"context"
	"errors"
	"math"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/torpor/torpor/internal/fault"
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

// Objection returns why a query keeps its app up, or "" if there is no query or no result is above 0.
func (p Prometheus) Objection(ctx context.Context, query string) string {
	if query == "" {
		return ""
	}
	if p.api == nil {
		return "torpor/query is set, and the autoscaler has no --prometheus-url"
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	result, _, err := p.api.Query(ctx, query, time.Time{})
	var refused *promv1.Error
	if errors.As(err, &refused) {
		return "Prometheus refuses torpor/query: " + fault.Cut(refused.Msg, 200)
	} else if err != nil {
		return "Prometheus does not answer torpor/query: check --prometheus-url"
	}
	var values []model.SampleValue
	switch result := result.(type) {
	case *model.Scalar:
		values = append(values, result.Value)
	case model.Vector:
		for _, sample := range result {
			if sample.Histogram != nil {
				return "torpor/query gives a histogram: make it give a number"
			}
			values = append(values, sample.Value)
		}
	default:
		return "torpor/query gives a range or text: make it give a number"
	}
	if len(values) == 0 {
		return "torpor/query gives no result: add 'or vector(0)' if that means idle"
	}
	for _, value := range values {
		if math.IsNaN(float64(value)) {
			return "torpor/query gives NaN"
		} else if value > 0 {
			return "torpor/query is above 0"
		}
	}
	return ""
}
