// Package dlxcli has the flags and the wiring of the dlx command.
package dlxcli

import (
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/torpor/torpor/dlx"
	"github.com/torpor/torpor/internal/process/command"
	"github.com/torpor/torpor/internal/process/logs"
	"github.com/torpor/torpor/internal/process/logs/jsonlog"
)

// New returns the command.
func New() *cobra.Command {
	o := dlx.DefaultOptions()
	var memory resource.QuantityValue
	root := &cobra.Command{
		Use: "dlx", Short: "Hold the connections of sleeping apps, wake them, and forward", Args: cobra.NoArgs,
		Long: "The DLX is Torpor's proxy. It holds the connections of sleeping apps, wakes them, and forwards once a pod is ready.\n" +
			"The name comes from v3io's scaler. In a message broker, a DLX (dead-letter exchange) takes what cannot be delivered.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := jsonlog.New("dlx", os.Stderr)
			if err != nil {
				return err
			}
			logs.CaptureClientGo(log)
			o.MemoryLimit = memory.Value()
			command.LimitMemory(o.MemoryLimit)
			return dlx.Run(cmd.Context(), o, log)
		},
	}
	flags := root.Flags()
	flags.StringVar(&o.KubeconfigPath, "kubeconfig-path", os.Getenv("KUBECONFIG"),
		"kubeconfig to use in place of the pod's service account")
	flags.StringVar(&o.Namespace, "namespace", "", "namespace to serve, or * for all (default: the pod's own)")
	flags.StringVar(&o.PodName, "pod-name", "", "name of this replica's pod (default: the host's name)")
	flags.StringVar(&o.ListenAddress, "listen-address", o.ListenAddress,
		"shared port of header-routed apps; other ports are bound on the same host")
	flags.StringVar(&o.HealthAddress, "health-address", o.HealthAddress, "where to serve /healthz, /readyz and /metrics; empty for nowhere")
	flags.BoolVar(&o.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof on the health address")
	flags.StringVar(&o.TargetNameHeader, "target-name-header", o.TargetNameHeader, "header that names the app on the shared port")
	flags.StringVar(&o.TargetPathHeader, "target-path-header", "", "header with a path to put in front of the request's")
	flags.IntVar(&o.TargetPort, "target-port", 0,
		"port that chooses among the Services of a header-routed app (default: the first Service)")
	flags.StringVar(&o.MultiTargetStrategy, "multi-target-strategy", o.MultiTargetStrategy,
		"which of two named apps gets a request: primary, canary or random")
	flags.StringVar(&o.WaitingPage, "waiting-page", "", "file of an html/template that replaces the waiting page")
	flags.DurationVar(&o.ResourceReadinessTimeout, "resource-readiness-timeout", o.ResourceReadinessTimeout,
		"default of torpor/hold-timeout")
	flags.DurationVar(&o.HeaderTimeout, "header-timeout", o.HeaderTimeout, "time that a caller has to send a request's headers")
	flags.DurationVar(&o.Settle, "settle", o.Settle, "time that a change of routing takes to reach every caller")
	flags.DurationVar(&o.DNSCache, "dns-cache", o.DNSCache, "time for which callers keep the answer for a name of a headless Service")
	flags.StringVar(&o.PlaceholderImage, "placeholder-image", "", "Torpor's image, for placeholders to run (default: make none)")
	flags.StringVar(&o.PlaceholderPullPolicy, "placeholder-pull-policy", "", "imagePullPolicy of a placeholder")
	flags.StringSliceVar(&o.PlaceholderPullSecrets, "placeholder-pull-secret", nil, "Secret in an app's namespace to pull that image with")
	flags.StringArrayVar(&o.Defaults, "default", nil, "default of a setting, such as idle-after=30m")
	flags.StringVar(&o.NamespaceSelector, "namespace-selector", "", "labels of the namespaces to enrol (default: none)")
	flags.IntVar(&o.MaxHeld, "max-held", o.MaxHeld, "most connections to hold for all apps together; the open-file limit may lower it")
	flags.Var(&memory, "memory-limit",
		"memory limit of the container, of which callers may take a third (default: a third of 1Gi for them)")
	return root
}
