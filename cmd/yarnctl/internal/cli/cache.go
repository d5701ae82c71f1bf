package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) cacheCommand() *cobra.Command {
	options := client.PruneOptions{}
	age := durationFlag{spec.Duration(30 * 24 * time.Hour)}
	ls := &cobra.Command{
		Use:     "ls",
		Short:   "List the uploaded files, the last used first",
		Example: `  yarnctl cache ls`,
		Args:    exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			entries, err := p.client().ListCache(command.Context(), client.CacheOptions{StagingDir: p.options.StagingDir})
			if err != nil {
				return err
			}
			return p.result(entries, func() { p.printCache(entries) })
		},
	}
	prune := &cobra.Command{
		Use:   "prune",
		Short: "Remove old uploads and histories",
		Long: `Remove the uploads that have not been used for a time, the histories of applications that ended
before then, and the staging directories of dead ones. What a live application needs is spared, and
so is what a rerun of a kept history needs. Outputs are results: only --outputs removes them.`,
		Example: `  yarnctl cache prune --older-than 7d
  yarnctl cache prune --older-than 0 --dry-run
  yarnctl cache prune --outputs application_1700000000000_0042`,
		Args: exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			options.StagingDir = p.options.StagingDir
			options.OlderThan = time.Duration(age.Duration)
			pruned, err := p.client().PruneCache(command.Context(), options)
			if err != nil && len(pruned.Entries) == 0 {
				return err
			}
			return errors.Join(err, p.result(pruned, func() { p.printPruned(pruned, options.DryRun) }))
		},
	}
	prune.Flags().Var(&age, "older-than", "spare what was used within this time")
	prune.Flags().StringArrayVar(&options.Outputs, "outputs", nil, "remove the outputs of this `application`, and nothing else; may be repeated")
	prune.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show what would be removed")
	command := &cobra.Command{Use: "cache", Short: "List or prune the files that have been uploaded", Example: "  yarnctl cache ls"}
	return withSubcommands(command, ls, prune)
}

func (p *program) printCache(entries []client.CacheEntry) {
	rows := make([][]any, len(entries))
	for i, e := range entries {
		names := cmp.Or(strings.Join(e.Names, ","), "(unfinished)")
		rows[i] = []any{e.Hash[:12], words.Bytes(e.Size), e.LastUsed.Format(time.DateTime), names, strings.Join(e.UsedBy, ",")}
	}
	p.table("HASH SIZE LAST-USED NAME USED-BY", rows)
}

func (p *program) printPruned(pruned client.Pruned, dryRun bool) {
	var size int64
	for _, entry := range pruned.Entries {
		size += entry.Size
	}
	if len(pruned.Entries) > 0 {
		p.printCache(pruned.Entries)
	}
	did := "Removed"
	if dryRun {
		did = "Would remove"
	}
	if len(pruned.Outputs) > 0 {
		fmt.Fprintf(&p.text, "%s the outputs of %s.\n", did, strings.Join(pruned.Outputs, ", "))
		return
	}
	fmt.Fprintf(&p.text, "%s %s (%s), %s and the history of %s.\n", did, words.Count(len(pruned.Entries), "upload"), words.Bytes(size),
		words.Count(len(pruned.StagingDirs), "staging folder"), words.Count(len(pruned.Histories), "application"))
}
