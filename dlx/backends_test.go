package dlx

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/dlx/internal/gate"
	"github.com/torpor/torpor/dlx/internal/probe"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/routing"
)

func TestViewSaysWhichPodsAndPortsCanBeReliedOn(t *testing.T) {
	t.Parallel()
	pod := func(ip, portName string, ready corev1.ConditionStatus, readiness *corev1.Probe) *model.Pod {
		raw := &corev1.Pod{
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				ReadinessProbe: readiness, Ports: []corev1.ContainerPort{{Name: portName, ContainerPort: 80, Protocol: corev1.ProtocolTCP}},
			}}},
			Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: ip}}, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}
		raw.UID = types.UID(ip)
		return model.ReadPod(raw)
	}
	servicePorts := map[gate.ServicePort]*servicePort{{}: {service: &corev1.Service{}, port: corev1.ServicePort{TargetPort: intstr.FromString("http")}}}
	const passing, failing = "10.0.0.1", "10.0.0.2"
	probed, yes, no := &corev1.Probe{}, corev1.ConditionTrue, corev1.ConditionFalse
	for name, test := range map[string]struct {
		pods []*model.Pod
		want string
	}{
		"Ready":                   {[]*model.Pod{pod(passing, "http", yes, probed)}, "[10.0.0.1:80], unconfirmed [], unprobed [], closed false"},
		"Ready without a probe":   {[]*model.Pod{pod(passing, "http", yes, nil)}, "[10.0.0.1:80], unconfirmed [], unprobed [10.0.0.1], closed false"},
		"ahead of the kubelet":    {[]*model.Pod{pod(passing, "http", no, probed)}, "[10.0.0.1:80], unconfirmed [10.0.0.1], unprobed [], closed false"},
		"Ready without the port":  {[]*model.Pod{pod(passing, "web", yes, probed)}, "[], unconfirmed [], unprobed [], closed true"},
		"a new one has the port":  {[]*model.Pod{pod(passing, "web", yes, probed), pod(failing, "http", no, probed)}, "[], unconfirmed [], unprobed [], closed false"},
		"there is no pod to tell": {nil, "[], unconfirmed [], unprobed [], closed false"},
	} {
		var view gate.View
		addBackends(&view, servicePorts, test.pods, func(uid types.UID) probe.Verdict { return map[types.UID]probe.Verdict{passing: probe.Ready}[uid] })
		got := fmt.Sprintf("%v, unconfirmed %v, unprobed %v, closed %t", view.Backends[gate.ServicePort{}], view.Unconfirmed, view.Unprobed, view.Closed[gate.ServicePort{}])
		if got != test.want {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
	}
}

func TestStickyAppsPodIsProbedUntilItIsReadyOnceItHasPassed(t *testing.T) {
	t.Parallel()
	ready, passing, failing := &model.Pod{Ready: true}, &model.Pod{}, &model.Pod{}
	passing.UID = "passing"
	verdict := func(uid types.UID) probe.Verdict {
		return map[types.UID]probe.Verdict{passing.UID: probe.Ready}[uid]
	}
	for name, c := range map[string]struct {
		affinity   routing.Affinity
		pods, want []*model.Pod
	}{
		"none is ready": {routing.NoAffinity, []*model.Pod{passing, failing}, []*model.Pod{passing, failing}},
		"one is ready":  {routing.NoAffinity, []*model.Pod{ready, passing, failing}, nil},
		"sticky":        {routing.BySource, []*model.Pod{ready, passing, failing}, []*model.Pod{passing}},
	} {
		if got := worthProbing(c.pods, c.affinity, verdict); !slices.Equal(got, c.want) {
			t.Errorf("%s: %d pods are probed, want %d", name, len(got), len(c.want))
		}
	}
}
