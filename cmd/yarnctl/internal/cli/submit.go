package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) submitCommand() *cobra.Command {
	var source specSource
	var timeout durationFlag
	var runID string
	command := &cobra.Command{
		Use:   "submit [SPEC | -- COMMAND...]",
		Short: "Submit a command or a spec, and print the application's id",
		Example: `  app=$(yarnctl submit -n 4 -- python train.py)
  yarnctl submit spec.yaml --set services.worker.instances=8`,
		ValidArgsFunction: completeSpec,
		RunE: func(command *cobra.Command, args []string) error {
			ctx, cancel := timeout.withTimeout(command.Context())
			defer cancel()
			s, err := source.load(ctx, p.stdin, command, args)
			if err != nil {
				return timeout.explain(ctx, err, "nothing was submitted")
			}
			app, _, err := p.submit(ctx, command, s, runID)
			if err != nil {
				return timeout.explain(ctx, err, "nothing was submitted")
			}
			return p.printSubmitted(app)
		},
	}
	source.addCommandForm(command)
	command.Flags().Var(&timeout, "timeout", "give up if checking and uploading take longer than this")
	addRunID(command, &runID)
	return command
}

func addRunID(command *cobra.Command, runID *string) {
	command.Flags().StringVar(runID, "run-id", "", "submit nothing if the run with this `id` is going or has succeeded, and use that one")
}

func (p *program) printSubmitted(app *client.Application) error {
	if err := p.result(map[string]string{"id": app.ID()}, func() { fmt.Fprintln(&p.text, app.ID()) }); err != nil {
		return fmt.Errorf("%s was submitted, but its id could not be printed: %w", app.ID(), err)
	}
	return nil
}

func (p *program) submit(ctx context.Context, command *cobra.Command, s *spec.Spec, runID string) (app *client.Application, submitted bool, err error) {
	if command.ArgsLenAtDash() == 0 && !p.options.Local {
		p.noteRequest(s)
	}
	defer p.beginTransfers()()
	if command.Flags().Changed("run-id") { // an empty one, as from an unset variable, is refused
		return p.client().SubmitOnce(ctx, runID, s)
	}
	app, err = p.client().Submit(ctx, s)
	return app, true, err
}

func (p *program) noteRequest(s *spec.Spec) {
	for _, service := range s.Services {
		size := service.Resources.Memory.String() + " and " + words.Count(service.Resources.VCores, "core")
		if gpus := service.Resources.GPUs; gpus > 0 {
			size += " with " + words.Count(gpus, "GPU")
		}
		count := words.Count(*service.Instances, "container")
		if service.Tasks != nil {
			count = "up to " + count
		}
		p.note("asking for %s of %s, as %s", count, size, s.Name)
	}
}
