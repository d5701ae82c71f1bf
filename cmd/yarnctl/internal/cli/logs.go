package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) logsCommand() *cobra.Command {
	var options client.LogOptions
	var rank, task, tail int
	var since, folder string
	var timestamps bool
	command := &cobra.Command{
		Use:   "logs APP [SERVICE|INSTANCE]",
		Short: "Print an application's logs, while it runs or after it has ended",
		Long: `Print what an application's scripts wrote to standard output and error, in the order of time.

Each line starts with its instance's name, unless one instance was asked for: then the log is printed
byte for byte. Otherwise a progress bar comes as its last frame, and -f on a terminal shows it while it
runs. With --json, each line is a JSON object.

APP may also be the id of any other YARN application, such as Spark's. Its logs come file by file, and
a container's id takes the place of SERVICE.`,
		Example: `  yarnctl logs train -f
  yarnctl logs train worker --rank 0 --since 10m
  yarnctl logs sweep --task 7
  yarnctl logs train --failed --tail 50
  yarnctl logs train --grep '(?i)error|warn' --timestamps
  yarnctl logs train -o logs/`,
		Args: exactly("APP", "[SERVICE|INSTANCE]"), ValidArgsFunction: p.completeApplication,
	}
	flags := command.Flags()
	command.RunE = p.onApplication(func(ctx context.Context, app *client.Application, args []string) (err error) {
		options.Target = optional(args)
		if flags.Changed("task") {
			options.Task = &task
		}
		if flags.Changed("rank") {
			options.Rank = &rank
		}
		if flags.Changed("tail") {
			options.Tail = &tail
		}
		options.Since, err = parseSince(since, time.Now())
		if err != nil {
			return usageError{err}
		}
		style := logStyle{timestamps: timestamps, wholeLines: timestamps || options.Grep != ""}
		if folder != "" {
			return p.saveLogs(app.Logs(ctx, options), folder, style)
		}
		printer := p.newLogPrinter(p.stdout, !p.json)
		printer.unprefixed = options.Target
		printer.logStyle = style
		return printer.print(ctx, app, options)
	})
	flags.BoolVarP(&options.Follow, "follow", "f", false, "keep printing until the application ends")
	flags.IntVar(&rank, "rank", 0, "only the instances that have held this `rank`")
	flags.IntVar(&task, "task", 0, "only the tries of the task with this `index`")
	flags.BoolVar(&options.Failed, "failed", false, "only the instances that failed")
	flags.BoolVar(&options.Master, "master", false, "print the application master's own log")
	flags.BoolVar(&options.AllFiles, "all-files", false, "also print the containers' other files, such as YARN's launch script")
	flags.IntVarP(&tail, "tail", "n", 0, "only the last `lines` of each log")
	flags.StringVar(&since, "since", "", "only lines written since this `time`: an age such as 10m, or a date and time")
	flags.StringVar(&options.Grep, "grep", "", "only lines that match this regular `expression`")
	flags.BoolVarP(&timestamps, "timestamps", "t", false, "show when each line was written")
	flags.StringVarP(&folder, "output", "o", "", "save each log to a file in this `folder`")
	return command
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	var age spec.Duration
	if age.UnmarshalText([]byte(text)) == nil && age >= 0 {
		return now.Add(-time.Duration(age)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since takes an age such as 10m or 2d, or a time such as 2026-03-01T14:30, not %q", text)
}
