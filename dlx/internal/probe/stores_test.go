//go:build linux

package probe

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/torpor/torpor/internal/core/model"
)

// A server is a real store on loopback.
type server struct {
	t        *testing.T
	bin, dir string
	model.StorePort
}

// newServer takes the programs from the folder that has one of them.
func newServer(t *testing.T, program string, protocol model.StoreProtocol) *server {
	t.Helper()
	t.Parallel()
	path, err := exec.CommandContext(t.Context(), "../../../hack/tools.sh", "--path", program).Output()
	if err != nil {
		t.Fatal(err)
	}
	return &server{t, filepath.Dir(strings.TrimSpace(string(path))), t.TempDir(), model.StorePort{Protocol: protocol}}
}

// command runs as a user of its own, since PostgreSQL refuses root, and ends with all of its children.
func (s *server) command(ctx context.Context, line string) *exec.Cmd {
	words := strings.Fields(strings.NewReplacer("DIR", s.dir, "PORT", fmt.Sprint(s.Port)).Replace(line))
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, words[0]), words[1:]...) //nolint:gosec // The test gives the line.
	cmd.Stderr, cmd.SysProcAttr = s.t.Output(), &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getgid(), Size: 1}},
	}
	return cmd
}

func (s *server) run(line string) {
	s.t.Helper()
	if err := s.command(s.t.Context(), line).Run(); err != nil {
		s.t.Fatal(line, ": ", err)
	}
}

func (s *server) await(what string, holds func() bool) {
	s.t.Helper()
	if wait.PollUntilContextTimeout(s.t.Context(), 20*time.Millisecond, 2*time.Minute, true,
		func(context.Context) (bool, error) { return holds(), nil }) != nil {
		s.t.Fatal("gave up waiting until ", what)
	}
}

// start returns once the port is open, which is all that a tcpSocket probe would show.
func (s *server) start(line string) (stop func()) {
	s.t.Helper()
	free, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	s.Port, _ = portOf(free), free.Close()
	ctx, cancel := context.WithCancel(s.t.Context())
	cmd := s.command(ctx, line)
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	stop = func() {
		cancel()
		_ = cmd.Wait() // It is killed.
	}
	s.t.Cleanup(stop)
	s.await("the port is open", func() bool { return s.send("") })
	return stop
}

// send waits for the first byte of an answer, if it has something to send.
func (s *server) send(text string) bool {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", fmt.Sprint("127.0.0.1:", s.Port))
	if err != nil {
		return false
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, text)
	_, err = io.ReadFull(conn, make([]byte, min(len(text), 1)))
	return err == nil
}

func (s *server) takesCallers() bool {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	return Dialer(new(net.Dialer).DialContext).takesCallers(ctx, "127.0.0.1", s.StorePort)
}

func TestPostgreSQLTakesNoCallersWhileItRecovers(t *testing.T) {
	s := newServer(t, "psql", model.Postgres)
	const serve = "postgres -D DIR/db -p PORT -h 127.0.0.1 -k DIR -F -c dynamic_shared_memory_type=mmap -c hot_standby=off"
	s.run("initdb -N -U owner -A reject -D DIR/db")
	standby := filepath.Join(s.dir, "db", "standby.signal")
	if err := os.WriteFile(standby, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	stop := s.start(serve)
	if s.takesCallers() {
		t.Error("a server in recovery takes callers")
	}
	stop()
	_, _ = os.Remove(standby), os.Remove(filepath.Join(s.dir, "db", "postmaster.pid"))
	s.start(serve)
	s.await("it takes callers, although it rejects this one", s.takesCallers)
}

func TestRedisTakesNoCallersWhileItLoads(t *testing.T) {
	s := newServer(t, "redis-server", model.Redis)
	const serve = "redis-server --bind 127.0.0.1 --port PORT --dir DIR --rdbcompression no"
	stop := s.start(serve)
	s.await("it takes callers", s.takesCallers)
	for i := range 200 {
		s.send(fmt.Sprintf("SET key%d %s\r\n", i, strings.Repeat("x", 2000)))
	}
	s.send("SAVE\r\n")
	stop()
	const slowly = " --key-load-delay 900000 --loading-process-events-interval-bytes 1024"
	for _, flags := range []string{slowly, slowly + " --requirepass secret"} {
		if stop = s.start(serve + flags); s.takesCallers() {
			t.Errorf("with%s, a server that loads takes callers", flags)
		}
		stop()
	}
}

func TestMySQLTakesCallersOnceItGreets(t *testing.T) {
	s := newServer(t, "mysqld", model.MySQL)
	const mysqld = "mysqld --no-defaults --datadir=DIR/db --innodb-redo-log-capacity=8M --innodb-doublewrite=OFF --innodb-flush-method=nosync " +
		"--skip-log-bin --performance-schema=OFF --auto-generate-certs=OFF "
	s.run(mysqld + "--initialize-insecure")
	s.start(mysqld + "--bind-address=127.0.0.1 --port=PORT --socket=DIR/socket --mysqlx=OFF")
	s.await("it takes callers", s.takesCallers)
	if s.Protocol = model.Redis; s.takesCallers() {
		t.Error("it is taken for another store")
	}
}
