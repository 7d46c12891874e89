package cache

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/torpor/torpor/internal/fault"
)

// This file starts the watches of the kinds that a cluster may lack.

const (
	// kindCheck is how often a cluster is asked for the kinds that it has lacked so far.
	kindCheck = 10 * time.Second
	// refusalLasts is how long a kind that the account may not read is not asked for again.
	refusalLasts = 5 * time.Minute
)

// An optionalMirror is empty until the cluster has its kind, and the account may read that.
type optionalMirror struct {
	mirror
	resource schema.GroupVersionResource
	client   dynamic.ResourceInterface
	// started and refused belong to whoever starts it.
	started bool
	refused time.Time
}

func (m *optionalMirror) due() bool { return !m.started && time.Since(m.refused) >= refusalLasts }

// startOptional watches each kind from the moment that the cluster has it.
func (c *Cache) startOptional(ctx context.Context) error {
	if err := c.startNewKinds(ctx); err != nil {
		return err
	}
	c.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(kindCheck):
			case <-c.kindsChanged:
			}
			_ = c.startNewKinds(ctx) // The next round tries again.
		}
	})
	return nil
}

func (c *Cache) startNewKinds(ctx context.Context) error {
	var groups metav1.APIGroupList
	if err := c.Clients.Typed.Discovery.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups); err != nil {
		return fault.Wrap(err, "list the cluster's API groups")
	}
	served := func(name string) bool {
		return slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == name })
	}
	var starting errgroup.Group
	for _, m := range c.optional {
		if served(m.resource.Group) && m.due() {
			starting.Go(func() error { return c.tryStart(ctx, m) })
		}
	}
	// An app must not be seen before its companions.
	err := starting.Wait()
	return errors.Join(err, c.followKinds(ctx, served))
}

func (c *Cache) tryStart(ctx context.Context, m *optionalMirror) error {
	// A watch that fails would fill the log.
	switch _, err := m.client.List(ctx, metav1.ListOptions{Limit: 1}); {
	case apierrors.IsForbidden(err):
		m.refused = time.Now()
		return nil
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fault.Wrap(err, "list "+m.resource.GroupResource().String())
	}
	err := m.Start(ctx, &c.running)
	m.started = err == nil
	return err
}
