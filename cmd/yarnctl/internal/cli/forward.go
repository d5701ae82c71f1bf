package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
)

func (p *program) forwardCommand() *cobra.Command {
	var localPort uint16
	var shared bool
	command := &cobra.Command{
		Use:   "forward APP SERVICE|INSTANCE:PORT",
		Short: "Reach a service's or an instance's TCP port from this machine",
		Long: `Listen on this machine's loopback, print that address, and pass each connection to a port of an
instance, through the application's master. It needs no ssh, and runs until the application ends.
Only your own Unix user can connect, as through your ssh -L, unless you give --shared.

With a service and the name of one of its ports, connections are spread over the ready instances, through
restarts and updates. With a number, a service stands for its running instance of the lowest rank.`,
		Example: `  yarnctl forward model api:http --port 8080
  yarnctl forward train worker_0:6006`,
		Args: exactly("APP", "INSTANCE:PORT"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
			target, port, _ := strings.Cut(args[0], ":")
			listener, err := frontend.Listen(ctx, app, target, port, int(localPort))
			if err != nil {
				return err
			}
			defer listener.Close()
			address := listener.Addr().String()
			if err := p.result(map[string]string{"address": address}, func() { fmt.Fprintln(&p.text, address) }); err != nil {
				return err
			}
			p.note("forwarding %s to %s; press Ctrl-C to stop", address, args[0])
			err = app.ForwardNamed(ctx, listener, target, port, client.ForwardOptions{Shared: shared})
			if errors.Is(err, client.ErrEnded) {
				p.note("%v", err)
				return nil
			}
			return err
		}),
	}
	command.Flags().Uint16VarP(&localPort, "port", "p", 0, "the `port` to listen on (default: any free one)")
	command.Flags().BoolVar(&shared, "shared", false, "let every user of this machine connect")
	return command
}
