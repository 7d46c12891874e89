package resourcescaler

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"
	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/controllers/loop"
	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/pkg/autoscaler"
)

// This file suits the scaler to v3io's own autoscaler and DLX.

const targetPortKey, metricsKindKey = "TORPOR_TARGET_PORT", "TORPOR_METRICS_RESOURCE_KIND"

// GetConfig returns the options that suit the install. v3io's programs take these in place of all of their flags, so
// what the install does not know comes from the environment:
//
//	TORPOR_TARGET_PORT             the port on which v3io's DLX dials every Service, or else the one that most have, or 8080
//	TORPOR_TARGET_PATH_HEADER      the header from which it takes a request's path, or else none
//	TORPOR_METRICS_RESOURCE_KIND   the kind that custom metrics describe, or else Deployment
//	TORPOR_METRICS_RESOURCE_GROUP  the API group of that kind
func (s *scaler) GetConfig() (*scalertypes.ResourceScalerConfig, error) {
	config, err := configFrom(os.Getenv)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	spec := install.DefaultSpec(s.serves)
	env, err := s.member.Joined(ctx)
	if err == nil {
		spec = env.Install().Spec
		if port := commonPort(env); port != 0 && strings.TrimSpace(os.Getenv(targetPortKey)) == "" {
			config.DLXOptions.TargetPort = int(port)
		}
		err := s.publishPort(ctx, env, int32(config.DLXOptions.TargetPort)) //nolint:gosec // A port.
		if err != nil {
			return nil, err
		}
	}
	config.KubeconfigPath, config.AutoScalerOptions.Namespace, config.DLXOptions.Namespace = s.kubeconfigPath, s.serves, s.serves
	config.DLXOptions.TargetNameHeader, config.DLXOptions.ListenAddress = spec.NameHeader, ":"+strconv.Itoa(int(spec.SharedPort))
	return config, nil
}

// configFrom returns the options that do not depend on the install.
func configFrom(environment func(key string) string) (*scalertypes.ResourceScalerConfig, error) {
	get := func(key string) string { return strings.TrimSpace(environment(key)) }
	text := cmp.Or(get(targetPortKey), "8080")
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return nil, errors.Errorf("TORPOR_TARGET_PORT is %q: give a port, such as 8080", text)
	}
	header := get("TORPOR_TARGET_PATH_HEADER")
	if header != "" && !httpguts.ValidHeaderFieldName(header) {
		return nil, errors.Errorf("TORPOR_TARGET_PATH_HEADER is %q: give the name of a header, such as X-App-Path", header)
	}
	kind, err := metricsKind(get(metricsKindKey), get("TORPOR_METRICS_RESOURCE_GROUP"))
	if err != nil {
		return nil, err
	}
	interval := scalertypes.Duration{Duration: autoscaler.DefaultScaleInterval}
	return &scalertypes.ResourceScalerConfig{
		AutoScalerOptions: scalertypes.AutoScalerOptions{ScaleInterval: interval, GroupKind: kind},
		DLXOptions: scalertypes.DLXOptions{
			TargetPort: int(port), TargetPathHeader: header,
			ResourceReadinessTimeout: scalertypes.Duration{Duration: settings.DefaultHoldTimeout},
		},
	}, nil
}

func metricsKind(name, group string) (schema.GroupKind, error) {
	switch {
	case name == "" && group != "":
		return schema.GroupKind{}, errors.New("TORPOR_METRICS_RESOURCE_GROUP needs TORPOR_METRICS_RESOURCE_KIND")
	case name != "" && len(validation.IsDNS1035Label(strings.ToLower(name))) > 0:
		return schema.GroupKind{}, errors.Errorf("TORPOR_METRICS_RESOURCE_KIND is %q: "+
			"give a kind such as StatefulSet, and its group in TORPOR_METRICS_RESOURCE_GROUP", name)
	}
	name = cmp.Or(name, scaling.Deployment)
	for _, kind := range scaling.BuiltInKinds() {
		if strings.EqualFold(kind.Name, name) && (group == "" || group == kind.Resource.Group) {
			return schema.GroupKind{Group: kind.Resource.Group, Kind: kind.Name}, nil
		}
	}
	return schema.GroupKind{Group: group, Kind: name}, nil
}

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
