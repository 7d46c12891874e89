package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cluster/lookup"
	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/process/command"
	"github.com/torpor/torpor/pkg/workload"
)

const noApps = "No app is enrolled here. Enrol one with torpor enable APP."

// A choice is the flags by which a command chooses apps without naming them.
type choice struct {
	everywhere, all bool
	selector        string
}

func (c *choice) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.everywhere, "all-namespaces", "A", false, "take the apps of every namespace")
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "take the apps whose workloads or Namespaces have these labels")
}

func (c *choice) addAll(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&c.all, "all", false, "take every app of the namespace")
}

func (c *choice) given() bool { return c.everywhere || c.all || c.selector != "" }

// some is the Args of a command that does not take every app unasked.
func (c *choice) some(_ *cobra.Command, args []string) error {
	if len(args) == 0 && !c.given() {
		return command.Usage("give apps as NAME, KIND/NAME, group/NAME or namespace/NAME, or choose them with -l, --all or -A")
	}
	return nil
}

// scope returns the namespace to look in, which is empty for all.
func (c *choice) scope(k *call) string {
	if c.everywhere {
		return ""
	}
	return k.namespace
}

// parse returns the selector, after checking that the flags go with the names.
func (c *choice) parse(args []string) (labels.Selector, error) {
	if len(args) > 0 && c.given() {
		return nil, command.Usage("give apps by name, or choose them with flags such as -A and -l, not both")
	}
	selector, err := labels.Parse(c.selector)
	if err != nil {
		return nil, command.Usage(fmt.Sprintf("--selector is %q: %s; give one such as team=web", c.selector, err))
	}
	return selector, nil
}

// A picking is the apps that a command shows.
type picking struct {
	// scope is empty if they are of several namespaces.
	scope    string
	survey   *lookup.Survey
	selector labels.Selector
	// With names, only the apps with these IDs, and those of these groups and namespaces, are picked.
	byName bool
	ids    []string
	wholes []workload.Ref
	// failure is of the names that were not found, while others were.
	failure error
}

func (c *choice) pick(ctx context.Context, k *call, args []string) (p picking, err error) {
	if p.selector, err = c.parse(args); err != nil {
		return p, err
	}
	p.scope, p.byName = c.scope(k), len(args) > 0
	for _, arg := range args {
		ref := k.ref(arg)
		apps, survey, err := k.Members(ctx, ref)
		switch {
		case err != nil:
			p.failure = errors.Join(p.failure, err)
			continue
		case p.survey == nil:
			p.scope = lookup.Scope(ref)
		case p.scope != lookup.Scope(ref):
			p.scope = ""
		}
		p.survey = survey
		if lookup.IsWhole(ref) {
			p.wholes = append(p.wholes, ref)
		} else {
			p.ids = append(p.ids, apps[0].ID())
		}
	}
	if p.byName && p.survey == nil {
		return p, p.failure
	}
	if !p.byName || p.scope == "" {
		p.survey, err = k.Survey(ctx, p.scope)
		if err != nil {
			return p, err
		}
	}
	if unseen := p.survey.Unseen(); unseen != "" && !p.byName {
		k.Warn(unseen)
	}
	return p, nil
}

// among returns the picked apps of a survey, which may be a later one.
func (p picking) among(survey *lookup.Survey) []*app.App {
	return slices.DeleteFunc(survey.Apps(p.selector), func(a *app.App) bool {
		return p.byName && !slices.Contains(p.ids, a.ID()) && !slices.ContainsFunc(p.wholes, func(whole workload.Ref) bool {
			return a.Workload.Namespace == lookup.Scope(whole) &&
				(lookup.IsNamespace(whole) || survey.Named(whole.Namespace, whole.Name).Has(a))
		})
	})
}
