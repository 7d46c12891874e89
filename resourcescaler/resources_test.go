package resourcescaler

import (
	"testing"
	"time"

	"github.com/torpor/torpor/internal/core/settings"
)

func TestStatusNamesTheMetricThatTheHostAsksFor(t *testing.T) {
	t.Parallel()
	for window, want := range map[time.Duration]string{
		1500 * time.Millisecond: "requests_per_1.5s", 90 * time.Second: "requests_per_1m30s", 10 * time.Minute: "requests_per_10m",
		time.Hour: "requests_per_1h", 90 * time.Minute: "requests_per_1h30m", time.Hour + 5*time.Second: "requests_per_1h0m5s",
	} {
		metric := settings.Metric{Name: "requests", Threshold: 500, Window: window}
		limit := scaleResources([]settings.Metric{metric})[0]
		if shown, asked := metric.CustomName(), limit.GetKubernetesMetricName(); shown != want || asked != want || limit.Threshold != 500 {
			t.Errorf("status says %s, and the host asks for %s up to %d; want %s", shown, asked, limit.Threshold, want)
		}
	}
}
