//go:build cluster

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has the callers of model servers. They use OpenAI's own client, which here never tries again.

// An endpoint is a Service with torpor/models.
type endpoint struct {
	openai.Client
	place
	address string
}

func (p place) addEndpoint() *endpoint {
	p.t.Helper()
	p.create(`{apiVersion: v1, kind: Service, metadata: {name: models, annotations: {torpor/models: "true"}}, spec: {ports: [{port: 80}]}}`)
	return p.endpoint()
}

// endpoint returns once the Service answers.
func (p place) endpoint() *endpoint {
	p.t.Helper()
	service, err := clients.Typed.Core.Services(p.namespace).Get(p.t.Context(), "models", metav1.GetOptions{})
	check(p.t, err)
	e := (&endpoint{place: p, address: service.Spec.ClusterIP}).through(&http.Transport{MaxIdleConnsPerHost: 100})
	eventually(p.t, "service/models answers", func() bool { return peek(p.t.Context(), e.address+"/health").status == http.StatusOK })
	return e
}

func (e endpoint) through(transport *http.Transport) *endpoint {
	e.t.Cleanup(transport.CloseIdleConnections)
	e.Client = openai.NewClient(openaioption.WithBaseURL("http://"+e.address+"/v1"), openaioption.WithAPIKey("none"),
		openaioption.WithMaxRetries(0), openaioption.WithHTTPClient(&http.Client{Transport: transport}))
	return &e
}

func (e *endpoint) awaitModels(want ...string) {
	e.t.Helper()
	// Each DLX pod has a watch of its own.
	right := 0
	eventually(e.t, fmt.Sprint("the models are ", want), func() bool {
		if right++; !slices.Equal(e.list(), slices.Sorted(slices.Values(want))) {
			right = 0
		}
		return right == 4
	})
}

func (e *endpoint) list() (names []string) {
	e.t.Helper()
	page, err := e.Models.List(patient(e.t))
	check(e.t, err)
	for _, one := range page.Data {
		names = append(names, one.ID)
	}
	return names
}

// chat fails unless each of the tokens comes, from the right model. It returns the time to the first.
func (e *endpoint) chat(ctx context.Context, name string, tokens int) (first time.Duration, err error) {
	began, text := time.Now(), ""
	stream := e.Chat.Completions.NewStreaming(ctx, openai.ChatCompletionNewParams{
		Model: name, MaxTokens: openai.Int(int64(tokens)), Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")},
	})
	defer stream.Close()
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			if text += choice.Delta.Content; text != "" && first == 0 {
				first = time.Since(began)
			}
		}
	}
	if err = stream.Err(); err == nil && text != strings.Repeat(" "+name, tokens) {
		err = fmt.Errorf("%s has streamed %q for %d tokens", name, text, tokens)
	}
	return first, err
}

func (e *endpoint) ask(name string) time.Duration {
	e.t.Helper()
	first, err := e.chat(patient(e.t), name, 3)
	check(e.t, err)
	return first
}

// refusal returns the error of a request that must fail.
func (e *endpoint) refusal(name string, status int) *openai.Error {
	e.t.Helper()
	_, err := e.chat(patient(e.t), name, 1)
	refusal, is := errors.AsType[*openai.Error](err)
	if !is || refusal.StatusCode != status {
		e.t.Fatalf("%s gives %v, want status %d", name, err, status)
	}
	return refusal
}

// storm sends requests at random times within a span, more to the first models than to the last. It returns the function that
// waits for them all.
func (e *endpoint) storm(names []string, requests int, span time.Duration) (await func()) {
	var calling sync.WaitGroup
	var answered, longest atomic.Int64
	random, began := rand.New(rand.NewPCG(3, 4)), time.Now() //nolint:gosec // No secret.
	for range requests {
		name, tokens := names[min(random.IntN(len(names)), random.IntN(len(names)))], 1+random.IntN(8)
		at := time.Duration(random.Int64N(int64(span)))
		calling.Go(func() {
			time.Sleep(time.Until(began.Add(at)))
			first, err := e.chat(e.t.Context(), name, tokens)
			if err != nil && e.t.Context().Err() == nil {
				e.t.Error("a request was lost: ", err)
			}
			longest.Store(max(longest.Load(), first.Milliseconds()))
			answered.Add(1)
		})
	}
	e.t.Cleanup(calling.Wait)
	return func() {
		e.t.Helper()
		for before := answered.Load(); before < int64(requests); before = answered.Load() {
			eventually(e.t, "more requests are answered", func() bool { return answered.Load() > before })
		}
		e.t.Logf("%d requests took %s, and the longest wait for a first token %d ms", requests, time.Since(began).Round(time.Second), longest.Load())
	}
}
