package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
)

func (p *program) specCommand() *cobra.Command {
	var files bool
	command := &cobra.Command{
		Use:   "spec APP",
		Short: "Print the spec that an application runs, or ran",
		Long: `Print an application's spec with its defaults filled in, and the git commit of its project. It can be
submitted, which sends the files as they are now; yarnctl rerun uses the very same ones.`,
		Example: `  yarnctl spec train > again.yaml
  yarnctl spec train --files`,
		Args: exactly("APP"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, _ []string) error {
			submitted, err := app.Submitted(ctx)
			if err != nil {
				return err
			}
			if files {
				return p.result(map[string]any{"files": submitted.Files, "commits": submitted.Commits}, func() { p.printSubmittedFiles(submitted.Files) })
			}
			text, err := specYAML(submitted.Spec)
			if err != nil {
				return err
			}
			return p.result(submitted.Spec, func() { fmt.Fprintf(&p.text, "%s%s", describeCommits(submitted.Commits), text) })
		}),
	}
	command.Flags().BoolVar(&files, "files", false, "list the files that it was sent instead, each with its hash or time")
	return command
}

func describeCommits(commits map[string]client.Commit) (comments string) {
	for _, dir := range slices.Sorted(maps.Keys(commits)) {
		state := "with no changes"
		if commits[dir].Dirty {
			state = "with changes that were not committed"
		}
		comments += fmt.Sprintf("# %q was at the commit %s, %s\n", dir, commits[dir].Hash, state)
	}
	return comments
}

func (p *program) printSubmittedFiles(files []client.SubmittedFile) {
	rows := make([][]any, len(files))
	for n, file := range files {
		identity := file.Hash
		if identity == "" && !file.ModifiedAt.IsZero() {
			identity = file.ModifiedAt.Format(time.RFC3339)
		}
		rows[n] = []any{identity, words.Bytes(file.Size), strings.TrimPrefix(file.Source, "file://")}
	}
	p.table("HASH-OR-TIME SIZE FILE", rows)
}
