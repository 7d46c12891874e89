//go:build linux

package native

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"

	"github.com/torpor/torpor/internal/cluster/kube"
)

const (
	// One key serves the API server, the nodes and the service accounts' tokens.
	certFile, keyFile = "tls.crt", "tls.key"
	// controlPlaneKey is the environment variable with the directory of Kubernetes' programs, unless they are those on PATH.
	controlPlaneKey = "E2E_CONTROL_PLANE"
	// nodeGrace is how long a node may be silent before Kubernetes gives it up.
	nodeGrace = 15 * time.Second
)

type controlPlane struct {
	dir     string
	clients *kube.Clients
	// kubernetes are the programs that an outage stops. A client that had outlived it would wait for up to a minute
	// before it watched again.
	kubernetes []*exec.Cmd
	etcd       *exec.Cmd
}

func (p *controlPlane) kubeconfig() string { return filepath.Join(p.dir, "kubeconfig") }

func startControlPlane(ctx context.Context, dir string) (p *controlPlane, err error) {
	p = &controlPlane{dir: dir}
	if err := p.startEtcd(ctx, "etcd"); err != nil {
		return nil, err
	}
	if err := p.writeConfig(); err != nil {
		return nil, err
	}
	if p.clients, err = kube.Open(p.kubeconfig()); err != nil {
		return nil, err
	}
	return p, p.startKubernetes(ctx)
}

func (p *controlPlane) startEtcd(ctx context.Context, data string) (err error) {
	p.etcd, err = p.start(ctx, "etcd", "--data-dir="+data, "--unsafe-no-fsync", "--heartbeat-interval=50", "--election-timeout=250")
	return err
}

func (p *controlPlane) writeConfig() error {
	addresses := []net.IP{net.ParseIP(HostIP), net.ParseIP(apiServiceIP)}
	for i := range uint32(mostNodes) {
		addresses = append(addresses, nodeIP(i+1).AsSlice())
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("kubernetes.default.svc", addresses, nil)
	token := rand.Text()
	for name, text := range map[string]string{
		certFile: string(certificate), keyFile: string(key),
		"tokens.csv": token + ",admin,admin,system:masters\n",
		"Corefile":   fmt.Sprintf(".:53 {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s c\n }\n}\n", HostIP, p.kubeconfig()),
		"kubeconfig": fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
			clusters: [{name: c, cluster: {server: "https://%s:6443", certificate-authority: %s}}], users: [{name: c, user: {token: %s}}]}`, HostIP, certFile, token),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
	}
	return err
}

func (p *controlPlane) startKubernetes(ctx context.Context) error {
	start := func(program string, args ...string) error {
		cmd, err := p.start(ctx, program, args...)
		p.kubernetes = append(p.kubernetes, cmd)
		return err
	}
	if err := start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address="+HostIP, "--advertise-address="+HostIP,
		"--service-cluster-ip-range="+servicesV4+","+servicesV6, "--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile,
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--kubelet-preferred-address-types=InternalIP", "--enable-aggregator-routing",
		"--feature-gates=HPAScaleToZero=true"+newGates(), "--kubelet-client-certificate="+certFile, "--kubelet-client-key="+keyFile,
		"--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer=https://kubernetes.default.svc",
	); err != nil {
		return err
	}
	if err := p.await(ctx, "the API server is ready", func(ctx context.Context) error {
		return p.clients.Typed.Discovery.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}); err != nil {
		return err
	}
	shared := []string{"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	shared = append(shared, "--feature-gates="+strings.TrimPrefix(newGates(), ","))
	return errors.Join(start("coredns", "-conf", "Corefile"), start("kube-scheduler", shared...), start("kube-controller-manager", append(shared,
		"--root-ca-file="+certFile, "--node-monitor-period=1s", "--node-monitor-grace-period="+nodeGrace.String(), "--node-eviction-rate=100",
		// The nodes of the tests that have ended are dead too. With 55% of a small cluster dead, no pod would be evicted.
		"--unhealthy-zone-threshold=1",
		"--horizontal-pod-autoscaler-sync-period=2s", "--horizontal-pod-autoscaler-downscale-stabilization=1s")...))
}

// newGates returns those that only the default version is sure to have, each after a comma.
func newGates() string {
	if os.Getenv(controlPlaneKey) != "" {
		return ""
	}
	return ",DRAExtendedResource=true"
}

func (p *controlPlane) stopKubernetes() {
	for _, cmd := range p.kubernetes {
		_ = cmd.Process.Kill() // It may have ended.
		_ = cmd.Wait()
	}
	p.kubernetes = nil
}

func (p *controlPlane) start(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	log, err := os.Create(filepath.Join(p.dir, program+".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if strings.HasPrefix(program, "kube-") {
		program = filepath.Join(os.Getenv(controlPlaneKey), program)
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), program, args...)
	// They live for minutes, and memory is cheaper than the CPU to collect it.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, append(os.Environ(), "GOGC=400"), log, log
	return cmd, cmd.Start()
}

// await repeats try until it succeeds. Its error has the end of each program's log.
func (p *controlPlane) await(ctx context.Context, what string, try func(context.Context) error) (err error) {
	if wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		err = try(ctx)
		return err == nil, nil
	}) == nil {
		return nil
	}
	var ends strings.Builder
	logs, _ := filepath.Glob(filepath.Join(p.dir, "*.log")) // The pattern is sound.
	for _, log := range logs {
		text, _ := os.ReadFile(log) // What is missing shows.
		_, _ = fmt.Fprintf(&ends, "\n== %s\n%s", filepath.Base(log), text[max(0, len(text)-2000):])
	}
	return fmt.Errorf("gave up waiting until %s: %w%s", what, err, &ends)
}
