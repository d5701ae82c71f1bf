package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/yarnctl/yarnctl/client"
)

func (p *program) execCommand() *cobra.Command {
	var noTerminal bool
	command := &cobra.Command{
		Use:   "exec APP SERVICE|INSTANCE [-- COMMAND...]",
		Short: "Run a command, or a shell, in an instance's container",
		Long: `Run a command beside an instance's script, with its folder and variables, and exit with the command's
code. Without a command, start bash. It goes through the application's master, and needs no ssh.

The command gets a terminal if standard input and output are one, and otherwise plain pipes. Whatever it
starts is killed when it ends. Its memory counts against the container's.

A service stands for its running instance of the lowest rank.`,
		Example: `  yarnctl exec train worker_0
  yarnctl exec train worker_0 -- nvidia-smi
  yarnctl exec train worker -- tar c checkpoints > checkpoints.tar`,
		Args: exactly("APP", "SERVICE or INSTANCE", "[COMMAND...]"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
			return p.execute(ctx, app, args[0], args[1:], !noTerminal)
		}),
	}
	command.Flags().BoolVarP(&noTerminal, "no-tty", "T", false, "give the command pipes even if this is a terminal")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; put -- before a command that has flags of its own", err)
	})
	return command
}

// execute runs the words, or else bash, on this program's streams. An exit code other than 0 is an [exitCode].
func (p *program) execute(ctx context.Context, app *client.Application, target string, words []string, mayUseTerminal bool) error {
	options := client.ExecOptions{Command: words, Stdin: p.stdin, Stdout: p.stdout, Stderr: p.stderr}
	if len(words) == 0 {
		options.Command = []string{"bash"}
	}
	run := app.Exec
	if in, out := terminalOf(p.stdin), terminalOf(p.stdout); in >= 0 && out >= 0 && mayUseTerminal {
		run = onTerminal(app, in, out)
	}
	code, err := run(ctx, target, options)
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

// onTerminal returns an Exec that connects the command to this terminal: every key, Ctrl-C too, and the window's size.
func onTerminal(app *client.Application, in, out int) func(context.Context, string, client.ExecOptions) (int, error) {
	size := func() client.WindowSize {
		columns, rows, _ := term.GetSize(out) // programs take 0 for unknown
		return client.WindowSize{Rows: rows, Columns: columns}
	}
	return func(ctx context.Context, target string, options client.ExecOptions) (code int, err error) {
		// Wait for the master before the terminal is made raw, while Ctrl-C can still end the wait.
		if _, err := app.Endpoint(ctx); err != nil {
			return 0, err
		}
		var watcher sync.WaitGroup
		defer watcher.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		changes := make(chan os.Signal, 1)
		resized := make(chan client.WindowSize)
		signal.Notify(changes, syscall.SIGWINCH)
		defer signal.Stop(changes)
		watcher.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-changes:
					select {
					case resized <- size():
					case <-ctx.Done():
					}
				case <-ctx.Done():
				}
			}
		})
		saved, err := term.MakeRaw(in)
		if err != nil {
			return 0, fmt.Errorf("preparing the terminal: %w; try --no-tty", err)
		}
		defer func() { err = errors.Join(err, term.Restore(in, saved)) }()
		options.Terminal = &client.Terminal{Type: os.Getenv("TERM"), Size: size(), Resized: resized}
		return app.Exec(ctx, target, options)
	}
}
