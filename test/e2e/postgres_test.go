//go:build cluster

package e2e

import (
	"bufio"
	"context"
	"io"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/torpor/torpor/internal/core/risk"
)

// postgres makes the app a real PostgreSQL with a tcpSocket probe. Each pod makes a new database.
func postgres(m *manifest) {
	const script = `initdb -N -U postgres -A trust -D /data/db >/dev/null && echo 'host all all all trust' >>/data/db/pg_hba.conf &&
		exec postgres -D /data/db -k /data -h '*' -c dynamic_shared_memory_type=mmap`
	spec := &m.template.Spec
	spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	spec.TerminationGracePeriodSeconds, m.Annotations[risk.AcceptKey] = new(int64(1)), string(risk.LosesData)
	c := &spec.Containers[0]
	c.Image, c.Args, c.VolumeMounts = image("postgres"), []string{"-c", script}, []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	c.SecurityContext.RunAsUser, c.ReadinessProbe.PeriodSeconds = spec.SecurityContext.RunAsUser, 5
	c.ReadinessProbe.ProbeHandler = corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(5432)}}
	m.services = []*corev1.Service{m.service("", servicePort("sql", 5432, intstr.FromInt32(5432)))}
}

func psql(host string) []string {
	return []string{"psql", "-XAt", "-v", "ON_ERROR_STOP=1", "-U", "postgres", "-h", host}
}

// query opens one connection with psql, and sends a query every 2 s until the returned function is called. If the
// connection breaks before that, the test fails.
func (s *subject) query(host string) (stop func()) {
	s.t.Helper()
	eventually(s.t, "PostgreSQL answers at "+host, func() bool {
		_, err := execute(s.t.Context(), "select 1;", root+"hack/tools.sh", psql(host)...)
		return err == nil
	})
	client := background(s.t.Context(), root+"hack/tools.sh", psql(host)...)
	var problems strings.Builder
	client.Stderr = &problems
	in, err := client.StdinPipe()
	check(s.t, err)
	out, err := client.StdoutPipe()
	check(s.t, err)
	check(s.t, client.Start())
	rows := bufio.NewScanner(out)
	ask := func() bool {
		_, err := io.WriteString(in, "select 1;\n")
		return err == nil && rows.Scan()
	}
	return s.repeat(2*time.Second, ask, func() string {
		_ = in.Close()
		_ = client.Wait()
		return problems.String()
	})
}

// repeat takes a step now and after each pause, until the returned function is called. Every step must succeed. end
// follows the last one, and says what went wrong.
func (s *subject) repeat(pause time.Duration, step func() bool, end func() string) (stop func()) {
	s.t.Helper()
	if !step() {
		s.t.Fatalf("the use of %s cannot begin: %s", s.Name, end())
	}
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		works := true
		for works && ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(pause):
				works = step()
			}
		}
		if problem := end(); !works && s.t.Context().Err() == nil {
			s.t.Errorf("the use of %s was cut short: %s", s.Name, problem)
		}
	})
	s.t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}
