// Package cli is the yarnctl command line: flags and printing, over package client. Results go to standard
// output, and progress to standard error.
package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
)

// program is one run of the command line.
type program struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// text wraps stdout for a result in text form, so that only result need check for a failed write.
	text checkedWriter
	// printing keeps progress from landing in the middle of a line of logs.
	printing sync.Mutex
	// live is nil unless logs are followed on a terminal. printing guards it.
	live *liveRows

	options client.Options
	json    bool
	verbose bool
	opened  *client.Client
	// started is set once flags and arguments have been accepted. Any error before that is one of usage.
	started bool
}

// Main runs the command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := interruptible(context.Background())
	defer stop()
	p := &program{stdin: stdin, stdout: stdout, stderr: stderr, text: checkedWriter{to: stdout}}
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

APP is an application's id, the name of one of your applications, or "current" inside one of
its containers. A name means the one that is running or queued, or the newest if none is. If
several are, commands that look take the newest of them, and those that change it refuse.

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
	flags.StringVar(&p.options.SOCKS, "socks", "", "reach the cluster through the SOCKS proxy at `host:port`, such as ssh -D (default $YARNCTL_SOCKS)")
	flags.StringVar(&p.options.StagingDir, "staging-dir", "", "the `folder` that your specs give as staging_dir, for the cache and for runs that YARN has forgotten")
	flags.BoolVarP(&p.verbose, "verbose", "v", false, "trace logins and calls, without secrets")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	cobra.EnableCommandSorting = false // within a group, the commonest comes first
	group("Run something", p.runCommand(), p.submitCommand(), p.waitCommand(), p.rerunCommand(), p.initCommand())
	group("See how it is going", p.lsCommand(), p.statusCommand(), p.logsCommand(), p.uiCommand(), p.tasksCommand(), p.psCommand())
	group("See what came of it", p.outputsCommand(), p.specCommand(), p.eventsCommand(), p.usageCommand())
	group("Work by hand", p.notebookCommand(), p.shellCommand(), p.execCommand(), p.forwardCommand())
	group("Change or end it", p.stopCommand(), p.killCommand(), p.updateCommand(), p.restartCommand(), p.scaleCommand(), p.addCommand(), p.mvCommand())
	group("Check a spec or the cluster", p.planCommand(), p.validateCommand(), p.doctorCommand(), p.queuesCommand(), p.nodesCommand(),
		p.configCommand(), p.schemaCommand())
	group("Report and coordinate from a script", p.progressCommand(), p.linkCommand(), p.kvCommand())
	group("Manage files and environments", p.fsCommand(), p.packCommand(), p.cacheCommand())
	group("Run programs written for Skein", p.skeinCommand())
	root.AddCommand(p.versionCommand(), p.bridgeCommand())
	root.Version = version()
	return root
}

// client creates the client on first use, when the flags have been parsed.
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
