//go:build cluster

package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/test/native"
)

const (
	// The homes of the two installs that most tests share.
	clusterHome  = "torpor-system"
	selectorHome = "torpor-selector"
	settle       = 5 * time.Second
	// dnsCache is short, since neither the tests' DNS nor their clients keep an answer.
	dnsCache = time.Second
	// holdTimeout is as long as any tier's patience, so that no test's callers are let go for their wait alone.
	holdTimeout = 10 * time.Minute
	root        = "../../"
	// The cluster gets each of sharedKinds but the first only from a test, while Torpor runs.
	sharedKinds = `kinds=[{"name": "herds.example.com"}, {"name": "absent.example.com"}, {"name": "clusters.postgresql.cnpg.io"},
		{"name": "postgresqls.acid.zalan.do"}, {"name": "prometheuses.monitoring.coreos.com"}, {"name": "alertmanagers.monitoring.coreos.com"},
		{"name": "rollouts.argoproj.io"},
		{"name": "caches.test.example", "sleep": {"path": ".spec.power.state", "value": "off"}, "podLabels": {"test.example/cache": "{name}"}}]`
)

// On an emulated node, the pods of a second install are costly even while they have no app.
var oneInstall = flag.Bool("one-install", false, "leave out the install for selector routing")

// The cluster and the servers beside it are set up once, and not changed afterwards.
var (
	// fakes is nil except on the native tier.
	fakes   *native.Cluster
	clients *kube.Clients
	beside  *servers
	relays  *relayBook
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctx, cancel := context.WithCancel(context.Background())
	err := setUp(ctx)
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		log.Print("set up: ", err)
	}
	cancel()
	if beside != nil {
		beside.close()
	}
	os.Exit(status)
}

func setUp(ctx context.Context) (err error) {
	if err := chooseTests(); err != nil {
		return err
	}
	if isNative() {
		if fakes, err = startNative(ctx); err != nil {
			return err
		}
	}
	if clients, err = kube.Open(os.Getenv("KUBECONFIG")); err != nil {
		return err
	}
	if relays, err = watchRelays(ctx); err != nil {
		return err
	}
	if err = runFakeKubelet(ctx); err != nil {
		return err
	}
	if err := define(ctx, "-", strings.Join([]string{herdCRD, openCRD(kedaAPI, "ScaledObject", "status: {}"), keepPolicy}, "\n---\n")); err != nil {
		return err
	}
	var installing errgroup.Group
	installing.Go(func() (err error) {
		beside, err = startServers(ctx)
		return err
	})
	installing.Go(func() error {
		// The page's pod would cost an emulated node as much as an app's.
		return helmInstall(ctx, clusterHome, "autoscaler.prometheusURL=http://"+prometheusAddress(), sharedKinds,
			"namespaceSelector.matchLabels.previews=enrol", "defaults.deliver-paths=/hook",
			"savings.prices.cpu=0.5", "savings.prices.currency=EUR", fmt.Sprint("ui.enabled=", !*oneInstall))
	})
	if !*oneInstall {
		installing.Go(func() error {
			return helmInstall(ctx, selectorHome, "clusterWide=false", "dlx.extraArgs={--target-path-header=X-App-Path,--multi-target-strategy=canary}")
		})
	}
	return installing.Wait()
}

// helmInstall installs the chart in a namespace that enforces the restricted Pod Security level.
func helmInstall(ctx context.Context, home string, values ...string) error {
	return helmInstallFrom(ctx, root+"charts/torpor", "torpor", home, append([]string{"dnsCache=" + dnsCache.String()}, values...)...)
}

// helmInstallFrom takes the chart and the image of any release.
func helmInstallFrom(ctx context.Context, chart, imageName, home string, values ...string) error {
	namespace := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}", home)
	if _, err := execute(ctx, namespace, "kubectl", "apply", "-f", "-"); err != nil {
		return err
	}
	repository := registry() + "/" + imageName
	tag := strings.TrimPrefix(image(imageName), repository+":")
	args := []string{"upgrade", "--install", "torpor", chart, "-n", home, "--wait", "--timeout", patience.String(), "--set-string", "image.tag=" + tag}
	common := []string{"image.repository=" + repository, "settle=" + settle.String(), "autoscaler.scaleInterval=1s", "dlx.holdTimeout=" + holdTimeout.String()}
	for _, value := range append(common, values...) {
		args = append(args, map[bool]string{false: "--set", true: "--set-json"}[strings.Contains(value, "=[")], value)
	}
	_, err := execute(ctx, "", "helm", args...)
	return err
}

var progressLine = regexp.MustCompile(`(?m)^Waiting: .*\n`)

// execute returns a program's output, without the lines that torpor prints only if a wait takes long. Its error has all of it.
func execute(ctx context.Context, input, program string, args ...string) (string, error) {
	out, err := executeWithProgress(ctx, input, program, args...)
	return progressLine.ReplaceAllString(out, ""), err
}

func executeWithProgress(ctx context.Context, input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience+2*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	var out, problems bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &problems
	if err := cmd.Run(); err != nil {
		return out.String() + problems.String(), fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, &out, &problems)
	}
	return out.String() + problems.String(), nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if dog.Progress(t.Name()); err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	dog.Progress(t.Name())
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
