package install

import "testing"

func TestClusterWideInstallIsWithinNoSingleNamespace(t *testing.T) {
	t.Parallel()
	all, dev := DefaultSpec(AllNamespaces), DefaultSpec("dev")
	if all.Within("dev") || dev.Within("other") || !dev.Within("dev") || !dev.Within(AllNamespaces) || !all.Within(AllNamespaces) {
		t.Error("a scaler would make room for apps that it does not judge, or none for those that it does")
	}
}
