package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/torpor/torpor/internal/fault"
)

// This file starts the watches of the kinds that a cluster may lack. None of them can keep a process from starting, or an
// app from waking.

const (
	// kindCheck is how often a cluster is asked for the kinds that it has lacked so far.
	kindCheck = 10 * time.Second
	// refusalLasts is how long a kind that the account may not read is not asked for again.
	refusalLasts = 5 * time.Minute
	// kindPatience is how long a kind may take to answer for one object, and how long a start waits for all of them.
	kindPatience = 5 * time.Second
	// everyKind stands for the kinds that have not been asked for yet. It sorts after their names.
	everyKind = "~"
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

// unreadKinds has the kinds that the cluster serves and the cache cannot show, each with the cause.
type unreadKinds struct {
	mu     sync.Mutex
	causes map[string]string
}

// noteKind takes in the outcome of a look at a kind. It keeps the first cause, since a new text is a write for every app.
func (c *Cache) noteKind(name string, err error) {
	c.unread.mu.Lock()
	_, was := c.unread.causes[name]
	if err == nil {
		delete(c.unread.causes, name)
	} else if !was {
		c.unread.causes[name] = fault.Cut(err.Error(), 300)
	}
	c.unread.mu.Unlock()
	if was != (err != nil) {
		c.notify(Everything)
	}
}

func (c *Cache) isUnread(name string) bool {
	c.unread.mu.Lock()
	defer c.unread.mu.Unlock()
	return c.unread.causes[name] != ""
}

// Unread says which kind the cache cannot show and why, or returns "". Any app's autoscaler or risk may be of that kind.
func (c *Cache) Unread() string {
	c.unread.mu.Lock()
	defer c.unread.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.unread.causes)) {
		if !c.isCustomKind(name) {
			return c.unread.causes[name]
		}
	}
	return ""
}

// startOptional watches each kind from the moment that the cluster has it. The channel is closed after the first try.
func (c *Cache) startOptional(ctx context.Context) <-chan struct{} {
	tried := make(chan struct{})
	c.noteKind(everyKind, errors.New("list other projects' kinds yet"))
	c.running.Go(func() {
		c.startNewKinds(ctx)
		for close(tried); ; c.startNewKinds(ctx) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(kindCheck):
			case <-c.kindsChanged:
			}
		}
	})
	return tried
}

func (c *Cache) startNewKinds(ctx context.Context) {
	var groups metav1.APIGroupList
	if c.Clients.Typed.Discovery.RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&groups) != nil {
		return // The next round tries again.
	}
	served := func(name string) bool {
		return slices.ContainsFunc(groups.Groups, func(group metav1.APIGroup) bool { return group.Name == name })
	}
	var starting sync.WaitGroup
	for _, m := range c.optional {
		switch name := m.resource.GroupResource().String(); {
		case !served(m.resource.Group):
			c.noteKind(name, nil)
		case m.due() || m.started && (!m.Live() || c.isUnread(name)):
			starting.Go(func() { c.noteKind(name, c.inTime(name, func() error { return c.tryStart(ctx, m) })) })
		}
	}
	c.followKinds(ctx, served)
	starting.Wait()
	c.noteKind(everyKind, nil)
}

// inTime has a kind count as unread while the start of its watch takes long.
func (c *Cache) inTime(name string, start func() error) error {
	done := make(chan error, 1)
	c.running.Go(func() { done <- start() })
	select {
	case err := <-done:
		return err
	case <-time.After(2 * kindPatience):
		c.noteKind(name, errors.New("list "+name+" in time"))
	}
	return <-done
}

// sample lists one object. A watch that fails would fill the log.
func sample(ctx context.Context, client dynamic.ResourceInterface, resource schema.GroupVersionResource) error {
	ctx, cancel := context.WithTimeout(ctx, kindPatience)
	defer cancel()
	_, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	return fault.Wrap(err, "list "+resource.GroupResource().String())
}

// tryStart returns nil for a kind that is missing or forbidden.
func (c *Cache) tryStart(ctx context.Context, m *optionalMirror) error {
	switch err := sample(ctx, m.client, m.resource); {
	case apierrors.IsForbidden(err):
		m.refused = time.Now()
		return nil
	case apierrors.IsNotFound(err):
		return nil
	case err != nil || m.started:
		return err
	}
	err := m.Start(ctx, &c.running)
	m.started = err == nil
	return err
}
