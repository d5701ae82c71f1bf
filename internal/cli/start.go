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
	"github.com/yarnctl/yarnctl/spec"
)

// timeoutFlag takes durations as a spec does: 90, 90s, 1h30m, 2d.
type timeoutFlag struct{ spec.Duration }

func (t *timeoutFlag) Set(text string) error { return t.UnmarshalText([]byte(text)) }
func (*timeoutFlag) Type() string            { return "duration" }

func (t *timeoutFlag) String() string {
	if t.Duration == 0 {
		return ""
	}
	return t.Duration.String()
}

func (t *timeoutFlag) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if t.Duration == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(t.Duration))
}

// explain turns the error of a bounded context that ran out into one that says so.
func (t *timeoutFlag) explain(bounded context.Context, err error, consequence string) error {
	if err != nil && errors.Is(bounded.Err(), context.DeadlineExceeded) {
		return timeoutError{fmt.Errorf("timed out after %s; %s", t, consequence)}
	}
	return err
}

func (p *program) submitCommand() *cobra.Command {
	var source specSource
	var timeout timeoutFlag
	command := &cobra.Command{
		Use:   "submit SPEC",
		Short: "Submit a spec, and print the application's id",
		Example: `  app=$(yarnctl submit spec.yaml)
  yarnctl submit spec.yaml --set services.worker.instances=8`,
		Args: exactly("SPEC"), ValidArgsFunction: completeSpec,
		RunE: func(command *cobra.Command, args []string) error {
			ctx, cancel := timeout.bound(command.Context())
			defer cancel()
			app, err := p.submit(ctx, &source, args[0])
			if err != nil {
				return timeout.explain(ctx, err, "nothing was submitted")
			}
			return p.result(map[string]string{"id": app.ID()}, func() { fmt.Fprintln(p.stdout, app.ID()) })
		},
	}
	source.addFlags(command)
	command.Flags().Var(&timeout, "timeout", "give up if checking and uploading take longer than this")
	return command
}

func (p *program) submit(ctx context.Context, source *specSource, path string) (*client.Application, error) {
	s, err := source.load(ctx, p.stdin, path)
	if err != nil {
		return nil, err
	}
	defer p.beginTransfers()()
	return p.client().Submit(ctx, s)
}

func (p *program) waitCommand() *cobra.Command {
	var timeout timeoutFlag
	var goal string
	command := &cobra.Command{
		Use:   "wait APP",
		Short: "Wait for an application to end, and exit with its outcome",
		Example: `  yarnctl wait train
  yarnctl wait train --for running --timeout 5m`,
		Args: exactly("APP"), ValidArgsFunction: p.completeApplication,
		RunE: func(command *cobra.Command, args []string) error {
			if goal != "end" && goal != "running" {
				return usageError{fmt.Errorf("--for takes running or end, not %q", goal)}
			}
			ctx, cancel := timeout.bound(command.Context())
			defer cancel()
			app, err := p.client().Application(ctx, args[0])
			if err != nil {
				return timeout.explain(ctx, err, "the cluster did not answer")
			}
			status, err := app.Wait(ctx, client.WaitOptions{ForRunning: goal == "running"})
			if status == nil {
				return timeout.explain(ctx, err, app.ID()+" is left as it is"+waitingReason(command.Context(), app))
			}
			return p.outcome(status, err)
		},
	}
	command.Flags().Var(&timeout, "timeout", "stop waiting after this long, and leave the application running")
	command.Flags().StringVar(&goal, "for", "end", "`what` to wait for: running or end")
	_ = command.RegisterFlagCompletionFunc("for", cobra.FixedCompletions([]string{"running", "end"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

// waitingReason returns a line to add to the news of a timeout.
func waitingReason(ctx context.Context, app *client.Application) string {
	const patience = 2 * time.Second // the caller's time is up already
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if status, err := app.Status(ctx); err == nil && status.WaitingReason != "" {
		return "\n  " + status.WaitingReason
	}
	return ""
}

// outcome reports how a wait ended. A failure's verdict is printed as the error that it is.
func (p *program) outcome(status *client.Status, failure error) error {
	return errors.Join(failure, p.result(status, func() {
		if !status.State.Ended() {
			p.note("%s is %s", status.ID, status.State)
		} else if failure == nil {
			p.note("%s %s after %s: %s", status.ID, status.FinalStatus, elapsed(status.StartedAt, status.EndedAt), status.Diagnostics)
		}
	}))
}

func (p *program) runCommand() *cobra.Command {
	var source specSource
	var timeout timeoutFlag
	command := &cobra.Command{
		Use:   "run SPEC",
		Short: "Submit a spec, stream its logs, and exit with its outcome",
		Long: `Submit a spec, stream its logs, and exit with its outcome.

Ctrl-C stops the application gracefully, and a second Ctrl-C kills it. With --json, the final status
is the result, and logs go to standard error.`,
		Example: `  yarnctl run spec.yaml
  yarnctl run --local spec.yaml
  yarnctl run spec.yaml --timeout 2h --set services.worker.env.EPOCHS=3`,
		Args: exactly("SPEC"), ValidArgsFunction: completeSpec,
		RunE: func(command *cobra.Command, args []string) error {
			// A reader that goes away, as head does, must not end us before we have stopped the application.
			// The signal itself means nothing, since a broken connection raises it too.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			ctx, cancel := timeout.bound(command.Context())
			defer cancel()
			app, err := p.submit(ctx, &source, args[0])
			if err != nil {
				return timeout.explain(ctx, err, "nothing was submitted")
			}
			p.note("submitted %s", app.ID())
			return p.attend(ctx, app, &timeout)
		},
	}
	source.addFlags(command)
	command.Flags().Var(&timeout, "timeout", "stop the application after this long")
	return command
}

// attend streams an application's logs until it ends, and stops it if ctx ends first.
func (p *program) attend(ctx context.Context, app *client.Application, timeout *timeoutFlag) error {
	var streaming sync.WaitGroup
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	// Logs outlast ctx, so that what scripts say while they stop is shown.
	logging, stopLogging := context.WithCancel(context.WithoutCancel(ctx))
	defer stopLogging()
	streaming.Go(func() {
		printer := p.newLogPrinter(p.stdout, true)
		if p.json {
			printer = p.newLogPrinter(p.stderr, true)
		}
		err := printer.copy(app.Logs(logging, client.LogOptions{Follow: true}))
		if printer.unread {
			interrupt()
		} else if err != nil && logging.Err() == nil {
			p.note("%v", err)
		}
	})

	status, err := app.Wait(ctx, client.WaitOptions{})
	impatient, stop := interruptible(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(impatient, stopLogging)()
	if status == nil && ctx.Err() != nil {
		why := "it was interrupted"
		if err = timeout.explain(ctx, ctx.Err(), app.ID()+" was stopped"); !errors.Is(err, context.Canceled) {
			why = "it reached the --timeout of " + timeout.String()
			err = timeoutError{fmt.Errorf("%w%s", err, waitingReason(impatient, app))}
		}
		if status = p.abandon(impatient, app, why); status != nil && p.json {
			err = errors.Join(err, p.result(status, nil))
		}
		status = nil
	} else if status == nil {
		stopLogging()
		p.note("%s may still be running", app.ID())
	}
	streaming.Wait()
	if status == nil {
		return err
	}
	return p.outcome(status, err)
}

// abandon stops an application, and kills it if that fails or ctx ends.
func (p *program) abandon(ctx context.Context, app *client.Application, why string) *client.Status {
	p.note("stopping %s; press Ctrl-C to kill it at once", app.ID())
	if app.Stop(ctx, client.Killed, app.ID()+" was stopped by yarnctl run: "+why) == nil {
		if status, _ := app.Wait(ctx, client.WaitOptions{}); status != nil {
			return status
		}
	}
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := app.Kill(ctx); err != nil {
		p.note("%s may still be running: %v", app.ID(), err)
	}
	status, _ := app.Status(ctx) // only for --json
	return status
}
