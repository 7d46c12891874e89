package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/pkg/workload"
)

// This file makes one change to many targets.

// appsInWhole is what a group or a namespace counts for, before its apps are known.
const appsInWhole = 10

// An outcome is the JSON of a command that has changed an app, a group or a namespace.
type outcome struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	// Result is "failed" if there is an Error.
	Result string    `json:"result"`
	Error  string    `json:"error,omitempty"`
	Until  time.Time `json:"until,omitzero"`

	// text is what people are told.
	text string
}

// outcomes is the JSON of a command that has been given anything but one name.
type outcomes struct {
	Items []outcome `json:"items"`
}

// A change does to one target what a command is for.
type change func(context.Context, workload.Ref) (outcome, error)

// targets returns those of a command. takes says which workloads the flags may choose.
func (c *choice) targets(ctx context.Context, k *call, args []string, takes func(*app.App) bool) ([]workload.Ref, error) {
	ofNamespaces := len(args) == 1 && c.given() && lookup.IsNamespace(workload.Ref{Kind: args[0]})
	if ofNamespaces {
		args = nil
	}
	selector, err := c.parse(args)
	var all []workload.Ref
	switch {
	case err != nil:
		return nil, err
	case len(args) > 0:
		for _, arg := range args {
			if !slices.Contains(all, k.ref(arg)) {
				all = append(all, k.ref(arg))
			}
		}
		return all, nil
	case ofNamespaces:
		list, err := k.Clients.Typed.Core.Namespaces().List(ctx, metav1.ListOptions{LabelSelector: c.selector})
		if err != nil {
			return nil, fault.Wrap(err, "list namespaces")
		}
		for _, namespace := range list.Items {
			if !install.IsSystem(namespace.Name) {
				all = append(all, workload.Ref{Kind: "namespace", Name: namespace.Name})
			}
		}
		if len(all) == 0 {
			return nil, fmt.Errorf("no namespace has the labels %q", c.selector)
		}
		return all, nil
	}
	survey, err := k.Survey(ctx, c.scope(k))
	if err != nil {
		return nil, err
	} else if unseen := survey.Unseen(); unseen != "" {
		k.Warn(unseen)
	}
	k.Remember(survey)
	for _, a := range survey.Workloads {
		spared := c.everywhere && !a.Known() && install.IsSystem(a.Workload.Namespace)
		if takes(a) && selector.Matches(a.Labels()) && !spared {
			all = append(all, lookup.Ref(a.Workload))
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no app matches: check the labels and the namespace with torpor status")
	}
	return all, nil
}

// each makes a change to every target that the names or the flags choose, and reports each as it ends. Their waits overlap.
func (c *choice) each(ctx context.Context, k *call, args []string, takes func(*app.App) bool, do change) error {
	refs, err := c.targets(ctx, k, args, takes)
	if err != nil {
		return err
	}
	k.alone = len(args) == 1 && !c.given()
	if k.alone {
		o, err := do(ctx, refs[0])
		if err != nil {
			return err
		}
		return show(k, o, o.text, model.KindName(o.Kind, o.Name))
	}
	all := outcomes{make([]outcome, len(refs))}
	var failed atomic.Int32
	var working sync.WaitGroup
	k.total.Store(int64(len(refs)))
	for i, ref := range refs {
		apps := 1
		if lookup.IsWhole(ref) {
			apps = appsInWhole
		}
		done := k.Admit(ctx, apps)
		working.Go(func() {
			defer done()
			all.Items[i] = k.try(ctx, ref, do)
			if all.Items[i].Error != "" {
				failed.Add(1)
			}
			k.done.Add(1)
		})
	}
	working.Wait()
	if k.output.isData() {
		err = show(k, all, "")
	}
	if failed.Load() > 0 {
		return fmt.Errorf("%d of %d have failed", failed.Load(), len(all.Items))
	}
	return err
}

// try makes a change to one of many, and says at once how that has ended. Output that is lost must not stop the others.
func (k *call) try(ctx context.Context, ref workload.Ref, do change) outcome {
	o, err := do(ctx, ref)
	if err != nil {
		o = outcome{Namespace: lookup.Scope(ref), Name: ref.Name, Kind: ref.Kind, Result: "failed", Error: fault.Joined(err.Error())}
		_ = k.print(k.cmd.ErrOrStderr(), k.cmd.Root().Name()+": "+o.Error+"\n")
	} else if !k.output.isData() {
		_ = show(k, o, o.text, model.KindName(o.Kind, o.Name))
	}
	return o
}
