package risk

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

type kubeSystem struct{}

func (kubeSystem) Traits() Traits {
	return Traits{Name: "kube-system", Meaning: "It runs in kube-system"}
}

func (kubeSystem) Find(app App) string {
	if app.Workload.Namespace == metav1.NamespaceSystem {
		return "the cluster depends on what runs there"
	}
	return ""
}
