package podcall

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file speaks to llama.cpp's router, which runs a process for each loaded model. Its requests to load and unload return
// before they are done, and fail if they were done already. So only its list of models tells.

// The pause between two looks at the list is a share of the wait so far, within these bounds.
const leastPoll, mostPoll, pollShare = 2 * time.Millisecond, 20 * time.Millisecond, 20

type routerModel struct {
	ID      string
	Aliases []string
	Status  struct{ Value string }
}

func (m routerModel) unloaded() bool { return m.Status.Value == "unloaded" }

func (m routerModel) serves() bool { return !m.unloaded() && m.Status.Value != "loading" }

// callRouter unloads every model, or loads the app's first. The router loads any other for its first request.
func (s server) callRouter(ctx context.Context, request settings.PodRequest, resume bool, names []string) error {
	asked := map[string]bool{}
	for began := time.Now(); ; {
		left, err := s.listModels(ctx)
		if err != nil {
			return err
		}
		if resume {
			left = slices.DeleteFunc(firstNamed(left, names), routerModel.serves)
		} else {
			left = slices.DeleteFunc(left, routerModel.unloaded)
		}
		if len(left) == 0 {
			return nil
		}
		for _, m := range left {
			if asked[m.ID] && resume && m.unloaded() {
				return errors.New("cannot load its model: read its log")
			}
			if !asked[m.ID] {
				request.Body, asked[m.ID] = stored.Encode(map[string]string{"model": m.ID}), true
				if _, err := s.send(ctx, request); err != nil && !errors.Is(err, statusError(http.StatusBadRequest)) {
					return err
				}
			}
		}
		if !kube.Pause(ctx, min(max(time.Since(began)/pollShare, leastPoll), mostPoll)) {
			return ctx.Err()
		}
	}
}

func (s server) listModels(ctx context.Context) ([]routerModel, error) {
	body, err := s.send(ctx, settings.PodRequest{Method: http.MethodGet, Path: "/models"})
	if err != nil {
		return nil, err
	}
	var list struct{ Data []routerModel }
	if json.Unmarshal(body, &list) != nil || len(list.Data) == 0 || list.Data[0].Status.Value == "" {
		return nil, errors.New("runs no router of llama.cpp: start llama-server with --models-dir or --models-preset, and without --model")
	}
	return list.Data, nil
}

// firstNamed returns the model with the first of names that one has, or else the only one, or none.
func firstNamed(all []routerModel, names []string) []routerModel {
	for _, name := range names {
		if at := slices.IndexFunc(all, func(m routerModel) bool { return m.ID == name || slices.Contains(m.Aliases, name) }); at >= 0 {
			return all[at : at+1]
		}
	}
	if len(all) == 1 {
		return all
	}
	return nil
}
