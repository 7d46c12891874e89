package gitops

import (
	"strings"
	"testing"

	"github.com/torpor/torpor/internal/core/model"
)

func TestAdviceCoversAKindsSwitch(t *testing.T) {
	t.Parallel()
	kinds := []model.Kind{{Name: "Cluster", Paths: model.Paths{Size: ".spec.instances"}, Sleep: model.Switch{Annotation: "cnpg.io/hibernation", Value: `"on"`}}}
	for tool, want := range map[Tool]string{
		ArgoCD:      `(select(.kind == "Cluster") | .metadata.annotations["cnpg.io/hibernation"])`,
		HelmRelease: "{paths: [/metadata/annotations/cnpg.io~1hibernation], target: {kind: Cluster}}",
	} {
		if _, setting := tool.Advice(Enrolment{CustomKinds: kinds}); !strings.Contains(setting, want) || strings.Contains(setting, "instances") {
			t.Errorf("%s is told:\n%s", tool, setting)
		}
	}
}
