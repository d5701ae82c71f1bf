package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
)

func (p *program) uiCommand() *cobra.Command {
	var port uint16
	command := &cobra.Command{
		Use:   "ui [APP]",
		Short: "Serve a web page of your recent runs, or of one, with logs and results",
		Long: `Serve an application's web page on this machine's loopback, and print its address. The address holds a
token: whoever has it can read the logs. Add "metrics" to it for Prometheus. It works for an
application that has ended too, and runs until it is interrupted. With no application, the page
lists your recent runs, each with a link to its own.`,
		Example: `  yarnctl ui
  yarnctl ui train
  yarnctl ui train --port 8080    # and on your laptop: ssh -L 8080:localhost:8080 this-machine`,
		Args: exactly("[APP]"), ValidArgsFunction: p.completeApplication,
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			if len(args) == 0 {
				return p.client().ServeUI(ctx, int(port), p.announcePage("your recent runs"))
			}
			app, err := p.client().Application(ctx, args[0])
			if err != nil {
				return err
			}
			return app.ServeUI(ctx, int(port), p.announcePage(app.ID()))
		},
	}
	command.Flags().Uint16VarP(&port, "port", "p", 0, "the `port` to listen on (default: any free one)")
	return command
}

func (p *program) announcePage(subject string) func(url string) {
	return func(url string) {
		if err := p.result(map[string]string{"url": url}, func() { fmt.Fprintln(&p.text, url) }); err != nil {
			p.note("cannot print the address %s: %v", url, err)
		}
		p.note("serving the page of %s; press Ctrl-C to stop", subject)
	}
}

func (p *program) linkCommand() *cobra.Command {
	var remove bool
	command := &cobra.Command{
		Use:   "link APP NAME URL",
		Short: "Put a link, such as to a dashboard, on an application's web page",
		Long: `Put a link on an application's web page, in place of any of the same name. The master passes
requests on to the URL, so viewers need not reach its node. A URL that has a query or a login, or
that leads to loopback, opens only for the owner and acls.ui_users.`,
		Example: `  yarnctl link current TensorBoard "http://$YARNCTL_ADDRESS:6006"
  yarnctl link train TensorBoard --remove`,
		Args: func(command *cobra.Command, args []string) error {
			if remove {
				return exactly("APP", "NAME")(command, args)
			}
			return exactly("APP", "NAME", "URL")(command, args)
		},
		ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
			if remove {
				return app.RemoveLink(ctx, args[0])
			}
			return app.SetLink(ctx, args[0], args[1])
		}),
	}
	command.Flags().BoolVar(&remove, "remove", false, "take the link off the page; give no URL")
	return command
}
