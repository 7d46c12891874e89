package resourcescaler

import (
	"fmt"
	"strings"
	"testing"
)

func TestHostsFlagsComeFromTheEnvironment(t *testing.T) {
	t.Parallel()
	const header, kind, group = "TORPOR_TARGET_PATH_HEADER", "TORPOR_METRICS_RESOURCE_KIND", "TORPOR_METRICS_RESOURCE_GROUP"
	for _, c := range []struct {
		given map[string]string
		want  string
	}{
		{nil, `8080 "" Deployment.apps`},
		{map[string]string{header: " X-App-Path\n", kind: "statefulset", "TORPOR_TARGET_PORT": "80"}, `80 "X-App-Path" StatefulSet.apps`},
		{map[string]string{kind: "NuclioFunction", group: "nuclio.io"}, `8080 "" NuclioFunction.nuclio.io`},
		{map[string]string{header: "X App"}, header + ` is "X App"`},
		{map[string]string{kind: "deployments.apps"}, "its group in " + group},
		{map[string]string{group: "apps"}, "needs " + kind},
		{map[string]string{"TORPOR_TARGET_PORT": "0"}, "give a port"},
	} {
		config, err := configFrom(func(key string) string { return c.given[key] })
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%d %q %s", config.DLXOptions.TargetPort, config.DLXOptions.TargetPathHeader, config.AutoScalerOptions.GroupKind)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v gives %s, want %s", c.given, got, c.want)
		}
	}
}
