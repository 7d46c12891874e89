//go:build cluster

package bench

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/model"
)

const (
	appsInNamespace = 20
	defaultSettle   = 10 * time.Second
)

// A fleet is the running apps of one install, in namespaces of twenty.
type fleet struct {
	*stage
	namespaces []*stage
	pods       *kube.Mirror[*model.Pod]
}

// newFleet plays the kubelet of a node, whose pods have the label fleet.
func newFleet(b *testing.B) *fleet {
	b.Helper()
	f := &fleet{stage: newStage(b, "127.0.0.17")}
	f.serves = "*"
	f.startReplica("dlx", root+"bin/dlx")
	ctx, stop := context.WithCancel(b.Context())
	queue := kube.NewQueue(time.Second)
	f.pods = kube.NewMirror(f.Clients.Typed.Core.Pods(metav1.NamespaceAll), kube.Source[*corev1.Pod, *model.Pod]{
		What: "pods", Labels: "fleet", Keep: model.ReadPod,
		OnChange: func(before, pod *model.Pod) {
			if before == nil {
				queue.Add(types.UID(pod.Namespace + "/" + pod.Name))
			}
		},
	})
	var running sync.WaitGroup
	b.Cleanup(func() {
		stop()
		running.Wait()
	})
	check(b, f.pods.Start(ctx, &running))
	running.Go(func() {
		kube.Work(ctx, queue, 8, func(key types.UID) error {
			namespace, name, _ := strings.Cut(string(key), "/")
			_ = (&stage{Client: f.Client, b: b, namespace: namespace}).runPod(name, corev1.ConditionTrue) // It may have gone.
			return nil
		})
	})
	f.addNode(nil)
	running.Go(func() { wait.Until(f.keepNodeAlive, 15*time.Second, ctx.Done()) })
	return f
}

func (f *fleet) apps() int { return appsInNamespace * len(f.namespaces) }

func (f *fleet) growTo(apps int) {
	had := f.apps()
	for f.apps() < apps {
		f.namespaces = append(f.namespaces, newStage(f.b, ""))
	}
	pod := unscheduled(podPort)
	pod.NodeName, pod.TerminationGracePeriodSeconds = f.namespace, new(int64)
	many(f.b, apps-had, func(i int) error {
		name := fmt.Sprint("app-", i%appsInNamespace)
		return f.namespaces[(had+i)/appsInNamespace].createWith(name, map[string]string{"app": name, "fleet": "yes"}, pod, nil,
			corev1.ServicePort{Name: "web", Port: 80, TargetPort: intstr.FromInt32(podPort)})
	})
	f.apply(deploymentStub, `"spec": {"replicas": 1}`)
	f.awaitPods(1)
}

func (f *fleet) awaitPods(each int) {
	eventually(f.b, "the pods have followed", 20*time.Millisecond, func() bool {
		pods := f.pods.All()
		return len(pods) == each*f.apps() && int(model.Count(pods, (*model.Pod).Serving)) == len(pods)
	})
}

const (
	deploymentStub = `"apiVersion": "apps/v1", "kind": "Deployment"`
	serviceStub    = `"apiVersion": "v1", "kind": "Service"`
	sliceStub      = `"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice"`
)

// manifest returns a file with one object for each app, whose name stands in place of NAME.
func (f *fleet) manifest(stub, fields string) string {
	var text strings.Builder
	for i := range f.apps() {
		object := fmt.Sprintf(`{%s, "metadata": {"namespace": %q, "name": "NAME"}, %s}`, stub, f.namespaces[i/appsInNamespace].namespace, fields)
		fmt.Fprintln(&text, strings.ReplaceAll(object, "NAME", fmt.Sprint("app-", i%appsInNamespace)))
	}
	return writeFile(f.b, f.b.TempDir(), "objects.json", text.String())
}

// apply has kubectl make one request for each app.
func (f *fleet) apply(stub, fields string) {
	run(f.b, "kubectl", "apply", "--server-side", "--force-conflicts", "--validate=false", "-f", f.manifest(stub, fields))
}

func (f *fleet) kubectl(args string) func() {
	return func() { run(f.b, "kubectl", strings.Fields(args)...) }
}

// torpor runs a command, which must print a text so many times.
func (f *fleet) torpor(args, text string, times int) func() {
	return func() {
		// doctor fails, since these programs have no accounts of the chart's.
		out, err := exec.CommandContext(f.b.Context(), root+"bin/torpor", strings.Fields(args)...).CombinedOutput() //nolint:gosec // Its own text.
		if strings.Count(string(out), text) < times {
			f.b.Fatalf("torpor %s ends with %v: %s", args, err, regexp.MustCompile(`(?m)^torpor: .*\n`).FindAll(out, 10))
		}
	}
}

func seconds(do func()) func() float64 {
	return func() float64 {
		began := time.Now()
		do()
		return time.Since(began).Seconds()
	}
}

// A change is a command, and the least that kubectl must do for the same end.
type change struct {
	name           string
	torpor, byHand func()
	// settles is how many of those the command has to wait for.
	settles int
}

func (f *fleet) changes() []change {
	const slice = `"addressType": "IPv4", "endpoints": [{"addresses": ["` + hostIP + `"]}]`
	both := func(label, record string) func() {
		return func() {
			f.kubectl("label deployments -A --all " + label)()
			f.kubectl("annotate deployments -A --all " + record)()
		}
	}
	return []change{
		{"enable", f.torpor("enable -A", " is enrolled", f.apps()), both("enabled=true", "record=some"), 0},
		{"sleep", f.torpor("sleep -A", " is asleep", f.apps()), func() {
			f.apply(sliceStub, slice)
			f.apply(serviceStub, `"spec": {"selector": {"app": "NAME", "fleet": "yes", "redirected": "yes"}}`)
			f.apply(deploymentStub, `"spec": {"replicas": 0}`)
			f.awaitPods(0)
		}, 2},
		{"wake", f.torpor("wake -A", " is awake", f.apps()), func() {
			f.apply(deploymentStub, `"spec": {"replicas": 1}`)
			f.awaitPods(1)
			f.apply(serviceStub, `"spec": {"selector": {"app": "NAME", "fleet": "yes"}}`)
			run(f.b, "kubectl", "delete", "--wait=false", "-f", f.manifest(sliceStub, slice))
		}, 1},
		{"disable", f.torpor("disable -A", " is restored", f.apps()), both("enabled-", "record-"), 0},
	}
}

func (f *fleet) compareReads() {
	one := "-n " + f.namespaces[0].namespace
	for _, c := range []struct {
		torpor, text string
		times        int
		kubectl      string
	}{
		{"status -A", "app-", f.apps(), "get deployments,services -A"},
		{"why -A", "Next:", f.apps(), "get deployments,services,pods,ingresses -A"},
		{"report -A", "app-", f.apps(), "get deployments -A"},
		{"doctor -A", "install in", 1, "get deployments,services,pods -A"},
		{"plan -A", "app-", f.apps(), "get deployments,services,endpointslices,pods -A"},
		{"why app-0 " + one, "Next:", 1, "get deployments,services,pods,ingresses " + one},
		{"scale deployment/app-0 --replicas 1 " + one, "scaled", 1, "scale deployment/app-0 --replicas 1 " + one},
	} {
		times := interleave(7, seconds(f.torpor(c.torpor, c.text, c.times)), seconds(f.kubectl(c.kubectl)))
		name, _, _ := strings.Cut(c.torpor, " -n ")
		compare(fmt.Sprintf("torpor %s with %d apps, s", name, f.apps()), times[0], "kubectl", times[1])
	}
}

func BenchmarkCommands(b *testing.B) {
	f := newFleet(b)
	f.startAutoscaler()
	for _, apps := range []int{20, 2000} {
		f.growTo(apps)
		byHand := map[string]series{}
		for _, c := range f.changes() {
			f.awaitCalm()
			byHand[c.name] = series{seconds(c.byHand)()}
		}
		for _, c := range f.changes() {
			f.awaitCalm()
			writes := total(f.ownWrites())
			took := seconds(c.torpor)()
			f.awaitCalm()
			compare(fmt.Sprintf("torpor %s -A with %d apps, less %d of settle, s", c.name, apps, c.settles),
				series{took - float64(c.settles)*defaultSettle.Seconds()}, "kubectl", byHand[c.name])
			state("Its writes for each app", series{(total(f.ownWrites()) - writes) / float64(apps)}, "")
			if c.name == "enable" {
				f.compareReads()
			}
		}
	}
}

// ownWrites are those to the kinds that Torpor changes, but for the slices, which Kubernetes writes too.
func (f *fleet) ownWrites() []string {
	return f.writesBut(`resource="(leases|replicasets|pods|endpoints|endpointslices|events)"|subresource="status"`)
}
