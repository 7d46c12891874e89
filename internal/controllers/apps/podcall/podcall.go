// Package podcall pauses and resumes the servers in an app's pods.
package podcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

// An App is how its pods are called.
type App struct {
	settings.LightSleep
	Models []string
	// MainPort is that of a preset, and 0 for the server's default.
	MainPort intstr.IntOrString
}

// longestAnswer is more than llama.cpp's list of a thousand models.
const longestAnswer = 4 << 20

// Send calls all pods at once, and returns once each has done as it was told. It returns what has failed, or "". That never
// quotes a pod.
func Send(ctx context.Context, call lifecycle.PodCall, app App) (failure string) {
	ctx, cancel := context.WithTimeout(ctx, call.Patience)
	defer cancel()
	failures := make([]string, len(call.Pods))
	var calling sync.WaitGroup
	for i, pod := range call.Pods {
		calling.Go(func() {
			switch err := app.call(ctx, pod, call.Resume); {
			case err != nil && ctx.Err() != nil:
				failures[i] = "pod " + pod.Name + " has not done it in " + settings.FormatDuration(call.Patience)
			case err != nil:
				failures[i] = "pod " + pod.Name + " " + err.Error()
			}
		})
	}
	calling.Wait()
	return cmp.Or(failures...)
}

func (a App) call(ctx context.Context, pod *model.Pod, resume bool) error {
	request, other := a.Requests()
	if resume {
		request = other
	}
	usual := map[settings.Server]int32{settings.VLLM: 8000, settings.LlamaCPP: 8080}
	port := model.PortNumber(cmp.Or(request.Port, a.MainPort, intstr.FromInt32(usual[a.Server])), pod.Ports)
	if port == 0 || len(pod.IPs) == 0 {
		return errors.New("has no address, or no port named " + request.Port.String())
	}
	s := server{net.JoinHostPort(pod.IPs[0], strconv.Itoa(int(port))), &http.Transport{DisableCompression: true}}
	defer s.transport.CloseIdleConnections()
	if a.Server == settings.LlamaCPP {
		return s.callRouter(ctx, request, resume, a.Models)
	}
	_, err := s.send(ctx, request)
	if status := statusError(0); a.Server == settings.VLLM && errors.As(err, &status) {
		return fmt.Errorf("%w: start vLLM with --enable-sleep-mode and VLLM_SERVER_DEV_MODE=1", err)
	}
	return err
}

// A server is the one in a pod.
type server struct {
	address   string
	transport *http.Transport
}

type statusError int

func (e statusError) Error() string { return "answers with status " + strconv.Itoa(int(e)) }

// send returns the body of an answer of 2xx. It follows no redirect.
func (s server) send(ctx context.Context, r settings.PodRequest) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, "http://"+s.address+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return nil, errors.New("cannot be sent that request: correct its path")
	}
	request.Header.Set("User-Agent", "torpor")
	if r.Body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, errors.New("does not answer: check the port, and that Torpor's pods may reach it")
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer))
	switch {
	case response.StatusCode/100 != 2:
		return nil, statusError(response.StatusCode)
	case err != nil:
		return nil, errors.New("has cut its answer short")
	}
	return body, nil
}
