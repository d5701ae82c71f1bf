package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
)

func (p *program) outputsCommand() *cobra.Command {
	var options client.OutputOptions
	var folder string
	command := &cobra.Command{
		Use:   "outputs APP [SERVICE]",
		Short: "List or fetch the files that an application has left",
		Long: `List the files that the services' lists of outputs have matched, or fetch them as FOLDER/SERVICE/N/PATH,
where N is the task's index or else the rank. They stay until yarnctl cache prune --outputs removes them.`,
		Example: `  yarnctl outputs sweep
  yarnctl outputs sweep fit -o results`,
		Args: exactly("APP", "[SERVICE]"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
			options.Service = optional(args)
			if folder != "" {
				outputs, err := p.fetchOutputs(ctx, app, folder, options)
				if err != nil {
					return err
				}
				return p.result(outputs, func() {})
			}
			outputs, err := app.Outputs(ctx, options)
			if err != nil {
				return err
			}
			return p.result(outputs, func() {
				rows := make([][]any, len(outputs))
				for n, o := range outputs {
					rows[n] = []any{o.Service, o.Index, words.Bytes(o.Size), o.Path}
				}
				p.table("SERVICE N SIZE PATH", rows)
			})
		}),
	}
	command.Flags().StringVarP(&folder, "output", "o", "", "fetch them into this `folder`")
	command.Flags().BoolVar(&options.Failed, "failed", false, "add what tasks left in a last try that did not succeed")
	command.Flags().BoolVar(&options.Overwrite, "force", false, "replace local files that differ")
	return command
}

func (p *program) fetchOutputs(ctx context.Context, app *client.Application, folder string, options client.OutputOptions) ([]client.Output, error) {
	endTransfers := p.beginTransfers()
	outputs, err := app.GetOutputs(ctx, folder, options)
	endTransfers()
	if err == nil {
		p.note("fetched %s into %s", words.Count(len(outputs), "output"), folder)
	}
	return outputs, err
}
