//go:build cluster

package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	root = "../../"
	// patience bounds every wait.
	patience = 20 * time.Minute
)

// A process is a program that runs until stop, or until the benchmark ends.
type process struct {
	b    *testing.B
	pid  int
	stop func()
}

func start(b *testing.B, env []string, program string, args ...string) *process {
	b.Helper()
	log, err := os.Create(filepath.Join(b.TempDir(), "log"))
	check(b, err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(b.Context()))
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), log, log
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 2*time.Second
	check(b, cmd.Start())
	p := &process{b, cmd.Process.Pid, func() {
		cancel()
		_ = cmd.Wait() // It was told to stop.
	}}
	b.Cleanup(func() {
		p.stop()
		if text, _ := os.ReadFile(log.Name()); b.Failed() {
			b.Logf("%s: %s", cmd, text[max(0, len(text)-2000):])
		}
		_ = log.Close()
	})
	return p
}

// pinned starts a program on one core. Go then runs one thread at a time.
func pinned(b *testing.B, core int, env []string, command ...string) *process {
	b.Helper()
	return start(b, env, "taskset", append([]string{"-c", strconv.Itoa(core)}, command...)...)
}

// cpu returns the time that all its threads have run, in the kernel and outside it.
func (p *process) cpu() time.Duration {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.pid))
	check(p.b, err)
	var sum time.Duration
	for _, thread := range threads {
		var ran time.Duration
		text, err := os.ReadFile(thread)
		check(p.b, err)
		_, err = fmt.Sscan(string(text), &ran)
		check(p.b, err)
		sum += ran
	}
	return sum
}

// memory returns a field of its status in KiB: VmRSS for what is resident, or VmHWM for the most that ever was.
func (p *process) memory(field string) (kib float64) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	check(p.b, err)
	_, rest, _ := strings.Cut(string(text), field+":")
	_, err = fmt.Sscan(rest, &kib)
	check(p.b, err)
	return kib
}

func eventually(b *testing.B, what string, pause time.Duration, holds func() bool) {
	b.Helper()
	if wait.PollUntilContextTimeout(b.Context(), pause, patience, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		b.Fatal("gave up waiting until ", what)
	}
}

func awaitPort(b *testing.B, address string) {
	b.Helper()
	eventually(b, address+" is open", 10*time.Millisecond, func() bool {
		conn, err := new(net.Dialer).DialContext(b.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
}

func run(b *testing.B, program string, args ...string) string {
	b.Helper()
	out, err := exec.CommandContext(b.Context(), program, args...).CombinedOutput()
	if err != nil {
		b.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func writeFile(b *testing.B, dir, name, text string) string {
	b.Helper()
	check(b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	return filepath.Join(dir, name)
}
