package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
)

func (p *program) waitCommand() *cobra.Command {
	var timeout durationFlag
	var goal string
	var logs bool
	command := &cobra.Command{
		Use:   "wait APP",
		Short: "Wait for an application to end, and exit with its outcome",
		Example: `  yarnctl wait train
  yarnctl wait train --logs    # attach as run does; Ctrl-C leaves it running
  yarnctl wait train --for running --timeout 5m`,
		Args: exactly("APP"), ValidArgsFunction: p.completeApplication,
		RunE: func(command *cobra.Command, args []string) error {
			if goal != "end" && goal != "running" {
				return usageError{fmt.Errorf("--for takes running or end, not %q", goal)}
			}
			ctx, cancel := timeout.withTimeout(command.Context())
			defer cancel()
			app, err := p.client().Application(ctx, args[0])
			if err != nil {
				return timeout.explain(ctx, err, "the cluster did not answer")
			}
			status, err := p.wait(ctx, app, client.WaitOptions{ForRunning: goal == "running"}, logs)
			if status == nil {
				return timeout.explain(ctx, err, app.ID()+" is left as it is"+frontend.WaitingReason(command.Context(), app))
			}
			return p.printOutcome(status, err)
		},
	}
	command.Flags().Var(&timeout, "timeout", "stop waiting after this long, and leave the application running")
	command.Flags().StringVar(&goal, "for", "end", "`what` to wait for: running or end")
	command.Flags().BoolVar(&logs, "logs", false, "stream its logs and its tasks' progress meanwhile")
	_ = command.RegisterFlagCompletionFunc("for", cobra.FixedCompletions([]string{"running", "end"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (p *program) wait(ctx context.Context, app *client.Application, options client.WaitOptions, logs bool) (*client.Status, error) {
	if !logs {
		return app.Wait(ctx, options)
	}
	stream := p.beginStream(ctx, app, func() {})
	defer stream.finish()
	options.OnStatus = stream.progress.update
	status, err := app.Wait(ctx, options)
	if status == nil || !status.State.Ended() {
		stream.cancel()
	}
	return status, err
}

// printOutcome reports how a wait ended. A failure is returned, so that its verdict is printed as the error.
func (p *program) printOutcome(status *client.Status, failure error) error {
	return errors.Join(failure, p.result(status, func() {
		if !status.State.Ended() {
			p.note("%s is %s", status.ID, status.State)
		} else if failure == nil {
			p.note("%s %s after %s: %s", status.ID, status.FinalStatus, elapsed(status.StartedAt, status.EndedAt), status.Diagnostics)
		}
	}))
}
