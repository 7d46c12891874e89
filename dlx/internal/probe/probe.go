// Package probe runs a starting pod's own probes far more often than the kubelet does.
package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

// A Dialer connects to a pod.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// passes runs one probe against the pod with this IP, and never against another host.
func (dial Dialer) passes(ctx context.Context, ip string, ports []corev1.ContainerPort, probe *model.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(max(probe.TimeoutSeconds, 1))*time.Second)
	defer cancel()
	address := func(port intstr.IntOrString) string {
		return net.JoinHostPort(ip, strconv.Itoa(int(model.PortNumber(port, ports))))
	}
	switch {
	case probe.Store.Protocol != 0:
		return dial.takesCallers(ctx, ip, probe.Store)
	case probe.HTTPGet != nil:
		return dial.passesHTTP(ctx, address(probe.HTTPGet.Port), probe.HTTPGet)
	case probe.GRPC != nil:
		return dial.passesGRPC(ctx, address(intstr.FromInt32(probe.GRPC.Port)), ptr.Deref(probe.GRPC.Service, ""))
	case probe.TCPSocket != nil:
		conn, err := dial(ctx, "tcp", address(probe.TCPSocket.Port))
		return err == nil && conn.Close() == nil
	}
	return false
}

// passesHTTP takes a redirect as not passed. The kubelet may follow it to a failure, so the verdict is left to it.
func (dial Dialer) passesHTTP(ctx context.Context, address string, get *corev1.HTTPGetAction) bool {
	path, err := url.Parse(get.Path)
	if err != nil {
		path = &url.URL{Path: get.Path}
	}
	scheme := strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP)))
	target := url.URL{Scheme: scheme, Host: address, Path: path.Path, RawPath: path.RawPath, RawQuery: path.RawQuery}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return false
	}
	for _, header := range get.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), settings.OwnAgent))
	request.Header.Set("Accept", cmp.Or(request.Header.Get("Accept"), "*/*"))
	transport := http.Transport{
		DialContext:       dial,
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // As the kubelet does: no certificate names a pod's IP.
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode/100 == 2
}

func (dial Dialer) passesGRPC(ctx context.Context, address, service string) bool {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUserAgent(settings.OwnAgent),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return dial(ctx, "tcp", address) }))
	if err != nil {
		return false
	}
	defer conn.Close()
	response, err := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{Service: service})
	return err == nil && response.GetStatus() == healthv1.HealthCheckResponse_SERVING
}
