package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

// paceFlags say how fast instances are replaced.
type paceFlags struct {
	parallel int
	settle   durationFlag
}

func (f *paceFlags) addTo(command *cobra.Command) {
	f.settle.Duration = spec.Duration(client.DefaultSettle)
	command.Flags().IntVar(&f.parallel, "parallel", 1, "replace this `many` instances at a time")
	command.Flags().Var(&f.settle, "settle", "how long a new instance must stay ready before the next goes")
}

func (f *paceFlags) options() client.UpdateOptions {
	return client.UpdateOptions{Parallel: cmp.Or(f.parallel, -1), Settle: new(time.Duration(f.settle.Duration))} // 0 is refused, not the default
}

func (p *program) updateCommand() *cobra.Command {
	var source specSource
	var pace paceFlags
	var dryRun bool
	var only []string
	command := &cobra.Command{
		Use:   "update APP [SPEC]",
		Short: "Change a running application, an instance at a time",
		Long: `Show what differs between a running application and a spec, and then replace its instances. Each new one
must become ready and stay so. If one does not, all is put back, the application runs on, and this exits 1.

Ctrl-C ends only the wait: the update goes on.`,
		Example: `  yarnctl update model spec.yaml --dry-run
  yarnctl update model spec.yaml --parallel 2 --settle 30s`,
		Args: exactly("APP", "[SPEC]"), ValidArgsFunction: p.completeApplication,
	}
	command.RunE = p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
		s, err := source.load(ctx, p.stdin, command, args)
		if err != nil {
			return err
		}
		options := pace.options()
		options.DryRun = dryRun
		options.Only = only
		options.OnChanges = func(changes []client.SpecChange) {
			_ = p.result(changes, func() { p.printChanges(changes) }) // the update matters more than its summary
		}
		changes, err := app.Update(ctx, s, options)
		if len(changes) == 0 || dryRun {
			return err
		}
		return p.endOfRollout(app, err, "has been updated")
	})
	source.addFlags(command)
	pace.addTo(command)
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only show what differs")
	command.Flags().StringSliceVar(&only, "only", nil, "add, change or remove only these `services`")
	return command
}

func (p *program) printChanges(changes []client.SpecChange) {
	if len(changes) == 0 {
		p.note("nothing differs; yarnctl restart replaces instances all the same")
		return
	}
	rows := make([][]any, len(changes))
	for n, change := range changes {
		rows[n] = []any{change.Service, change.Field, change.Detail}
	}
	p.table("SERVICE FIELD CHANGE", rows)
}

func (p *program) endOfRollout(app *client.Application, err error, done string) error {
	if err == nil {
		p.note("%s %s", app.ID(), done)
	} else if errors.Is(err, context.Canceled) {
		p.note("if the update had begun, it goes on; yarnctl status %s shows it", app.ID())
	}
	return err
}

func (p *program) restartCommand() *cobra.Command {
	var pace paceFlags
	command := &cobra.Command{
		Use:     "restart APP SERVICE",
		Short:   "Replace a service's instances with the same version, one at a time",
		Example: `  yarnctl restart model api`,
		Args:    exactly("APP", "SERVICE"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
			return p.endOfRollout(app, app.Restart(ctx, args[0], pace.options()), "has restarted "+args[0])
		}),
	}
	pace.addTo(command)
	return command
}
