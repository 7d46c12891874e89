//go:build linux

package native

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kubelet restarts a container at once the first time, and then after a pause that doubles.
const firstBackOff, longestBackOff = 10 * time.Second, 5 * time.Minute

// A container is a plain process, whose root directory has its image's files.
type container struct {
	corev1.Container
	pod    *pod
	status corev1.ContainerStatus
	// pid is that of its first process, while it runs.
	pid int
}

func newContainer(p *pod, spec corev1.Container) *container {
	return &container{Container: spec, pod: p, status: corev1.ContainerStatus{
		Name: spec.Name, Image: spec.Image, Started: new(false), State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}},
	}}
}

func (c *container) root() string {
	return filepath.Join(c.pod.node.dir, "pods", string(c.pod.UID), c.Name)
}

func (c *container) logFile() string { return c.root() + ".log" }

// run returns once the container will not run again.
func (c *container) run(ctx context.Context, network *sandbox) {
	image := c.pod.node.images[c.Image]
	if image == nil {
		c.wait(ctx, ImageNotFound(c.Image))
		return
	}
	defer c.unmount()
	args, env, err := c.prepare(image)
	if err != nil {
		c.wait(ctx, corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()})
		return
	}
	for pause := time.Duration(0); c.pod.stopping.Err() == nil; pause = min(max(2*pause, firstBackOff), longestBackOff) {
		end := c.runOnce(ctx, network, args, env)
		c.pod.report(ctx, func() {
			c.status.State, c.status.Ready, c.status.Started = corev1.ContainerState{Terminated: end}, false, new(false)
		})
		if policy := c.pod.Spec.RestartPolicy; policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && end.ExitCode == 0 {
			return
		}
		if pause > 0 && c.pod.stopping.Err() == nil {
			c.pod.report(ctx, func() { c.become(corev1.ContainerState{Waiting: new(CrashLoop(c.pod.Pod, c.Name, pause))}) })
		}
		select {
		case <-c.pod.stopping.Done():
		case <-time.After(pause):
		}
	}
}

// wait reports why the container cannot start, and returns when its pod is deleted.
func (c *container) wait(ctx context.Context, why corev1.ContainerStateWaiting) {
	c.pod.report(ctx, func() { c.status.State.Waiting = &why })
	<-c.pod.stopping.Done()
}

func (c *container) become(next corev1.ContainerState) {
	if c.status.State.Terminated != nil {
		c.status.LastTerminationState = c.status.State
	}
	c.status.State = next
}

// command returns a process with the container's files and user.
func (c *container) command(ctx context.Context, args, env []string) *exec.Cmd {
	// Every image of the tests has its programs in /bin.
	program := args[0]
	if !strings.ContainsRune(program, os.PathSeparator) {
		program = filepath.Join("/bin", program)
	}
	cmd := exec.CommandContext(ctx, program, args[1:]...)
	// As the first of its process namespace, it takes its children with it.
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", env, &syscall.SysProcAttr{Chroot: c.root(), Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC}
	if own := c.SecurityContext; own != nil && own.RunAsUser != nil {
		// The test's only user gets another number, which is enough for a program that refuses to run as root.
		as := []syscall.SysProcIDMap{{ContainerID: int(*own.RunAsUser), Size: 1}}
		cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = cmd.SysProcAttr.Cloneflags|syscall.CLONE_NEWUSER, as, as
	}
	return cmd
}

func (c *container) runOnce(ctx context.Context, network *sandbox, args, env []string) *corev1.ContainerStateTerminated {
	end := &corev1.ContainerStateTerminated{StartedAt: metav1.Now(), FinishedAt: metav1.Now()}
	killing, kill := context.WithCancel(c.pod.killing)
	defer kill()
	cmd := c.command(killing, args, env)
	log, err := os.Create(c.logFile())
	if err == nil {
		cmd.Stdout, cmd.Stderr = log, log
		err = errors.Join(network.start(cmd), log.Close())
	}
	if err != nil {
		end.ExitCode, end.Reason, end.Message = 128, "StartError", err.Error()
		return end
	}
	defer context.AfterFunc(c.pod.stopping, func() {
		if c.RestartPolicy == nil {
			_ = cmd.Process.Signal(syscall.SIGTERM)
		}
	})()
	c.pod.report(ctx, func() {
		if c.become(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: end.StartedAt}}); c.status.LastTerminationState.Terminated != nil {
			c.status.RestartCount++
		}
		c.status.Started, c.status.Ready, c.pid = new(true), c.ReadinessProbe == nil, cmd.Process.Pid
	})

	var probing sync.WaitGroup
	probing.Go(func() {
		c.follow(killing, network, env, c.ReadinessProbe, false, func(passes bool) { c.pod.report(ctx, func() { c.status.Ready = passes }) })
	})
	probing.Go(func() { c.follow(killing, network, env, c.LivenessProbe, true, func(bool) { kill() }) })
	end.Reason = "Error"
	probing.Go(func() {
		if outgrows(killing, cmd.Process.Pid, c.Resources.Limits.Memory().Value()) {
			end.Reason = "OOMKilled"
			kill()
		}
	})
	_ = cmd.Wait() // Its state says how it ended.
	kill()
	probing.Wait()

	end.FinishedAt = metav1.Now()
	switch status := cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled():
		end.ExitCode = 128 + int32(status.Signal()) //nolint:gosec // A signal's number.
	case status.ExitStatus() == 0:
		end.Reason = "Completed"
	default:
		end.ExitCode = int32(status.ExitStatus()) //nolint:gosec // One byte.
	}
	return end
}
