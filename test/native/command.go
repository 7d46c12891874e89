//go:build linux

package native

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// prepare lays out the container's files, and returns its command line and environment.
func (c *container) prepare(image *image) (args, env []string, err error) {
	if missing := unsupported(c.pod.Spec, c.Container); len(missing) > 0 {
		return nil, nil, lacks(strings.Join(missing, ", "))
	}
	config, err := image.unpack()
	if err != nil {
		return nil, nil, err
	}
	if err := c.layOut(image); err != nil {
		return nil, nil, err
	}
	env = append(slices.Clone(config.Env), "HOSTNAME="+c.pod.Name, "KUBERNETES_SERVICE_HOST="+apiServiceIP, "KUBERNETES_SERVICE_PORT=443")
	var references []string
	for _, variable := range c.Env {
		value, err := c.valueOf(variable)
		if err != nil {
			return nil, nil, err
		}
		env, references = append(env, variable.Name+"="+value), append(references, "$("+variable.Name+")", value)
	}
	if args = slices.Concat(c.Command, c.Args); len(c.Command) == 0 {
		args = slices.Concat(config.Entrypoint, c.Args)
	}
	for i := range args {
		args[i] = strings.NewReplacer(references...).Replace(args[i])
	}
	return args, env, nil
}

func lacks(what string) error {
	return fmt.Errorf("the fake node lacks %s: add that to test/native, or make this a test of the real node", what)
}

// unsupported names what a kubelet would act on, and the fake would pass over in silence.
func unsupported(pod corev1.PodSpec, c corev1.Container) []string {
	otherProbe := func(p *corev1.Probe) bool { return p != nil && p.GRPC != nil }
	// An extended resource is only the scheduler's to count, and the fake has its own way with memory.
	enforced := func(name corev1.ResourceName) bool {
		return !strings.Contains(string(name), "/") && name != corev1.ResourceMemory
	}
	used := map[string]bool{
		"init containers that end": slices.ContainsFunc(pod.InitContainers, func(c corev1.Container) bool { return c.RestartPolicy == nil }),
		"hostNetwork":              pod.HostNetwork,
		"envFrom":                  len(c.EnvFrom) > 0, "lifecycle hooks": c.Lifecycle != nil, "limits other than memory": slices.ContainsFunc(slices.Collect(maps.Keys(c.Resources.Limits)), enforced),
		"startup probes": c.StartupProbe != nil, "gRPC probes": otherProbe(c.ReadinessProbe) || otherProbe(c.LivenessProbe),
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(used)), func(name string) bool { return !used[name] })
}

func (c *container) valueOf(variable corev1.EnvVar) (string, error) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value, nil
	case from.FieldRef != nil:
		return c.pod.field(from.FieldRef)
	case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory" && !c.Resources.Limits.Memory().IsZero():
		return strconv.FormatInt(c.Resources.Limits.Memory().Value(), 10), nil
	}
	return "", lacks("the source of $" + variable.Name)
}

func (p *pod) field(selector *corev1.ObjectFieldSelector) (string, error) {
	switch selector.FieldPath {
	case "metadata.name":
		return p.Name, nil
	case "metadata.namespace":
		return p.Namespace, nil
	case "status.podIP":
		return p.ips[0].IP, nil
	}
	return "", lacks("the field " + selector.FieldPath)
}
