package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/keepawake"
	"github.com/torpor/torpor/internal/core/lifecycle"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// firstLook is how long Enable waits for a verdict that may leave the record as it is.
const firstLook = 2 * time.Second

// setEnabled writes the label, and the annotation too where the owner uses that. check sees the app as it would be.
func (c *Client) setEnabled(ctx context.Context, ref workload.Ref, on bool, annotations map[string]string,
	check func(before, after *app.App) error) (*app.App, error) {
	var after *app.App
	err := c.retry(ctx, func(ctx context.Context) (err error) {
		before, defaults := c.found.take(ref)
		if before == nil {
			before, err = c.Find(ctx, ref)
			if err == nil {
				defaults, err = c.Defaults(ctx, ref.Namespace)
			}
		}
		if err != nil {
			return err
		}
		w, value := *before.Workload, strconv.FormatBool(on)
		w.Labels, w.Annotations = maps.Clone(w.Labels), maps.Clone(w.Annotations)
		write := kube.Change{Labels: map[string]*string{settings.EnabledKey: &value}, Annotations: map[string]*string{}}
		metav1.SetMetaDataLabel(&w.ObjectMeta, settings.EnabledKey, value)
		if metav1.HasAnnotation(w.ObjectMeta, settings.EnabledKey) {
			w.Annotations[settings.EnabledKey], write.Annotations[settings.EnabledKey] = value, &value
		}
		for key, setting := range annotations {
			metav1.SetMetaDataAnnotation(&w.ObjectMeta, key, setting)
			write.Annotations[key] = &setting
		}
		after = app.ReadAsRecorded(&w, defaults, nil)
		if err := check(before, after); err != nil {
			return err
		}
		after.Workload, err = kube.Write(ctx, c.Clients, &w, write)
		return err
	})
	return after, err
}

// Enable enrols a workload with these annotations. It returns what stands in the way of sleep, as warnings.
func (c *Client) Enable(ctx context.Context, ref workload.Ref, annotations map[string]string) (*app.App, []string, error) {
	a, err := c.setEnabled(ctx, ref, true, annotations, func(before, after *app.App) error {
		switch w := after.Workload; {
		case before.PartOf != "":
			return fmt.Errorf("%s is a part of %s, and sleeps with it: enable that instead", w.Title(), before.PartOf)
		case after.Settings.Invalid != "":
			return errors.New(w.Title() + ": " + after.Settings.Invalid)
		case w.Finished():
			return fmt.Errorf("%s has finished (%s), so it neither sleeps nor wakes: create a new Job", w.Title(), w.Job.End)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	warnings := a.Settings.Unknown
	err = c.unserved(ctx, a.Workload)
	if err != nil {
		// No controller will do it.
		return a, append(warnings, err.Error()), kube.DisownWorkload(ctx, c.Clients, a.Workload)
	}
	reason := c.firstRule(ctx, a)
	if reason != "" {
		warnings = append(warnings, "it stays up: "+reason)
	}
	return a, warnings, nil
}

// firstRule returns why the controller keeps a newly enrolled app up.
func (c *Client) firstRule(ctx context.Context, a *app.App) (reason string) {
	looking, stop := context.WithCancel(ctx)
	defer stop()
	stopSoon := sync.OnceFunc(func() { time.AfterFunc(firstLook, stop) })
	// The app is enrolled however this wait ends.
	_ = c.follow(looking, a.Workload, "its record", func(s snapshot) (turn, error) {
		if reason = "Torpor has not looked at it yet: run torpor doctor"; s.record != nil {
			reason = s.record.Rule.Message
		}
		next := awaitVerdict(a.Record, s)
		if next == othersTurn {
			stopSoon()
		}
		return next, nil
	})
	return reason
}

// awaitVerdict ends the wait for the controller's verdict on a change of settings. It is the controller's turn while a write
// is sure to come. A rule that the record had before may be the very one that the change lifts, so that is waited out.
func awaitVerdict(before *lifecycle.Record, s snapshot) turn {
	switch now := s.record; {
	case now == nil, !now.Rule.Exists() && now.Release.Revision == "" && s.Revision != "":
		return controllersTurn
	case !now.Rule.Exists() && now.Release.Revision == "", before != nil && before.Rule.Exists() && now.Rule == before.Rule:
		return othersTurn
	}
	return finished
}

// Disable opts an app out, and returns once it is restored.
func (c *Client) Disable(ctx context.Context, ref workload.Ref) (*app.App, error) {
	a, err := c.setEnabled(ctx, ref, false, nil, func(before, _ *app.App) error {
		if !before.Known() {
			return fmt.Errorf("%s is not enrolled, so there is nothing to disable: torpor status lists the apps", before.Workload.Title())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = c.awaitRestored(ctx, a)
	return a, cmp.Or(err, c.retry(ctx, func(ctx context.Context) error { return kube.Disown(ctx, c.Clients, kube.TargetOf(a.Workload)) }))
}

func (c *Client) awaitRestored(ctx context.Context, a *app.App) error {
	return c.follow(ctx, a.Workload, "it to be restored", func(s snapshot) (turn, error) {
		switch {
		case s.record == nil:
			return finished, nil
		case s.record.Rule.Code == keepawake.OriginalLost:
			return finished, fmt.Errorf("%s is not restored: %s, and Torpor then does the rest", s.Title(), s.record.Rule.Message)
		case a.Record != nil && reflect.DeepEqual(s.record, a.Record) && s.record.Phase() != stored.PhaseWaking:
			return controllersTurn, nil
		}
		return othersTurn, nil
	})
}
