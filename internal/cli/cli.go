// Package cli is the yarnctl command line: flags and printing, over package client. Results go to standard
// output, and progress to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

// The exit codes. Scripts rely on them.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitTimedOut    = 4
	exitKilled      = 5
	exitInterrupted = 130
)

// program is one run of the command line.
type program struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// printing keeps progress from landing in the middle of a line of logs.
	printing sync.Mutex

	options client.Options
	json    bool
	verbose bool
	opened  *client.Client
	// started is set once flags and arguments have been accepted.
	started bool
}

// Main runs the command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if code, isRole := runRole(args, stderr); isRole {
		return code
	}
	ctx, stop := interruptible(context.Background())
	defer stop()
	p := &program{stdin: stdin, stdout: stdout, stderr: stderr}
	root := p.commands()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if p.opened != nil {
		p.opened.Close()
	}
	if err == nil {
		return 0
	}
	if !p.started {
		err = usageError{fmt.Errorf("%w\nRun '%s --help' for usage", err, command.CommandPath())}
	}
	return p.fail(err)
}

func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

func (p *program) commands() *cobra.Command {
	root := &cobra.Command{
		Use:   "yarnctl",
		Short: "Run services on Hadoop YARN from a short spec",
		Long: `Run services on Hadoop YARN from a short spec, keep them running, and fail fast with the cause.

APP is an application's id, the name of one of your applications (the newest), or "current"
inside one of its containers.

Exit codes: 0 success; 1 the application failed; 2 bad usage, a bad spec, or refused before
submission; 3 the cluster cannot be reached or refused the login; 4 timed out; 5 the application
was killed; 130 interrupted.`,
		Example: `  yarnctl run --local spec.yaml     # try a spec on this machine
  yarnctl plan spec.yaml            # check it against the cluster
  yarnctl run spec.yaml             # run it there, with its logs`,
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: func(*cobra.Command, []string) { p.started = true },
	}
	root.SetIn(p.stdin)
	root.SetOut(p.stdout)
	root.SetErr(p.stderr)
	flags := root.PersistentFlags()
	flags.BoolVar(&p.json, "json", false, "print the result as JSON")
	flags.BoolVar(&p.options.Local, "local", false, "run on, or look at, this machine instead of YARN")
	flags.StringVar(&p.options.Keytab, "keytab", "", "log in to Kerberos with this `file` instead of your ticket")
	flags.StringVar(&p.options.Principal, "principal", "", "the Kerberos `name` to log in as")
	flags.BoolVar(&p.options.RenewTokens, "renew-tokens", false, "give the keytab to the application, so that it can outlive its tokens")
	flags.BoolVarP(&p.verbose, "verbose", "v", false, "trace logins and calls, without secrets")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Start", p.runCommand(), p.submitCommand(), p.waitCommand())
	group("Check first", append([]*cobra.Command{p.validateCommand(), p.planCommand(), p.schemaCommand()}, p.setupCommands()...)...)
	group("Look", slices.Concat([]*cobra.Command{p.lsCommand(), p.statusCommand(), p.psCommand(), p.logsCommand()},
		p.historyCommands(), []*cobra.Command{p.nodesCommand(), p.queuesCommand()})...)
	group("Control", append([]*cobra.Command{p.scaleCommand(), p.addCommand(), p.progressCommand(), p.stopCommand(), p.killCommand(), p.mvCommand()},
		p.execCommands()...)...)
	group("Coordinate", p.coordinateCommands()...)
	group("Files", p.fileCommands()...)
	group("Skein", p.skeinCommands()...)
	root.AddCommand(p.versionCommand())
	root.Version = version()
	return root
}

func (p *program) client() *client.Client {
	if p.opened == nil {
		options := p.options
		options.Notify = func(message string) { p.note("%s", message) }
		if p.verbose {
			options.Logger = slog.New(slog.NewTextHandler(p.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
		}
		p.opened = client.New(options)
	}
	return p.opened
}

// onApplication adapts a command whose first argument is APP.
func (p *program) onApplication(run func(ctx context.Context, app *client.Application, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		app, err := p.client().Application(command.Context(), args[0])
		if err != nil {
			return err
		}
		return run(command.Context(), app, args[1:])
	}
}

// note prints progress.
func (p *program) note(format string, args ...any) {
	p.printing.Lock()
	defer p.printing.Unlock()
	fmt.Fprintf(p.stderr, "yarnctl: %s\n", plain(fmt.Sprintf(format, args...)))
}

type usageError struct{ error }

// exitCode ends the program silently, with the code of a command that it ran.
type exitCode int //nolint:errname // it is a code, not a failure

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// timeoutError says what a --timeout cut short.
type timeoutError struct{ error }

// fail prints an error and returns its exit code. This is the one place where errors get codes.
func (p *program) fail(err error) int {
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	failed, didFail := errors.AsType[*client.FailedError](err)
	_, badUsage := errors.AsType[usageError](err)
	_, badSpec := errors.AsType[*spec.Error](err)
	_, refused := errors.AsType[*client.RefusedError](err)
	_, timedOut := errors.AsType[timeoutError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case didFail, badSpec:
		fmt.Fprintln(p.stderr, plain(err.Error()))
	case refused:
		fmt.Fprintf(p.stderr, "yarnctl: this spec cannot run here:\n%s\n", plain(err.Error()))
	default:
		p.note("%v", err)
	}
	switch {
	case timedOut:
		return exitTimedOut
	case didFail && failed.Verdict.Cause == client.CauseKilled:
		return exitKilled
	case errors.Is(err, client.ErrUnreachable), errors.Is(err, client.ErrDenied):
		return exitUnreachable
	case badUsage, badSpec, refused, errors.Is(err, client.ErrNotFound), errors.Is(err, client.ErrInvalid), errors.Is(err, client.ErrEnded):
		return exitUsage
	}
	return exitFailed
}
