package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/app"
	"github.com/torpor/torpor/internal/cluster"
	"github.com/torpor/torpor/internal/live"
	"github.com/torpor/torpor/pkg/workload"
)

// firstLook is how long Enable waits to learn what the reconciler makes of the app.
const firstLook = 2 * time.Second

// setEnabled writes the label, and the annotation too where the owner uses that. check sees the app as it would be.
func (c *Client) setEnabled(ctx context.Context, ref workload.Ref, on bool, settings map[string]string, check func(before, after *cluster.App) error) (*cluster.App, error) {
	var after *cluster.App
	err := workload.Retry{}.Do(ctx, func(ctx context.Context) error {
		before, err := c.Find(ctx, ref)
		if err != nil {
			return err
		}
		defaults, err := c.defaults(ctx, ref.Namespace)
		if err != nil {
			return err
		}
		w, value := *before.Workload, strconv.FormatBool(on)
		w.Labels, w.Annotations = maps.Clone(w.Labels), maps.Clone(w.Annotations)
		write := live.Change{Labels: map[string]*string{app.EnabledKey: &value}, Annotations: map[string]*string{}}
		metav1.SetMetaDataLabel(&w.ObjectMeta, app.EnabledKey, value)
		if metav1.HasAnnotation(w.ObjectMeta, app.EnabledKey) {
			w.Annotations[app.EnabledKey], write.Annotations[app.EnabledKey] = value, &value
		}
		for key, setting := range settings {
			metav1.SetMetaDataAnnotation(&w.ObjectMeta, key, setting)
			write.Annotations[key] = &setting
		}
		after = cluster.ReadApp(&w, defaults, nil)
		if err := check(before, after); err != nil {
			return err
		}
		after.Workload, err = cluster.Write(ctx, c.Clients, &w, write)
		return err
	})
	if err != nil {
		return nil, err
	}
	return after, cluster.DisownWorkload(ctx, c.Clients, after.Workload)
}

// Enable enrols a workload with these annotations. It returns what stands in the way of sleep, as warnings.
func (c *Client) Enable(ctx context.Context, ref workload.Ref, settings map[string]string) (*cluster.App, []string, error) {
	a, err := c.setEnabled(ctx, ref, true, settings, func(_, after *cluster.App) error {
		switch w := after.Workload; {
		case after.Settings.Fault != "":
			return errors.New(w.Title() + ": " + after.Settings.Fault)
		case w.Finished():
			return fmt.Errorf("%s has finished (%s), so it neither sleeps nor wakes: create a new Job", w.Title(), w.Job.End)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	warnings := a.Settings.Unknown
	if err := c.unserved(ctx, a.Workload); err != nil {
		return a, append(warnings, err.Error()), nil
	}
	looking, cancel := context.WithTimeout(ctx, firstLook)
	defer cancel()
	// The app is enrolled however this wait ends.
	_ = c.follow(looking, a.Workload, "its record", func(s sight) (turn, error) {
		if s.record == nil || s.record.Blocker == "" && s.record.Revision == "" {
			return others, nil
		}
		if s.record.Blocker != "" {
			warnings = append(warnings, "it stays up: "+s.record.Blocker)
		}
		return finished, nil
	})
	return a, warnings, nil
}

// Disable opts an app out, and returns once it is restored.
func (c *Client) Disable(ctx context.Context, ref workload.Ref) (*cluster.App, error) {
	a, err := c.setEnabled(ctx, ref, false, nil, func(before, _ *cluster.App) error {
		if !before.Known() {
			return fmt.Errorf("%s is not enrolled, so there is nothing to disable: torpor status lists the apps", before.Workload.Title())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return a, c.follow(ctx, a.Workload, "it to be restored", func(s sight) (turn, error) {
		switch {
		case s.record == nil:
			return finished, nil
		case a.Record != nil && s.record.String() == a.Record.String() && s.record.Phase != app.Waking:
			return reconciler, nil
		}
		return others, nil
	})
}
