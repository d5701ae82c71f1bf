package cli

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) runCommand() *cobra.Command {
	var source specSource
	var follower follower
	var runID string
	command := &cobra.Command{
		Use:   "run [SPEC | -- COMMAND...]",
		Short: "Run a command or a spec, stream its logs, and exit with its outcome",
		Long: `Run a command or a spec, stream its logs, and exit with its outcome.

A command runs in a copy of this folder, with the active Python environment. What git ignores stays
here. With neither a command nor a spec, it runs yarnctl.yaml.

With --tasks it runs once for each task, and {task} and {COLUMN} in its words stand for that task's values.

Ctrl-C stops the application gracefully, and a second Ctrl-C kills it. A lost terminal leaves it running.
With --json, the final status is the result, and logs go to standard error.`,
		Example: `  yarnctl run --memory 4GiB -- python train.py
  yarnctl run --tasks params.csv --retries 2 --output model.pkl -o results -- python fit.py --lr {lr}
  yarnctl run spec.yaml
  yarnctl run --local spec.yaml
  yarnctl run spec.yaml --timeout 2h --set services.worker.env.EPOCHS=3`,
		ValidArgsFunction: completeSpec,
		RunE: func(command *cobra.Command, args []string) error {
			surviveBrokenPipes()
			ctx, cancel := follower.timeout.withTimeout(command.Context())
			defer cancel()
			s, err := source.load(ctx, p.stdin, command, args)
			if err != nil {
				return follower.timeout.explain(ctx, err, "nothing was submitted")
			}
			if follower.outputs != "" && !keepsOutputs(s) {
				return usageError{errors.New("-o fetches the outputs, and there are none; name them with --output PATH, or as a list under outputs in the spec")}
			}
			app, submitted, err := p.submit(ctx, command, s, runID)
			if err != nil {
				return follower.timeout.explain(ctx, err, "nothing was submitted")
			}
			if submitted {
				p.note("submitted %s", app.ID())
			} else if status, err := app.Status(ctx); err == nil && status.FinalStatus == client.Succeeded {
				return p.conclude(ctx, app, status, nil, follower)
			}
			follower.attached = !submitted
			return p.follow(ctx, app, follower)
		},
	}
	source.addCommandForm(command)
	follower.addFlags(command)
	addRunID(command, &runID)
	return command
}

func keepsOutputs(s *spec.Spec) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Services)), spec.Service.KeepsOutputs)
}
