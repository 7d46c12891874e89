//go:build cluster

package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/klog/v2"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/porttable"
	"github.com/torpor/torpor/internal/core/routing"
	"github.com/torpor/torpor/internal/core/scaling"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/internal/core/stored"
	"github.com/torpor/torpor/pkg/workload"
)

// hostIP is the address of every pod that a stage plays. It is the machine's own, so traffic to it takes the loopback
// device, and unlike 127.0.0.1 it may stand in an EndpointSlice.
const hostIP = "198.18.0.1"

// A stage is a namespace on the real control plane, whose Torpor runs natively. No node runs its pods: the benchmark
// writes their status, and listens in their place.
type stage struct {
	*actions.Client
	b         *testing.B
	namespace string
	// ip is where its DLX listens.
	ip string
	// serves is empty for its own namespace.
	serves string
}

func newStage(b *testing.B, ip string) *stage {
	b.Helper()
	klog.SetLogger(logr.Discard())
	clients, err := kube.Open(os.Getenv("KUBECONFIG"))
	check(b, err)
	s := &stage{b: b, namespace: "bench-" + strings.ToLower(rand.Text()[:5]), ip: ip}
	s.Client, err = actions.New(clients)
	check(b, err)
	_, err = clients.Typed.Core.Namespaces().Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{})
	check(b, err)
	eventually(b, "the namespace has its account", 20*time.Millisecond, func() bool {
		_, err := clients.Typed.Core.ServiceAccounts(s.namespace).Get(b.Context(), "default", metav1.GetOptions{})
		return err == nil
	})
	return s
}

func unscheduled(port int32) corev1.PodSpec {
	return corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{
		Name: "app", Image: "none",
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(port)}}},
	}}}
}

func (s *stage) createPod(name string, labels map[string]string) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: unscheduled(80)}
	_, err := s.Clients.Typed.Core.Pods(s.namespace).Create(s.b.Context(), pod, metav1.CreateOptions{})
	return err
}

// runPod does what a kubelet does when a pod has started, and when it is ready.
func (s *stage) runPod(name string, ready corev1.ConditionStatus) error {
	status := fmt.Sprintf(`{"status":{"phase":"Running","podIP":%[1]q,"podIPs":[{"ip":%[1]q}],"conditions":[{"type":"Ready","status":%[2]q}],
		"containerStatuses":[{"name":%[3]q,"state":{"running":{}}}]}}`, hostIP, ready, unscheduled(80).Containers[0].Name)
	_, err := s.Clients.Typed.Core.Pods(s.namespace).Patch(s.b.Context(), name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	return err
}

// startDLX starts the real program, and returns once it is ready. prefix may pin it.
func (s *stage) startDLX(prefix ...string) *process {
	s.b.Helper()
	return s.startReplica("dlx", append(prefix, root+"bin/dlx", "--settle=50ms")...)
}

func (s *stage) startReplica(pod string, command ...string) *process {
	s.b.Helper()
	labels := routing.DLXLabels()
	labels["app.kubernetes.io/name"] = "torpor"
	created := s.createPod(pod, labels) == nil
	p := s.startPart(":8091", append(command, "--pod-name="+pod, "--listen-address="+s.ip+":8090", "--pprof")...)
	if created {
		check(s.b, s.runPod(pod, corev1.ConditionTrue))
	}
	return p
}

func (s *stage) startPart(healthPort string, command ...string) *process {
	s.b.Helper()
	p := start(s.b, []string{"TORPOR_NAMESPACE=" + s.namespace}, command[0],
		append(command[1:], "--namespace="+cmp.Or(s.serves, s.namespace), "--health-address="+s.ip+healthPort)...)
	eventually(s.b, "it is ready", 10*time.Millisecond, func() bool {
		_, err := get(s.b.Context(), s.ip+healthPort+"/readyz", "")
		return err == nil
	})
	return p
}

// get makes a request over a new connection, and fails unless it is answered with 200.
func get(ctx context.Context, url, agent string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+url, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("User-Agent", agent)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", url, response.Status)
	}
	return string(body), err
}

// metric returns the sum of a metric's series.
func metric(text, name string) (sum float64) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			var value float64
			_, _ = fmt.Sscan(line[strings.LastIndexByte(line, ' '):], &value)
			sum += value
		}
	}
	return sum
}

// createApp makes a Deployment at zero, and its Service with the ports web and raw. The second is declared as TCP.
func (s *stage) createApp(name string, pod corev1.PodSpec, port int32, settings map[string]string) error {
	return s.createWith(name, map[string]string{"app": name}, pod, settings,
		corev1.ServicePort{Name: "web", Port: 80, TargetPort: intstr.FromInt32(port)},
		corev1.ServicePort{Name: "raw", Port: 81, TargetPort: intstr.FromInt32(port), AppProtocol: new("tcp")})
}

// createWith makes a Deployment at zero whose pods have labels, and a Service that selects all of those.
func (s *stage) createWith(name string, labels map[string]string, pod corev1.PodSpec, settings map[string]string, ports ...corev1.ServicePort) error {
	ctx, typed := s.b.Context(), s.Clients.Typed
	_, err := typed.Core.Services(s.namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Selector: labels, Ports: ports},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	_, err = typed.Apps.Deployments(s.namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: settings},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		},
	}, metav1.CreateOptions{})
	return err
}

func enrolled() map[string]string {
	return map[string]string{settings.EnabledKey: "true", routing.Key: string(routing.Slice)}
}

func (s *stage) ref(name string) workload.Ref {
	return workload.Ref{Kind: "deployment", Namespace: s.namespace, Name: name}
}

func (s *stage) workload(name string) *model.Workload {
	s.b.Helper()
	w, err := kube.GetWorkload(s.b.Context(), s.Clients, scaling.BuiltInKinds()[0], s.namespace, name)
	check(s.b, err)
	return w
}

// address returns where the DLX listens for a port of a sleeping app, once it does.
func (s *stage) address(name, port string) (address string) {
	s.b.Helper()
	claim := stored.NewClaim(s.workload(name).UID, name, port, "")
	eventually(s.b, name+" has a port", 20*time.Millisecond, func() bool {
		object, err := s.Clients.Typed.Core.ConfigMaps(s.namespace).Get(s.b.Context(), "torpor-ports", metav1.GetOptions{})
		if err != nil {
			return false
		}
		read, _ := stored.ReadPortTable(*object, corev1.ConfigMap{})
		table := porttable.From(read)
		address = fmt.Sprint(s.ip, ":", table.Port(claim))
		return table.Port(claim) != 0
	})
	if port == "web" {
		s.awaitAsleep(name, address)
	}
	return address
}

// awaitAsleep returns once no write to the app is under way, and the DLX says that it sleeps.
func (s *stage) awaitAsleep(name, address string) {
	s.b.Helper()
	eventually(s.b, name+" is asleep", 20*time.Millisecond, func() bool {
		ctx, cancel := context.WithTimeout(s.b.Context(), time.Second)
		defer cancel()
		w := s.workload(name)
		record, _ := stored.ReadRecord(w.ObjectMeta)
		phase, _ := get(ctx, address, "kube-probe")
		return record != nil && !record.PodsRemain && record.Revision != "" && w.Observed && !w.ManagedByTorpor && phase == "# Asleep\n"
	})
}

// awaitPod returns the app's first pod for which holds.
func (s *stage) awaitPod(w *model.Workload, holds func(*model.Pod) bool) (found *model.Pod) {
	s.b.Helper()
	ctx, cancel := context.WithTimeout(s.b.Context(), patience)
	defer cancel()
	check(s.b, kube.WatchUntil(ctx, s.Clients, w, func(_ *model.Workload, pods []*model.Pod) (bool, error) {
		for _, pod := range pods {
			if pod.Live() && holds(pod) {
				found = pod
			}
		}
		return found != nil, nil
	}))
	return found
}

func (s *stage) startPod(name string, ready corev1.ConditionStatus) {
	s.b.Helper()
	check(s.b, s.runPod(s.awaitPod(s.workload(name), func(*model.Pod) bool { return true }).Name, ready))
}

func (s *stage) sleep(name, address string) {
	s.b.Helper()
	// A request whose answer has just arrived may still count as use.
	eventually(s.b, name+" goes to sleep", 50*time.Millisecond, func() bool {
		_, err := s.Sleep(s.b.Context(), s.ref(name), actions.SleepOptions{Manual: true})
		return err == nil
	})
	s.awaitAsleep(name, address)
}

// timeScaleWrite returns the milliseconds from cause until a watch shows the app above zero. cause may go on after that,
// and done waits for it.
func (s *stage) timeScaleWrite(name string, cause func()) (ms float64, done func()) {
	s.b.Helper()
	var causing sync.WaitGroup
	var began time.Time
	check(s.b, kube.WatchUntil(s.b.Context(), s.Clients, s.workload(name), func(w *model.Workload, _ []*model.Pod) (bool, error) {
		if began.IsZero() {
			began = time.Now()
			causing.Go(cause)
		}
		ms = milliseconds(time.Since(began))
		return w.Size > 0, nil
	}))
	return ms, causing.Wait
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// many calls do for each number below n, some at a time.
func many(b *testing.B, n int, do func(int) error) {
	b.Helper()
	var working errgroup.Group
	working.SetLimit(16)
	for i := range n {
		working.Go(func() error { return do(i) })
	}
	check(b, working.Wait())
}

// addNode makes one with the namespace's name.
func (s *stage) addNode(capacity corev1.ResourceList) {
	_, err := s.Clients.Typed.Core.Nodes().Create(s.b.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.namespace}, Status: corev1.NodeStatus{Capacity: capacity, Allocatable: capacity},
	}, metav1.CreateOptions{})
	check(s.b, err)
	s.keepNodeAlive()
}

func (s *stage) keepNodeAlive() {
	status := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": %q}]}}`, time.Now().UTC().Format(time.RFC3339))
	_, err := s.Clients.Typed.Core.Nodes().Patch(s.b.Context(), s.namespace, types.MergePatchType, status, metav1.PatchOptions{}, "status")
	if err != nil && s.b.Context().Err() == nil {
		s.b.Error(err)
	}
}
