package model

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// Packet is the size of the headers of a TCP packet over IPv4, as a pod's counters show it. An acknowledgement is only that.
const Packet = 66

// What a pod receives for one probe, as measured with the kubelet of Kubernetes 1.34. The first two are the least that
// it can be. The others vary more, and are the most.
const (
	// A connection is a SYN with its options, and three more packets.
	tcpProbeBytes = 8 + 4*Packet
	// A request adds a packet, and the kubelet's headers.
	httpProbeBytes = tcpProbeBytes + Packet + 102
	tlsProbeBytes  = 2300
	grpcProbeBytes = 1050
)

// The least that a pod sends for one probe, measured in the same way.
const (
	tcpAnswerBytes  = 140
	httpAnswerBytes = 560
	tlsAnswerBytes  = 3200
	grpcAnswerBytes = 600
)

// leaseBytes are the most that a pod receives and sends to renew its Lease with the API server.
const leaseBytes = 1800

// Background is what a pod does while nobody uses it.
type Background struct {
	Probes []Pulse
	// LeaseRate is the bytes a second that it receives to keep a Lease. Those are among Probes too.
	LeaseRate float32
	// CommandsPerSecond is how often its exec probes run.
	CommandsPerSecond float32
	// CPULimit is the lowest of its containers' limits, in cores, or 0.
	CPULimit float32
}

// A Pulse is a request that comes at a fixed period, with the bytes that the pod receives and sends for it.
type Pulse struct{ Seconds, Received, Sent int32 }

// HTTPPulse returns the pulse of a probe of plain HTTP.
func HTTPPulse(seconds int32, path string) Pulse {
	return Pulse{seconds, httpProbeBytes + size(path), httpAnswerBytes}
}

func size(text string) int32 { return int32(min(len(text), 1<<16)) } //nolint:gosec // Bounded.

func readBackground(containers []corev1.Container) (b Background) {
	for _, container := range containers {
		if limit := float32(container.Resources.Limits.Cpu().AsApproximateFloat64()); limit > 0 && (b.CPULimit == 0 || limit < b.CPULimit) {
			b.CPULimit = limit
		}
		for _, probe := range []*corev1.Probe{container.ReadinessProbe, container.LivenessProbe} {
			switch {
			case probe == nil || probe.PeriodSeconds <= 0:
			case probe.Exec != nil:
				b.CommandsPerSecond += 1 / float32(probe.PeriodSeconds)
			default:
				b.Probes = append(b.Probes, pulse(probe))
			}
		}
	}
	return b
}

// addLease notes the Lease that a primary of CloudNativePG renews every 2 s, from version 1.30 on.
func (b *Background) addLease(pod *corev1.Pod) {
	const seconds = 2
	if pod.Labels["cnpg.io/instanceRole"] != "primary" {
		return
	}
	operator, err := version.ParseGeneric(pod.Annotations["cnpg.io/operatorVersion"])
	if err == nil && operator.AtLeast(version.MajorMinor(1, 30)) {
		b.Probes, b.LeaseRate = append(b.Probes, Pulse{seconds, leaseBytes, leaseBytes}), leaseBytes/seconds
	}
}

func pulse(probe *corev1.Probe) Pulse {
	switch get := probe.HTTPGet; {
	case probe.GRPC != nil:
		return Pulse{probe.PeriodSeconds, grpcProbeBytes, grpcAnswerBytes}
	case get != nil:
		p := HTTPPulse(probe.PeriodSeconds, get.Path)
		if get.Scheme == corev1.URISchemeHTTPS {
			p.Received, p.Sent = p.Received+tlsProbeBytes-httpProbeBytes, tlsAnswerBytes
		}
		for _, header := range get.HTTPHeaders {
			p.Received += size(header.Name + ": " + header.Value + "\r\n")
		}
		return p
	}
	return Pulse{probe.PeriodSeconds, tcpProbeBytes, tcpAnswerBytes}
}
