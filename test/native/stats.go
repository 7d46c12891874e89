//go:build linux

package native

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// This file has a kubelet's statistics. They come from the pods' links, and from /proc.

func (n *Node) serveStats(w http.ResponseWriter, _ *http.Request) {
	summary, running := stats.Summary{Node: stats.NodeStats{NodeName: n.name}}, readProcesses()
	for _, p := range n.all() {
		// A pod whose link cannot be read has no counters, as on a real node.
		_ = p.withSandbox(func(s *sandbox) error {
			received, sent, err := s.traffic()
			if err == nil {
				summary.Pods = append(summary.Pods, p.stats(stats.InterfaceStats{Name: "eth0", RxBytes: &received, TxBytes: &sent}, running))
			}
			return err
		})
	}
	// That version's kubelet counts no processes.
	for i := 0; i < len(summary.Pods) && n.Is130(); i++ {
		*summary.Pods[i].ProcessStats.ProcessCount = 0
	}
	_ = json.NewEncoder(w).Encode(summary)
}

// stats needs the pod's lock.
func (p *pod) stats(eth stats.InterfaceStats, running processes) stats.PodStats {
	now := metav1.Now()
	var cpu, count uint64
	var containers []stats.ContainerStats
	for _, c := range p.containers {
		if state := c.status.State.Running; state != nil {
			used, members := running.tree(c.pid)
			cpu, count = cpu+used, count+members
			containers = append(containers, stats.ContainerStats{Name: c.Name, StartTime: state.StartedAt, CPU: &stats.CPUStats{Time: now, UsageCoreNanoSeconds: &used}})
		}
	}
	return stats.PodStats{
		PodRef: stats.PodReference{Namespace: p.Namespace, Name: p.Name, UID: string(p.UID)}, StartTime: p.began, Containers: containers,
		Network: &stats.NetworkStats{Time: now, InterfaceStats: eth, Interfaces: []stats.InterfaceStats{eth}},
		CPU:     &stats.CPUStats{Time: now, UsageCoreNanoSeconds: &cpu}, ProcessStats: &stats.ProcessStats{ProcessCount: &count},
	}
}

type processes struct {
	children map[int][]int
	// cpu has the nanoseconds of each process, with those of its children that have ended.
	cpu map[int]uint64
}

func readProcesses() processes {
	const tick = uint64(10 * time.Millisecond)
	running := processes{map[int][]int{}, map[int]uint64{}}
	all, _ := procfs.AllProcs() // Without them, no pod has a process.
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			running.children[stat.PPID] = append(running.children[stat.PPID], stat.PID)
			running.cpu[stat.PID] = tick * (uint64(stat.UTime+stat.STime) + uint64(stat.CUTime+stat.CSTime)) //nolint:gosec // Counts.
		}
	}
	return running
}

// tree returns the CPU and the number of a process and its descendants.
func (p processes) tree(pid int) (cpu, count uint64) {
	cpu, count = p.cpu[pid], 1
	for _, child := range p.children[pid] {
		used, members := p.tree(child)
		cpu, count = cpu+used, count+members
	}
	return cpu, count
}
