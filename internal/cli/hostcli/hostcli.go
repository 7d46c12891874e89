// Package hostcli has the flags and the wiring of the autoscaler command.
package hostcli

import (
	"context"
	"io"
	"os"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	scalertypes "github.com/v3io/scaler-types"

	"github.com/torpor/torpor/internal/cluster/leases"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/process/command"
	"github.com/torpor/torpor/internal/process/health"
	"github.com/torpor/torpor/internal/process/logs"
	"github.com/torpor/torpor/internal/process/logs/jsonlog"
	"github.com/torpor/torpor/pkg/autoscaler"
	"github.com/torpor/torpor/resourcescaler"
)

type options struct {
	autoscaler.Options
	plugin, healthAddress string
	pprof                 bool
}

// New returns the command.
func New() *cobra.Command {
	var o options
	root := &cobra.Command{
		Use: "autoscaler", Short: "Put idle apps to sleep", Args: cobra.NoArgs,
		Long: "The autoscaler finds idle apps and puts them to sleep. The DLX, Torpor's proxy, wakes them again.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.MetricsResource.Kind == "" && o.MetricsResource.Group != "" {
				return command.Usage("--metrics-resource-group needs --metrics-resource-kind")
			}
			return run(cmd.Context(), o)
		},
	}
	flags := root.Flags()
	flags.StringVar(&o.KubeconfigPath, "kubeconfig-path", os.Getenv("KUBECONFIG"),
		"kubeconfig to use in place of the pod's service account")
	flags.StringVar(&o.Namespace, "namespace", "", "namespace to serve, or * for all (default: the pod's own)")
	flags.DurationVar(&o.ScaleInterval, "scale-interval", 0, "pause between looks for idle apps (default: the scaler's, or 5s)")
	flags.StringVar(&o.MetricsResource.Kind, "metrics-resource-kind", "", "kind that custom metrics describe (default: each app's own)")
	flags.StringVar(&o.MetricsResource.Group, "metrics-resource-group", "", "API group of that kind")
	flags.StringVar(&o.Sources.PrometheusURL, "prometheus-url", "", "Prometheus that answers torpor/query")
	flags.BoolVar(&o.Sources.KubeletInsecureTLS, "kubelet-insecure-tls", false,
		"accept a kubelet's certificate that the cluster's CA has not signed")
	flags.DurationVar(&o.Sources.Settle, "settle", 0,
		"time that a change of routing takes to reach every caller (default: the DLX's, or 10s)")
	flags.StringVar(&o.plugin, "plugin", "", "scaler plugin to load (default: a lone plugins/*.so, or the built-in scaler)")
	flags.StringVar(&o.healthAddress, "health-address", "", "where to serve /healthz, /readyz and /metrics")
	flags.BoolVar(&o.pprof, "pprof", false, "serve Go's profiles under /debug/pprof on the health address")
	return root
}

func constructor(path string) (autoscaler.Constructor, error) {
	var err error
	if path == "" {
		if path, err = autoscaler.FindPlugin("plugins"); err != nil || path == "" {
			return resourcescaler.New, err
		}
	}
	return autoscaler.LoadPlugin(path)
}

func run(ctx context.Context, o options) error {
	log, err := jsonlog.New("autoscaler", os.Stderr)
	if err != nil {
		return err
	}
	logs.CaptureClientGo(log)
	if o.Namespace, err = leases.ReadServes(o.Namespace); err != nil {
		return err
	}
	newScaler, err := constructor(o.plugin)
	if err != nil {
		return err
	}
	var ready atomic.Bool
	var scaler scalertypes.ResourceScaler
	monitor, err := health.Serve(o.healthAddress, o.pprof, health.Part{Ready: ready.Load, Stalled: func() error {
		if !ready.Load() {
			return nil
		}
		return autoscaler.Stalled(scaler)
	}})
	if err != nil {
		return err
	}
	defer monitor.Close()
	scaler, err = newScaler(o.KubeconfigPath, o.Namespace)
	if err != nil {
		return fault.Wrap(err, "make the scaler")
	}
	if closer, ok := scaler.(io.Closer); ok {
		defer closer.Close()
	}
	if collector, ok := scaler.(prometheus.Collector); ok {
		err := monitor.Metrics.Register(collector)
		if err != nil {
			return fault.Wrap(err, "publish the scaler's metrics")
		}
	}
	host, err := autoscaler.NewHost(ctx, scaler, o.Options, log)
	if err != nil {
		return err
	}
	ready.Store(true)
	log.InfoWith("Serving", "namespace", o.Namespace)
	host.Run(ctx)
	return nil
}
