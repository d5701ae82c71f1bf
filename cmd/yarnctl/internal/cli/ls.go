package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
)

// recentlyEnded is how many ended applications ls shows unless asked for all.
const recentlyEnded = 20

func recent(newestFirst []client.Report) []client.Report {
	ended := 0
	return slices.DeleteFunc(newestFirst, func(r client.Report) bool {
		if r.State.Ended() {
			ended++
		}
		return r.State.Ended() && ended > recentlyEnded
	})
}

func (p *program) lsCommand() *cobra.Command {
	var options client.ListOptions
	var all bool
	var states []string
	var since string
	command := &cobra.Command{
		Use:   "ls",
		Short: "List applications",
		Long:  fmt.Sprintf("List yarnctl's applications, newest first: those that are active, and the last %d that ended.", recentlyEnded),
		Example: `  yarnctl ls
  yarnctl ls --since 1d --state failed
  yarnctl ls --tag nightly --user alice
  yarnctl ls --any-type --queue default    # Spark's and others' too`,
		Args: exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			for _, state := range states {
				options.States = append(options.States, client.State(strings.ToUpper(state)))
			}
			from, err := parseSince(since, time.Now())
			if err != nil {
				return usageError{err}
			}
			options.Since = from
			everything := all || len(states) > 0 || since != "" || len(options.Tags) > 0
			reports, err := p.client().List(command.Context(), options)
			if err != nil {
				return err
			}
			if found := len(reports); !everything {
				reports = recent(reports)
				if len(reports) < found {
					defer p.note("%d more have ended; list them with --all, or --since 1d", found-len(reports))
				}
			}
			return p.result(reports, func() {
				rows := make([][]any, len(reports))
				for i, r := range reports {
					rows[i] = []any{r.ID, r.Name, r.User, r.Queue, statusWord(r), r.Containers, r.StartedAt.Format("2006-01-02T15:04"), elapsed(r.StartedAt, r.EndedAt)}
				}
				p.table("ID NAME USER QUEUE STATUS CONTAINERS STARTED TIME", rows)
			})
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&all, "all", "a", false, "list every ended application that YARN or your history remembers")
	flags.BoolVar(&options.AnyType, "any-type", false, "include applications that yarnctl did not submit")
	flags.StringSliceVar(&states, "state", nil, "only those in these `states`: accepted, running, succeeded, failed, killed")
	flags.StringVar(&since, "since", "", "only those that were going at or after this `time`: an age such as 1d, or a date and time")
	flags.StringSliceVar(&options.Tags, "tag", nil, "only those with all these `tags`")
	flags.StringVar(&options.User, "user", "", "only those of this user")
	flags.StringVar(&options.Name, "name", "", "only those with this name")
	flags.StringVar(&options.Queue, "queue", "", "only those in this queue")
	return command
}
