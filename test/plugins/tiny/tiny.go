// Command tiny is a plugin that knows nothing of Torpor. It writes what it is asked for to the file "scaled".
package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	scalertypes "github.com/v3io/scaler-types"
)

type scaler struct {
	namespace string
	mu        sync.Mutex
	log       string
	scaled    map[string]bool
}

// New is the symbol that a host looks up.
func New(_, namespace string) (scalertypes.ResourceScaler, error) {
	return &scaler{namespace: namespace, scaled: map[string]bool{}}, nil
}

func (s *scaler) SetScale(resources []scalertypes.Resource, size int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range resources {
		s.scaled[resource.Name] = true
		s.log += fmt.Sprintln(s.namespace, resource.Name, size)
	}
	return os.WriteFile("scaled", []byte(s.log), 0o600)
}

func (s *scaler) SetScaleCtx(_ context.Context, resources []scalertypes.Resource, size int) error {
	return s.SetScale(resources, size)
}

func (s *scaler) GetResources() ([]scalertypes.Resource, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	limits := []scalertypes.ScaleResource{{MetricName: "requests", WindowSize: scalertypes.Duration{Duration: 5 * time.Second}}}
	var resources []scalertypes.Resource
	for _, name := range []string{"busy", "idle", "unmeasured"} {
		resource := scalertypes.Resource{Name: name, ScaleResources: limits}
		if s.scaled[name] {
			resource.LastScaleEvent = new(scalertypes.ScaleToZeroCompletedScaleEvent)
		}
		resources = append(resources, resource)
	}
	return resources, nil
}

func (*scaler) GetConfig() (*scalertypes.ResourceScalerConfig, error) { return nil, nil }

func (*scaler) ResolveServiceName(resource scalertypes.Resource) (string, error) {
	return resource.Name, nil
}

func main() {}
