package cli

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/cli/browser"
	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/cli/ui"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/process/command"
)

func (c *cli) ui() *cobra.Command {
	var address string
	var open, behindProxy bool
	cmd := &cobra.Command{
		Use: "ui", Short: "Show and steer every environment in a browser", Args: cobra.NoArgs, Annotations: formats(),
		Long: "Show and steer every environment in a browser, with your own rights. " +
			"The link that it prints has a key, without which the page shows nothing.\n" +
			"It shows every namespace if you may see them all, and else the one of your context. -n shows only that one.",
		Example: "  torpor ui\n  torpor ui -n pr-42 --address 127.0.0.1:7070 --open=false",
	}
	cmd.Flags().StringVar(&address, "address", "127.0.0.1:0", "where to listen; port 0 is any free one")
	cmd.Flags().BoolVar(&open, "open", true, "open the page in your browser")
	cmd.Flags().BoolVar(&behindProxy, "behind-proxy", false,
		"act with the token that a sign-in proxy adds to each request, and never with your own")
	cmd.RunE = c.run(nil, func(ctx context.Context, k *call, _ []string) error {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fault.Wrap(err, "listen on --address "+address)
		}
		defer listener.Close()
		if !behindProxy && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return command.Usage(fmt.Sprintf("--address is %q, where others could reach a page that has your rights: "+
				"give one on 127.0.0.1, or use --behind-proxy", address))
		}
		server := ui.New(ui.Options{Config: k.Clients.Config, Namespace: k.namespace,
			OnlyNamespace: *c.kube.Namespace != "", BehindProxy: behindProxy})
		link := server.Link(listener.Addr())
		if err := k.say("Torpor's page is at " + link); err != nil {
			return err
		}
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		if open && !behindProxy {
			go browser.OpenURL(link) //nolint:errcheck // It may last as long as the browser. Without one, the link above will do.
		}
		return server.Serve(ctx, listener)
	})
	return cmd
}
