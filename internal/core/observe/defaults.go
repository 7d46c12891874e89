package observe

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
)

// This file has what a Namespace and the install give the workloads in it.

// An inheritance is a Namespace with the install's defaults for it, and what it was made from.
type inheritance struct {
	metav1.ObjectMeta
	given     stored.Defaults
	namespace *metav1.ObjectMeta
	spec      string
}

func (c *Cluster) inheritance(name string) *inheritance {
	in, namespace := c.Install(), c.Objects.Namespaces.Get("", name)
	c.inheriting.Lock()
	defer c.inheriting.Unlock()
	if last := c.inheritances[name]; last != nil && last.namespace == namespace && last.spec == in.SpecText {
		return last
	}
	next := &inheritance{namespace: namespace, spec: in.SpecText}
	if namespace != nil {
		next.ObjectMeta = *namespace
	}
	next.given = in.DefaultsFor(name, c.namespaceLabels(name))
	next.ObjectMeta = settings.WithDefaults(next.ObjectMeta, next.given)
	c.inheritances[name] = next
	return next
}

func (c *Cluster) defaults(namespace string) metav1.ObjectMeta {
	return c.inheritance(namespace).ObjectMeta
}

func (c *Cluster) noteNamespace(n *metav1.ObjectMeta) {
	c.inheriting.Lock()
	delete(c.inheritances, n.Name)
	c.inheriting.Unlock()
	c.loops.outdate()
	c.notifyNamespace(n.Name)
}
