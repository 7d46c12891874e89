//go:build cluster

package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/stored"
)

func TestSleepThatIsCancelledAsItIsWrittenIsWithdrawn(t *testing.T) {
	t.Parallel()
	for name, answered := range map[string]bool{"the write is slow": true, "its answer is lost": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newNamespace(t).deploy(fakeReady)
			s.await("is awake", func(now state) bool { return now.Phase == stored.PhaseAwake && now.serving() == 1 })
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var made bool
			meddled, err := kube.Connect(meddling(func(send func() (*http.Response, error)) (*http.Response, error) {
				if ctx.Err() != nil {
					return send()
				}
				if answered {
					cancel()
				}
				response, err := send()
				if err == nil && response.StatusCode == http.StatusConflict {
					return response, nil
				}
				if made = err == nil; made && !answered {
					cancel()
					return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
				}
				check(t, err)
				return response, nil
			}))
			check(t, err)
			client, err := actions.New(meddled)
			check(t, err)

			if _, err := client.Sleep(ctx, s.ref(), actions.SleepOptions{Manual: true}); !errors.Is(err, context.Canceled) {
				t.Errorf("the sleep ended with %v", err)
			}
			if now := s.state(); now.SleepRequest.ID != "" || made && now.Refusal.ID == "" || now.workload.Size != 1 {
				t.Errorf("it has size %d and the record %s", now.workload.Size, now.Record)
			}
		})
	}
}
