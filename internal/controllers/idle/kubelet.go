package idle

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
)

// kubelets asks kubelets directly. The way through the API server needs nodes/proxy, which also allows exec.
type kubelets struct {
	clients *kube.Clients
	http    *http.Client

	// proxy, unless it is empty, is the URL of the API server, through which they are asked.
	proxy string

	mu        sync.Mutex
	addresses map[string]string
}

func newKubelets(clients *kube.Clients, insecure bool) (*kubelets, error) {
	config := rest.CopyConfig(clients.Config)
	config.ServerName = ""
	if insecure {
		config.Insecure, config.CAFile, config.CAData = true, "", nil
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fault.Wrap(err, "make the kubelet client")
	}
	// A redirect would take the service account's token elsewhere.
	own := *client
	own.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &kubelets{clients: clients, http: &own, addresses: map[string]string{}}, nil
}

func newProxiedKubelets(ctx context.Context, clients *kube.Clients) (*kubelets, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: "proxy"},
	}}
	review, err := clients.Typed.Authorization.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return nil, errors.New("this account may not get nodes/proxy, which a watch needs: ask for that, or set torpor/dry-run")
	}
	client, err := rest.HTTPClientFor(clients.Config)
	server := clients.Typed.Core.RESTClient().Get().Resource("nodes").URL()
	server.RawQuery = ""
	proxied := &kubelets{clients: clients, http: client, proxy: server.String(), addresses: map[string]string{}}
	return proxied, fault.Wrap(err, "make a client")
}

// address returns the start of a kubelet's URLs.
func (k *kubelets) address(ctx context.Context, name string) (string, error) {
	if k.proxy != "" {
		return k.proxy + "/" + name + "/proxy", nil
	}
	k.mu.Lock()
	known := k.addresses[name]
	delete(k.addresses, name) // It is put back once it has worked.
	k.mu.Unlock()
	if known != "" {
		return known, nil
	}
	node, err := k.clients.Typed.Core.Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", fault.Wrap(err, "read node "+name)
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeHostName} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind {
				port := strconv.Itoa(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port))
				return "https://" + net.JoinHostPort(address.Address, port), nil
			}
		}
	}
	return "", fmt.Errorf("node %s has no address", name)
}

// A nodeReading is what a kubelet says at one time.
type nodeReading struct {
	pods map[types.UID]reading
	// sessions is nil if the autoscaler may not read them.
	sessions *sessions
}

var errForbidden = errors.New("the autoscaler needs get on nodes/stats")

// read asks a node's kubelet. Its errors have no part that changes, since they go into records.
func (k *kubelets) read(ctx context.Context, node string) (answer nodeReading, err error) {
	address, err := k.address(ctx, node)
	if err != nil {
		return answer, err
	}
	err = k.get(ctx, node, address, "/stats/summary", func(response *http.Response) error {
		var summary stats.Summary
		err := json.NewDecoder(response.Body).Decode(&summary)
		answer.pods = readings(summary)
		return err
	})
	if err != nil {
		return answer, err
	}
	// The sessions come second, so that none has touched the readings unnoticed.
	err = k.get(ctx, node, address, "/metrics", func(response *http.Response) (err error) {
		answer.sessions, err = readSessions(response)
		return err
	})
	if err != nil && !errors.Is(err, errForbidden) {
		return answer, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.addresses[node] = address
	return answer, nil
}

func (k *kubelets) get(ctx context.Context, node, address, path string, read func(*http.Response) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+path, nil)
	if err != nil {
		return fault.Wrap(err, "ask the kubelet of "+node)
	}
	response, err := k.http.Do(request)
	var untrusted *tls.CertificateVerificationError
	if errors.As(err, &untrusted) {
		return fault.Explain(err,
			fmt.Sprintf("the certificate of the kubelet of %s is not signed by the cluster's CA (see --kubelet-insecure-tls)", node))
	} else if err != nil {
		return fault.Explain(err, fmt.Sprintf("the kubelet of %s does not answer at %s", node, address))
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return fmt.Errorf("the kubelet of %s answers %s (%w)", node, response.Status, errForbidden)
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the kubelet of %s answers %s (see its log)", node, response.Status)
	}
	if err := read(response); err != nil {
		return fault.Explain(err, fmt.Sprintf("the statistics of the kubelet of %s cannot be read", node))
	}
	return nil
}

func readings(summary stats.Summary) map[types.UID]reading {
	all := make(map[types.UID]reading, len(summary.Pods))
	for _, pod := range summary.Pods {
		if network := pod.Network; network != nil && (network.RxBytes != nil || len(network.Interfaces) > 0) {
			var received, sent uint64
			for _, each := range network.Interfaces {
				received, sent = received+ptr.Deref(each.RxBytes, 0), sent+ptr.Deref(each.TxBytes, 0)
			}
			all[types.UID(pod.PodRef.UID)] = reading{
				at: network.Time.Time, received: max(received, ptr.Deref(network.RxBytes, 0)),
				sent: max(sent, ptr.Deref(network.TxBytes, 0)),
				work: readWork(pod),
			}
		}
	}
	return all
}

func readWork(pod stats.PodStats) workReading {
	// The kubelet first counts a container's processes as it starts, and again ten seconds or more later.
	const startUp = 8 * time.Second
	work := workReading{started: pod.StartTime.Time, containers: len(pod.Containers)}
	if cpu := pod.CPU; cpu != nil && cpu.UsageCoreNanoSeconds != nil {
		work.at, work.cpu = cpu.Time.Time, *cpu.UsageCoreNanoSeconds
	}
	if pod.ProcessStats != nil {
		work.processes = float64(ptr.Deref(pod.ProcessStats.ProcessCount, 0))
	}
	work.settled = !slices.ContainsFunc(pod.Containers,
		func(c stats.ContainerStats) bool { return c.CPU == nil || c.CPU.Time.Sub(c.StartTime.Time) < startUp })
	return work
}
