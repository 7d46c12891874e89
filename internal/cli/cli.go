// Package cli has the commands of torpor.
package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/torpor/torpor/internal/actions"
	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/settings"
	"github.com/torpor/torpor/pkg/workload"
)

// cli has the flags that every command takes.
type cli struct {
	kube   *genericclioptions.ConfigFlags
	output format
}

// New returns the root command.
func New() *cobra.Command {
	c := &cli{kube: genericclioptions.NewConfigFlags(false)}
	root := &cobra.Command{
		Use:   "torpor",
		Short: "Put idle Kubernetes apps to zero pods, and wake them on the next connection",
		Long: "Put idle Kubernetes apps to zero pods, and wake them on the next connection.\n\n" +
			"While an app sleeps, its Services lead to the DLX: Torpor's proxy, which holds each connection until a pod is ready.\n" +
			"APP is NAME or KIND/NAME. A command that takes several goes on past one that fails, and then fails itself.",
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl torpor"}
	}
	flags := root.PersistentFlags()
	c.kube.AddFlags(flags)
	// kubectl's other flags work too, and would bury the commands' own in the help.
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"namespace", "kubeconfig", "context"}, flag.Name)
	})
	flags.StringVarP((*string)(&c.output), "output", "o", "", "output format: json, yaml, name or wide, or empty for text")
	root.AddCommand(c.plan(), c.enable(), c.disable(), c.status(), c.why(), c.sleep(), c.wake(), c.exec(), c.logs(), c.portForward(),
		c.scale(), c.report(), c.ui(), c.doctor(), c.release(), c.version())
	return root
}

// A call is one run of a command, with its connection to the cluster.
type call struct {
	*actions.Client
	cmd       *cobra.Command
	namespace string
	output    format
	// alone means that the command was given one name, which its messages need not repeat.
	alone bool
	// printing is held for each write to the terminal.
	printing sync.Mutex
	// progressing means that the terminal's last line is a progress line.
	progressing bool
	// done and total count the targets of a change to many.
	done, total atomic.Int64
}

func (c *cli) connect(cmd *cobra.Command) (*call, error) {
	if err := c.output.check(cmd); err != nil {
		return nil, err
	}
	klog.SetLogger(logr.Discard()) // Every failure reaches the user as an error.
	loader := c.kube.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, kube.Unreadable(err)
	}
	k := &call{cmd: cmd, output: c.output}
	if k.namespace, _, err = loader.Namespace(); err != nil {
		return nil, kube.Unreadable(err)
	}
	config.WarningHandler = rest.NoWarnings{}
	clients, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	if k.Client, err = actions.New(clients); err != nil {
		return nil, err
	}
	k.Warn = func(text string) { k.warn([]string{withLocalTimes(text)}) }
	return k, nil
}

// run makes a command's RunE. timeout, unless nil, bounds it.
func (c *cli) run(timeout *duration, body func(context.Context, *call, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		k, err := c.connect(cmd)
		if err != nil {
			return err
		}
		defer k.showProgress()()
		ctx := cmd.Context()
		if timeout != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Duration(*timeout))
			defer cancel()
		}
		return body(ctx, k, args)
	}
}

func (k *call) ref(text string) workload.Ref { return workload.ParseRef(k.namespace, text) }

// completing has the shell complete the names of apps in a command's arguments.
func (c *cli) completing(cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		var names []string
		if k, err := c.connect(cmd); err == nil && (len(args) == 0 || strings.Contains(cmd.Use, "]...")) {
			found, _ := kube.ListWorkloads(cmd.Context(), k.Clients, "", k.namespace, "") // A shell has no place for an error.
			for _, w := range found {
				names = append(names, w.Name)
			}
			if strings.Contains(cmd.Use, "group/") {
				apps, _ := k.Apps(cmd.Context(), k.namespace)
				for _, a := range apps {
					if name := "group/" + a.Settings.Group; a.Settings.Group != "" && !slices.Contains(names, name) {
						names = append(names, name)
					}
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

// duration is a flag that reads as Torpor's settings do.
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return settings.FormatDuration(time.Duration(*d))
}

func (d *duration) Set(text string) error {
	parsed, err := settings.ParseDuration(text)
	*d = duration(parsed)
	return err
}

func timeoutFlag(cmd *cobra.Command, initial time.Duration) *duration {
	timeout := duration(initial)
	cmd.Flags().Var(&timeout, "timeout", "how long to wait")
	return &timeout
}

// versions is the JSON of torpor version.
type versions struct {
	Version string `json:"version"`
}

func (c *cli) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the version of this program", Args: cobra.NoArgs, Annotations: formats(asJSON, asYAML),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.output.check(cmd); err != nil {
				return err
			}
			return show(&call{cmd: cmd, output: c.output}, versions{cmd.Root().Version}, "torpor version "+cmd.Root().Version)
		},
	}
}
