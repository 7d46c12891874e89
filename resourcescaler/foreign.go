package resourcescaler

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/install"
)

// This file suits the scaler to v3io's own autoscaler and DLX.

// NewPlugin is New for a host that may be v3io's. That one knows an app by its bare name even when it serves all
// namespaces: in its metrics, and in the header that its DLX reads. So until a host calls Attach, a resource's name has no
// namespace, unless another workload has that name too. Such an app matches no metric, and stays up.
func NewPlugin(kubeconfigPath, namespace string) (scalertypes.ResourceScaler, error) {
	s, err := New(kubeconfigPath, namespace)
	if err == nil {
		s.(*scaler).bareNames = true
	}
	return s, err
}

func (s *scaler) usesBareNames() bool {
	return s.bareNames && s.serves == install.AllNamespaces && !s.isAttached()
}

// namespaceOf returns that of the app with a bare name. The DLX's own comes first, since only there can an Ingress name an app.
func (s *scaler) namespaceOf(ctx context.Context, name string) (string, error) {
	env, err := s.member.Joined(ctx)
	if err != nil {
		return "", err
	}
	if home := env.Install().Namespace; len(env.Named(home, name)) > 0 {
		return home, nil
	}
	var namespaces []string
	for a := range env.Apps(time.Now()) {
		if a.Workload.Name == name {
			namespaces = append(namespaces, a.Workload.Namespace)
		}
	}
	if len(namespaces) != 1 {
		return "", errors.Errorf("%d apps are called %q: give NAMESPACE/NAME", len(namespaces), name)
	}
	return namespaces[0], nil
}

// namesakes counts the workloads of each name, enrolled or not.
func namesakes(env *loop.Env) map[string]int {
	counts := map[string]int{}
	for _, uid := range env.Workloads() {
		if a := env.App(uid); a != nil {
			counts[a.Workload.Name]++
		}
	}
	return counts
}

// commonPort returns the one that most Services of header-routed apps have, or 0.
func commonPort(env *loop.Env) int32 {
	counts := map[int32]int{0: 0}
	for a := range env.Apps(time.Now()) {
		if !a.Settings.Routing.Traits().SharedPort {
			continue
		}
		for _, service := range env.Services(a) {
			if len(service.Spec.Ports) == 1 {
				counts[service.Spec.Ports[0].Port]++
			}
		}
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(counts)), func(a, b int32) int { return cmp.Or(counts[a]-counts[b], int(b-a)) })
}

// publishPort tells the install on which port this process dials, if it is a DLX. Apps that it would miss then stay up.
func (s *scaler) publishPort(ctx context.Context, env *loop.Env, port int32) error {
	if env.DLXPod(os.Getenv("HOSTNAME")) == nil {
		return nil
	}
	in := env.Install()
	_, err := leases.Publish(ctx, s.actions.Clients, in.Namespace, in.Serves, func(spec *install.Spec) { spec.ForeignPort = port })
	return err
}
