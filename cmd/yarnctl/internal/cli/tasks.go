package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
)

func (p *program) tasksCommand() *cobra.Command {
	var options client.TaskOptions
	var output tableFile
	command := &cobra.Command{
		Use:   "tasks APP [SERVICE]",
		Short: "List an application's tasks, with their parameters and how each went",
		Example: `  yarnctl tasks sweep --failed
  yarnctl tasks sweep -o tasks.csv    # or .arrow, .json`,
		Args: exactly("APP", "[SERVICE]"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
			options.Service = optional(args)
			tasks, err := app.Tasks(ctx, options)
			if err != nil {
				return err
			}
			if output != "" {
				return p.saveTable(ctx, output, tasks, words.Count(len(tasks), "task"))
			}
			return p.result(tasks, func() { p.printTasks(tasks) })
		}),
	}
	command.Flags().BoolVar(&options.Failed, "failed", false, "only those that have failed for good")
	command.Flags().VarP(&output, "output", "o", "save them in this .arrow, .csv or .json `file` instead")
	return command
}

func (p *program) printTasks(tasks client.Tasks) {
	rows := make([][]any, len(tasks))
	for n, t := range tasks {
		rows[n] = []any{t.Service, t.Index, t.State, t.Tries, orBlank(t.ExitCode), elapsed(t.StartedAt, t.EndedAt), t.Instance, pairs(t.Params), t.Message}
	}
	p.table("SERVICE TASK STATE TRIES EXIT TIME INSTANCE PARAMETERS DETAIL", rows)
}

// pairs writes a mapping as NAME=VALUE,NAME=VALUE.
func pairs[V any](mapping map[string]V) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(mapping)) {
		all = append(all, fmt.Sprintf("%s=%v", name, mapping[name]))
	}
	return strings.Join(all, ",")
}

func orBlank(number *int) any {
	if number == nil {
		return ""
	}
	return *number
}
