//go:build linux

package native

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/model"
)

// follow runs a probe until ctx ends, and calls changed whenever its verdict is no longer the one before.
func (c *container) follow(ctx context.Context, network *sandbox, env []string, probe *corev1.Probe, verdict bool, changed func(passes bool)) {
	if probe == nil {
		return
	}
	threshold := map[bool]int32{true: probe.SuccessThreshold, false: probe.FailureThreshold}
	var against int32
	for pause := probe.InitialDelaySeconds; ; pause = probe.PeriodSeconds {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(pause) * time.Second):
		}
		passes := c.try(ctx, network, env, probe)
		if against++; passes == verdict {
			against = 0
		} else if against >= threshold[passes] && ctx.Err() == nil {
			verdict, against = passes, 0
			changed(passes)
		}
	}
}

func (c *container) try(ctx context.Context, network *sandbox, env []string, probe *corev1.Probe) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(probe.TimeoutSeconds)*time.Second)
	defer cancel()
	address := func(port intstr.IntOrString) string {
		return netip.AddrPortFrom(network.ips[0], uint16(model.PortNumber(port, c.Ports))).String() //nolint:gosec // The API server has checked it.
	}
	if probe.Exec != nil {
		cmd := c.command(ctx, probe.Exec.Command, env)
		return network.start(cmd) == nil && cmd.Wait() == nil
	}
	if probe.TCPSocket != nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address(probe.TCPSocket.Port))
		return err == nil && conn.Close() == nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address(probe.HTTPGet.Port)+probe.HTTPGet.Path, nil)
	if err != nil {
		return false
	}
	request.Header.Set("User-Agent", "kube-probe/1.34")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusBadRequest
}
