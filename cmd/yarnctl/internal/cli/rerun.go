package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
)

func (p *program) rerunCommand() *cobra.Command {
	var options client.RerunOptions
	var follower follower
	var detach bool
	command := &cobra.Command{
		Use:   "rerun APP",
		Short: "Run an application again, with the very same code and environment",
		Long: `Submit an application again with the spec and the files that it had, and follow it as run does.
Secrets are read anew from your environment.

With --failed, the tasks that succeeded keep their results, and the new run's outputs are the whole set.`,
		Example: `  yarnctl rerun train
  yarnctl rerun sweep --failed --fresh    # after mending the code
  yarnctl rerun train --set services.main.resources.memory=8GiB`,
		Args: exactly("APP"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, earlier *client.Application, _ []string) error {
			if detach && follower.outputs != "" {
				return usageError{errors.New("-o fetches the outputs at the end, which --detach does not wait for")}
			}
			surviveBrokenPipes()
			ctx, cancel := follower.timeout.withTimeout(ctx)
			defer cancel()
			endTransfers := p.beginTransfers()
			app, err := earlier.Rerun(ctx, options)
			endTransfers()
			if err != nil {
				return follower.timeout.explain(ctx, err, "nothing was submitted")
			}
			if detach {
				return p.printSubmitted(app)
			}
			p.note("submitted %s", app.ID())
			return p.follow(ctx, app, follower)
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&options.Failed, "failed", false, "run only what did not succeed, and then the stages after it")
	flags.BoolVar(&options.Fresh, "fresh", false, "send the project and the other files as they are now")
	flags.StringArrayVar(&options.Set, "set", nil, "change a field of the spec, as `path=value`; may be repeated")
	flags.BoolVar(&detach, "detach", false, "print the new id and return, as submit does")
	follower.addFlags(command)
	return command
}
