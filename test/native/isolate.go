//go:build linux

package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// dirVariable tells the second run of the program that it is isolated, and where its files go.
const dirVariable = "TORPOR_NATIVE_DIR"

// Isolate runs the program again in new user, network, mount and process namespaces, and exits with its status. It
// returns in that second run only, with a directory in memory that no other run sees. Whatever the program starts there
// ends with it.
func Isolate() (dir string, err error) {
	if dir = os.Getenv(dirVariable); dir != "" {
		return dir, errors.Join(
			os.NewSyscallError("mount proc", unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")),
			os.NewSyscallError("mount tmpfs", unix.Mount("tmpfs", dir, "tmpfs", 0, "")))
	}
	if dir, err = os.MkdirTemp("", "torpor-native"); err != nil {
		return "", err
	}
	err = runIsolated(dir)
	_ = os.Remove(dir) // Seen from here, it has always been empty.
	var exit *exec.ExitError
	switch {
	case errors.As(err, &exit):
		os.Exit(exit.ExitCode())
	case err == nil:
		os.Exit(0)
	}
	return "", fmt.Errorf("cannot make a user namespace, which the native tier needs (see go doc ./test/native): %w", err)
}

func runIsolated(dir string) error {
	// The kernel sends Pdeathsig when the thread that started the child ends.
	runtime.LockOSThread()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	// kubectl and helm keep caches by the server's address, which is the same in every run.
	cmd.Env = append(os.Environ(), dirVariable+"="+dir, "HOME="+dir, "TMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	return cmd.Run()
}
