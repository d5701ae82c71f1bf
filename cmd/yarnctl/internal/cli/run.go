package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
)

func (p *program) runCommand() *cobra.Command {
	var source specSource
	var timeout durationFlag
	command := &cobra.Command{
		Use:   "run [SPEC | -- COMMAND...]",
		Short: "Run a command or a spec, stream its logs, and exit with its outcome",
		Long: `Run a command or a spec, stream its logs, and exit with its outcome.

A command runs in a copy of this folder, with the active Python environment. What git ignores stays
here. With neither a command nor a spec, it runs yarnctl.yaml.

Ctrl-C stops the application gracefully, and a second Ctrl-C kills it. With --json, the final status
is the result, and logs go to standard error.`,
		Example: `  yarnctl run --memory 4GiB -- python train.py
  yarnctl run spec.yaml
  yarnctl run --local spec.yaml
  yarnctl run spec.yaml --timeout 2h --set services.worker.env.EPOCHS=3`,
		ValidArgsFunction: completeSpec,
		RunE: func(command *cobra.Command, args []string) error {
			// A reader that goes away, as head does, must not end us before we have stopped the application.
			// The signal itself means nothing, since a broken connection raises it too.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, cancel := timeout.withTimeout(command.Context())
			defer cancel()
			app, err := p.submit(ctx, &source, command, args)
			if err != nil {
				return timeout.explain(ctx, err, "nothing was submitted")
			}
			p.note("submitted %s", app.ID())
			return p.streamUntilEnd(ctx, app, &timeout)
		},
	}
	source.addCommandForm(command)
	command.Flags().Var(&timeout, "timeout", "stop the application after this long")
	return command
}

// streamUntilEnd streams an application's logs until it ends, and stops it if ctx ends first.
func (p *program) streamUntilEnd(ctx context.Context, app *client.Application, timeout *durationFlag) error {
	var streaming sync.WaitGroup
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	// Logs outlast ctx, so that what scripts say while they stop is shown.
	logging, stopLogging := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLogging()
	streaming.Go(func() {
		printer := p.newLogPrinter(p.stdout, true)
		if p.json {
			printer.out = p.stderr
		}
		err := printer.print(logging, app, client.LogOptions{Follow: true})
		if printer.brokenPipe {
			interrupt()
		} else if err != nil && logging.Err() == nil {
			p.note("%v", err)
		}
	})

	status, err := app.Wait(ctx, client.WaitOptions{})
	// A second Ctrl-C ends this context, and so the wait for a graceful stop.
	stopping, stop := interruptible(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(stopping, stopLogging)()
	if status == nil && ctx.Err() != nil {
		why := "it was interrupted"
		err = timeout.explain(ctx, ctx.Err(), app.ID()+" was stopped")
		if !errors.Is(err, context.Canceled) {
			why = "it reached the --timeout of " + timeout.String()
			err = timeoutError{fmt.Errorf("%w%s", err, frontend.WaitingReason(stopping, app))}
		}
		if final := p.stopOrKill(stopping, app, why); final != nil && p.json {
			err = errors.Join(err, p.result(final, nil))
		}
	} else if status == nil {
		stopLogging()
		p.note("%s may still be running", app.ID())
	}
	streaming.Wait()
	if status == nil {
		return err
	}
	return p.printOutcome(status, err)
}

// stopOrKill stops an application, and kills it if that fails or ctx ends.
func (p *program) stopOrKill(ctx context.Context, app *client.Application, why string) *client.Status {
	p.note("stopping %s; press Ctrl-C to kill it at once", app.ID())
	if app.Stop(ctx, client.Killed, app.ID()+" was stopped by yarnctl run: "+why) == nil {
		if status, _ := app.Wait(ctx, client.WaitOptions{}); status != nil {
			return status
		}
	}
	const killTimeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	if err := app.Kill(ctx); err != nil {
		p.note("%s may still be running: %v", app.ID(), err)
	}
	status, _ := app.Status(ctx) // only for --json
	return status
}
