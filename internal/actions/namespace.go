package actions

import (
	"context"
	"errors"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/settings"
)

// This file enrols a whole namespace.

func (c *Client) editNamespace(ctx context.Context, name string, change func(*metav1.ObjectMeta) error) error {
	namespaces := c.Clients.Typed.Core.Namespaces()
	return kube.Retry{}.Do(ctx, func(ctx context.Context) error {
		namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return fault.Wrap(err, "read namespace "+name)
		}
		if err := change(&namespace.ObjectMeta); err != nil {
			return err
		}
		_, err = namespaces.Update(ctx, namespace, metav1.UpdateOptions{})
		return fault.Wrap(err, "change namespace "+name)
	})
}

// EnableNamespace enrols a namespace's workloads with these annotations, as one group. That has the namespace's name,
// unless the Namespace names another. It returns the defaults that the workloads now have, and warnings.
func (c *Client) EnableNamespace(ctx context.Context, name string, annotations map[string]string) (defaults settings.Settings, warnings []string, err error) {
	err = c.editNamespace(ctx, name, func(namespace *metav1.ObjectMeta) error {
		metav1.SetMetaDataLabel(namespace, settings.EnabledKey, "true")
		if namespace.Annotations = labels.Merge(namespace.Annotations, annotations); metav1.HasAnnotation(*namespace, settings.EnabledKey) {
			namespace.Annotations[settings.EnabledKey] = "true"
		}
		if settings.Read(metav1.ObjectMeta{}, *namespace).Group == "" {
			namespace.Annotations[settings.GroupKey] = name
		}
		if defaults = settings.Read(metav1.ObjectMeta{}, *namespace); defaults.Invalid != "" {
			return errors.New("namespace " + name + ": " + defaults.Invalid)
		}
		return nil
	})
	if err != nil {
		return defaults, nil, err
	}
	apps, err := c.Apps(ctx, name)
	warnings = defaults.Unknown
	if len(apps) > 0 {
		if err := c.unserved(ctx, apps[0].Workload); err != nil {
			return defaults, append(warnings, err.Error()), nil
		}
	}
	reasons := make([]string, len(apps))
	var asking sync.WaitGroup
	for i, a := range apps {
		asking.Go(func() { reasons[i] = c.firstRule(ctx, a) })
	}
	asking.Wait()
	for i, reason := range reasons {
		if reason != "" {
			warnings = append(warnings, apps[i].Workload.String()+" stays up: "+reason)
		}
	}
	return defaults, warnings, err
}

// DisableNamespace ends a namespace's enrolment, and returns once the apps that it had enrolled are restored.
func (c *Client) DisableNamespace(ctx context.Context, name string) error {
	if err := c.editNamespace(ctx, name, func(namespace *metav1.ObjectMeta) error {
		if !settings.Read(metav1.ObjectMeta{}, *namespace).Enabled {
			return fmt.Errorf("namespace %s is not enrolled, so there is nothing to disable: torpor status lists the apps", name)
		}
		delete(namespace.Labels, settings.EnabledKey)
		delete(namespace.Annotations, settings.EnabledKey)
		return nil
	}); err != nil {
		return err
	}
	apps, err := c.Apps(ctx, name)
	for _, a := range apps {
		if err == nil && !a.Settings.Enabled {
			err = c.awaitRestored(ctx, a)
		}
	}
	return err
}
