package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// shellLease ends a shell's application after this machine has died or lost its network.
	shellLease = 90 * time.Second
	// verdictTimeout is how long a broken shell waits to learn that its container has failed.
	verdictTimeout = 10 * time.Second
)

func (p *program) shellCommand() *cobra.Command {
	var source specSource
	command := &cobra.Command{
		Use:   "shell [flags] [-- COMMAND...]",
		Short: "Get a shell in a new container, with the project and its Python",
		Long: `Start a container with a copy of this folder and the active Python environment, and run bash or the
command there, on this terminal. The application ends with it, and its exit code is this one's.

What it leaves in the folder is lost, except what --output names.`,
		Example: `  yarnctl shell --memory 8GiB --gpus 1
  yarnctl shell -- ipython
  echo nvidia-smi | yarnctl shell --gpus 1`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("a command goes after --, as in: yarnctl shell -- %s", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGHUP)
			defer stop()
			surviveBrokenPipes()
			source.command.name = cmp.Or(source.command.name, spec.ForCommand().Name+"-shell")
			s, _, err := source.command.parse([]string{"bash", "-c", "while :; do sleep 3600; done"}, source.sets)
			if err != nil {
				return err
			}
			p.options.Lease = shellLease
			endTransfers := p.beginTransfers()
			app, err := p.client().Submit(ctx, s)
			endTransfers()
			if err != nil {
				return err
			}
			p.note("submitted %s", app.ID())
			return p.endShell(ctx, app, p.runShell(ctx, app, args))
		},
	}
	source.addFlags(command)
	source.command.addTo(command, "tasks", "retries", "max-restarts", "framework")
	return command
}

func (p *program) runShell(ctx context.Context, app *client.Application, words []string) error {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewing.Go(func() { _ = frontend.KeepLease(ctx, app, shellLease) }) // the shell notices the application's end itself
	if _, err := app.Wait(ctx, client.WaitOptions{ForRunning: true}); err != nil {
		return err
	}
	err := p.execute(ctx, app, spec.CommandService, words, true)
	if !errors.Is(err, client.ErrUnreachable) {
		return err
	}
	bounded, stop := context.WithTimeout(ctx, verdictTimeout)
	defer stop()
	if status, failure := app.Wait(bounded, client.WaitOptions{}); status != nil && failure != nil {
		return failure
	}
	return err
}

// endShell ends the application as the shell did, and returns the shell's result.
func (p *program) endShell(ctx context.Context, app *client.Application, result error) error {
	status, message := client.Succeeded, "The shell has exited."
	if code, exited := errors.AsType[exitCode](result); exited {
		status, message = client.Failed, fmt.Sprintf("The shell has exited with code %d.", code)
	} else if result != nil {
		status, message = client.Killed, "The shell was cut off."
	}
	ctx, stop := interruptible(context.WithoutCancel(ctx))
	defer stop()
	final := p.stopOrKill(ctx, app, status, message)
	if result == nil {
		return verdictOf(final)
	}
	if _, exited := errors.AsType[exitCode](result); exited && final != nil && !strings.HasPrefix(final.Diagnostics, message) {
		p.note("%s", final.Diagnostics)
	}
	return result
}

// verdictOf returns the verdict of an application that was told to succeed, as when its outputs could not be saved.
func verdictOf(final *client.Status) error {
	if final == nil || final.Verdict == nil {
		return nil
	}
	return &client.FailedError{Verdict: *final.Verdict, Status: final}
}
