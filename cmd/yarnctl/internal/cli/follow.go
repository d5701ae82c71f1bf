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

// follower says how an application is followed to its end.
type follower struct {
	timeout durationFlag
	// outputs is the folder to fetch the outputs into, or "".
	outputs string
	// attached is set if another command submitted the application. Ctrl-C then leaves it running.
	attached bool
}

func (f *follower) addFlags(command *cobra.Command) {
	command.Flags().Var(&f.timeout, "timeout", "stop the application after this long")
	command.Flags().StringVarP(&f.outputs, "output-dir", "o", "", "at the end, fetch the outputs into this `folder`")
}

// surviveBrokenPipes keeps a reader that goes away, as head does, from ending us before we have stopped the application.
// The signal itself means nothing, since a broken connection raises it too.
func surviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// follow streams an application's logs until it ends, and stops it if ctx ends first.
func (p *program) follow(ctx context.Context, app *client.Application, f follower) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	// The stream outlasts ctx, so that what scripts say while they stop is shown.
	stream := p.beginStream(context.WithoutCancel(ctx), app, interrupt)
	status, err := app.Wait(ctx, client.WaitOptions{OnStatus: stream.progress.update})
	// A second Ctrl-C ends this context, and so the wait for a graceful stop.
	ending, stop := interruptible(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ending, stream.cancel)()
	timedOut := errors.Is(ctx.Err(), context.DeadlineExceeded)
	if status == nil && (timedOut || (ctx.Err() != nil && !f.attached)) {
		err = p.stopEarly(ending, app, f.timeout.explain(ctx, ctx.Err(), app.ID()+" was stopped"), f)
	} else if status == nil {
		stream.cancel()
		p.note("%s may still be running", app.ID())
	}
	stream.finish()
	if status == nil {
		return err
	}
	return p.conclude(ending, app, status, err, f)
}

// conclude fetches the outputs, also of a failure, and reports the outcome.
func (p *program) conclude(ctx context.Context, app *client.Application, status *client.Status, failure error, f follower) error {
	var fetchErr error
	if f.outputs != "" {
		_, fetchErr = p.fetchOutputs(ctx, app, f.outputs, client.OutputOptions{})
	}
	if failure != nil && fetchErr != nil { // the exit code is the application's
		p.note("%v", fetchErr)
		fetchErr = nil
	}
	return errors.Join(p.printOutcome(status, failure), fetchErr)
}

// stopEarly ends an application because of an interruption or a timeout, and returns the error to exit with.
func (p *program) stopEarly(ctx context.Context, app *client.Application, cause error, f follower) error {
	why := "it was interrupted"
	if !errors.Is(cause, context.Canceled) {
		why = "it reached the --timeout of " + f.timeout.String()
		cause = timeoutError{fmt.Errorf("%w%s", cause, frontend.WaitingReason(ctx, app))}
	}
	p.note("stopping %s; press Ctrl-C to kill it at once", app.ID())
	if final := p.stopOrKill(ctx, app, client.Killed, app.ID()+" was stopped by yarnctl run: "+why); final != nil && p.json {
		return errors.Join(cause, p.result(final, nil))
	}
	return cause
}

// stopOrKill stops an application, and kills it if that fails or ctx ends.
func (p *program) stopOrKill(ctx context.Context, app *client.Application, as client.FinalStatus, message string) *client.Status {
	if app.Stop(ctx, as, message) == nil {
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

// stream prints an application's logs, and its tasks' progress when it is told of that.
type stream struct {
	progress taskProgress
	cancel   context.CancelFunc
	printing sync.WaitGroup
}

// beginStream calls onBrokenPipe if whoever reads the logs goes away.
func (p *program) beginStream(ctx context.Context, app *client.Application, onBrokenPipe func()) *stream {
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{progress: taskProgress{program: p, noted: map[string]taskNote{}}, cancel: cancel}
	printer := p.newLogPrinter(p.stdout, true)
	if p.json {
		printer.out = p.stderr
	}
	// Rows on standard error alone would be torn by logs that reach the same terminal through a pipe.
	if supportsANSI(printer.out) {
		s.progress.rows = p.beginLiveRows(printer.out)
	}
	s.printing.Go(func() {
		err := printer.print(ctx, app, client.LogOptions{Follow: true, Brief: true})
		if printer.brokenPipe {
			onBrokenPipe()
		} else if err != nil && ctx.Err() == nil {
			p.note("%v", err)
		}
	})
	return s
}

// finish waits for the last line.
func (s *stream) finish() {
	s.printing.Wait()
	s.cancel()
	if s.progress.rows != nil {
		s.progress.rows.close()
	}
}
