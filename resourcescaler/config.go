package resourcescaler

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/nuclio/errors"
	scalertypes "github.com/v3io/scaler-types"
	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/torpor/torpor/internal/core/install"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/pkg/autoscaler"
)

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
	if env, err := s.member.Joined(ctx); err == nil {
		spec = env.Install().Spec
		if port := commonPort(env); port != 0 && strings.TrimSpace(os.Getenv(targetPortKey)) == "" {
			config.DLXOptions.TargetPort = int(port)
		}
		if err := s.publishPort(ctx, env, int32(config.DLXOptions.TargetPort)); err != nil { //nolint:gosec // A port.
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
	return &scalertypes.ResourceScalerConfig{
		AutoScalerOptions: scalertypes.AutoScalerOptions{ScaleInterval: scalertypes.Duration{Duration: autoscaler.DefaultScaleInterval}, GroupKind: kind},
		DLXOptions: scalertypes.DLXOptions{
			TargetPort: int(port), TargetPathHeader: header, ResourceReadinessTimeout: scalertypes.Duration{Duration: settings.DefaultHoldTimeout},
		},
	}, nil
}

func metricsKind(name, group string) (schema.GroupKind, error) {
	switch {
	case name == "" && group != "":
		return schema.GroupKind{}, errors.New("TORPOR_METRICS_RESOURCE_GROUP needs TORPOR_METRICS_RESOURCE_KIND")
	case name != "" && len(validation.IsDNS1035Label(strings.ToLower(name))) > 0:
		return schema.GroupKind{}, errors.Errorf("TORPOR_METRICS_RESOURCE_KIND is %q: give a kind such as StatefulSet, and its group in TORPOR_METRICS_RESOURCE_GROUP", name)
	}
	name = cmp.Or(name, scaling.Deployment)
	for _, kind := range scaling.BuiltInKinds() {
		if strings.EqualFold(kind.Name, name) && (group == "" || group == kind.Resource.Group) {
			return schema.GroupKind{Group: kind.Resource.Group, Kind: kind.Name}, nil
		}
	}
	return schema.GroupKind{Group: group, Kind: name}, nil
}
