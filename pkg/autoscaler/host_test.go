package autoscaler

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/process/logs/jsonlog"
)

func newTestMetrics(t *testing.T, namespace string, read func(series) (map[string]int64, error)) *metrics {
	t.Helper()
	log, err := jsonlog.New("test", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return &metrics{namespace: namespace, read: read, log: log}
}

func limit(name string, threshold int, window time.Duration) scalertypes.ScaleResource {
	return scalertypes.ScaleResource{MetricName: name, Threshold: threshold, WindowSize: scalertypes.Duration{Duration: window}}
}

func TestResourceIsIdleOnlyWhenEveryMetricSaysSo(t *testing.T) {
	t.Parallel()
	now, reads := time.Now(), 0
	m := newTestMetrics(t, "*", func(s series) (map[string]int64, error) {
		reads++
		switch s.namespace + " " + s.kind.Kind + " " + s.metric {
		case "dev  requests_per_1m", "dev  jobs_per_1h":
			return map[string]int64{"shop": 500}, nil
		case "dev StatefulSet requests_per_1m":
			return map[string]int64{"db": 0}, nil
		}
		return nil, errors.New("no such metric")
	})
	both := []scalertypes.ScaleResource{limit("requests", 500, time.Minute), limit("jobs", 500, time.Hour)}
	after := func(event scalertypes.ScaleEvent, age time.Duration) scalertypes.Resource {
		return scalertypes.Resource{Name: "dev/shop", ScaleResources: both, LastScaleEvent: &event, LastScaleEventTime: new(now.Add(-age))}
	}
	idle := []scalertypes.Resource{
		{Name: "dev/shop", ScaleResources: both},
		{Name: "dev/statefulset/db", ScaleResources: both[:1]},
		after(scalertypes.ResourceUpdatedScaleEvent, time.Hour),
	}
	up := []scalertypes.Resource{
		{Name: "dev/shop"},
		{Name: "dev/shop", ScaleResources: []scalertypes.ScaleResource{both[0], limit("jobs", 499, time.Hour)}},
		{Name: "dev/unmeasured", ScaleResources: both},
		{Name: "other/shop", ScaleResources: both},
		after(scalertypes.ResourceUpdatedScaleEvent, 59*time.Minute),
		after(scalertypes.ScaleFromZeroStartedScaleEvent, 59*time.Minute),
		after(scalertypes.ScaleFromZeroCompletedScaleEvent, 59*time.Minute),
		after(scalertypes.ScaleToZeroCompletedScaleEvent, 2*time.Hour),
	}
	got := m.idle(t.Context(), slices.Concat(up, idle), now)
	if !reflect.DeepEqual(got, idle) || reads != 4 {
		t.Errorf("after %d reads, these are idle: %v", reads, got)
	}
}

// stubborn takes ten seconds to refuse each sleep.
type stubborn struct {
	scalertypes.ResourceScaler
	calls atomic.Int32
}

func (*stubborn) GetResources() ([]scalertypes.Resource, error) {
	return []scalertypes.Resource{{Name: "shop", ScaleResources: []scalertypes.ScaleResource{limit("requests", 0, time.Minute)}}}, nil
}

func (s *stubborn) SetScaleCtx(context.Context, []scalertypes.Resource, int) error {
	s.calls.Add(1)
	time.Sleep(10*time.Second + time.Millisecond)
	return errors.New("in use")
}

func TestHostAsksOnceAtATimeAndPausesAfterARefusal(t *testing.T) {
	t.Parallel()
	m := newTestMetrics(t, "dev", func(series) (map[string]int64, error) { return map[string]int64{"shop": 0}, nil })
	synctest.Test(t, func(t *testing.T) {
		scaler := &stubborn{}
		go (&Host{scaler: scaler, interval: time.Second, metrics: m, log: m.log, busy: map[string]time.Time{}}).Run(t.Context())
		t.Cleanup(func() { time.Sleep(time.Minute) })
		for _, want := range []int32{1, 2} {
			if time.Sleep(13500 * time.Millisecond); scaler.calls.Load() != want {
				t.Errorf("the scaler was called %d times, want %d", scaler.calls.Load(), want)
			}
		}
	})
}

func TestOnlyALonePluginIsChosen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i, want := range []string{"", filepath.Join(dir, "a.so"), "choose with --plugin"} {
		got, err := FindPlugin(dir)
		if i < 2 && (got != want || err != nil) || i == 2 && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("with %d plugins: %q, %v", i, got, err)
		}
		if err := os.WriteFile(filepath.Join(dir, "abc"[i:i+1]+".so"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// crowd has resources whose sleeps take an hour, and a last one.
type crowd struct {
	scalertypes.ResourceScaler
	lastAsked atomic.Bool
}

func (*crowd) GetResources() (all []scalertypes.Resource, err error) {
	for i := range maxInFlight + 1 {
		all = append(all, scalertypes.Resource{Name: strconv.Itoa(i), ScaleResources: []scalertypes.ScaleResource{limit("requests", 0, time.Minute)}})
	}
	return all, nil
}

func (c *crowd) SetScaleCtx(ctx context.Context, resources []scalertypes.Resource, _ int) error {
	c.lastAsked.CompareAndSwap(false, resources[0].Name == strconv.Itoa(maxInFlight))
	<-ctx.Done()
	return nil
}

func TestSlowShutdownsHoldUpNoOtherSleep(t *testing.T) {
	t.Parallel()
	idle := map[string]int64{}
	for i := range maxInFlight + 1 {
		idle[strconv.Itoa(i)] = 0
	}
	m := newTestMetrics(t, "dev", func(series) (map[string]int64, error) { return idle, nil })
	synctest.Test(t, func(t *testing.T) {
		scaler := &crowd{}
		go (&Host{scaler: scaler, interval: time.Second, metrics: m, log: m.log, busy: map[string]time.Time{}}).Run(t.Context())
		for _, want := range []bool{false, true} {
			if time.Sleep(inFlightFor * 3 / 4); scaler.lastAsked.Load() != want {
				t.Errorf("the last has been asked: %t, want %t", !want, want)
			}
		}
	})
}
