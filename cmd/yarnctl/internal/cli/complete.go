package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
)

// completeTimeout keeps the Tab key from hanging on a cluster that is down.
const completeTimeout = 2 * time.Second

func completeSpec(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
}

// completeApplication completes APP, and after it whatever the command's usage line names.
func (p *program) completeApplication(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completeTimeout)
	defer cancel()
	// Completion has no way to show an error, so errors are ignored.
	var words []string
	services, instances := strings.Contains(command.Use, "SERVICE"), strings.Contains(command.Use, "INSTANCE")
	switch {
	case len(args) == 0:
		reports, _ := p.client().List(ctx, client.ListOptions{WithoutHistory: true})
		for _, r := range recent(reports) {
			words = append(words, r.ID+"\t"+plain(r.Name)+" "+string(r.State))
		}
	case len(args) > 1:
	case strings.Contains(command.Use, "QUEUE"):
		queues, _ := p.client().Queues(ctx)
		for _, queue := range queues {
			if queue.Leaf {
				words = append(words, queue.Name)
			}
		}
	case services || instances:
		words = p.completeTargets(ctx, args[0], services, instances)
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

func (p *program) completeTargets(ctx context.Context, ref string, services, instances bool) []string {
	app, err := p.client().Application(ctx, ref)
	if err != nil {
		return nil
	}
	var words []string
	if status, err := app.Status(ctx); services && err == nil {
		for name := range status.Services {
			words = append(words, name)
		}
	}
	if all, err := app.Instances(ctx); instances && err == nil {
		for _, instance := range all {
			words = append(words, instance.ID)
		}
	}
	slices.Sort(words)
	return words
}
