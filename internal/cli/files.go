package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/verdict"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) fileCommands() []*cobra.Command {
	return []*cobra.Command{p.packCommand(), p.cacheCommand(), p.fsCommand()}
}

// withSubcommands makes a command refuse a word that is not one of them, where cobra would print help and succeed.
func withSubcommands(command *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, subcommand := range subcommands {
		names = append(names, subcommand.Name())
	}
	command.AddCommand(subcommands...)
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%q is not one of %s", args[0], strings.Join(names, ", "))
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	return command
}

func (p *program) packCommand() *cobra.Command {
	var output string
	var options client.PackOptions
	command := &cobra.Command{
		Use:   "pack ENV",
		Short: "Pack a conda environment or a virtualenv, to ship under files",
		Long: `Pack a conda environment or a virtualenv, uv's included, to ship under files. ENV is its folder, or
the name of a conda environment. An unchanged environment gives the same bytes, so it is uploaded once.

A conda environment needs conda-pack on PATH. A virtualenv needs its interpreter on the nodes.`,
		Example: `  yarnctl pack "$CONDA_PREFIX" -o environment.tar.gz
  yarnctl pack .venv --python /usr/bin/python3.11`,
		Args: exactly("ENV"),
		RunE: func(command *cobra.Command, args []string) error {
			packed, err := client.Pack(command.Context(), args[0], output, options)
			if err != nil {
				return err
			}
			for _, warning := range packed.Warnings {
				p.note("warning: %s", warning)
			}
			return p.result(packed, func() { fmt.Fprintf(p.stdout, "%s (%s, %s)\n", packed.Path, packed.Kind, byteSize(packed.Size)) })
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "environment.tar.gz", "the `file` to write")
	command.Flags().StringVar(&options.Python, "python", "", "for a virtualenv, the interpreter's `path` on the nodes")
	return command
}

func (p *program) cacheCommand() *cobra.Command {
	options := client.PruneOptions{}
	age := timeoutFlag{spec.Duration(30 * 24 * time.Hour)}
	ls := &cobra.Command{
		Use:     "ls",
		Short:   "List the uploaded files, the last used first",
		Example: `  yarnctl cache ls`,
		Args:    exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			entries, err := p.client().ListCache(command.Context(), options.CacheOptions)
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
before then, and the staging directories of dead ones. What a live application needs is spared.`,
		Example: `  yarnctl cache prune --older-than 7d
  yarnctl cache prune --older-than 0 --dry-run`,
		Args: exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			options.OlderThan = time.Duration(age.Duration)
			pruned, err := p.client().PruneCache(command.Context(), options)
			if err != nil && len(pruned.Entries) == 0 {
				return err
			}
			return errors.Join(err, p.result(pruned, func() { p.printPruned(pruned, options.DryRun) }))
		},
	}
	prune.Flags().Var(&age, "older-than", "spare what was used within this time")
	prune.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show what would be removed")
	command := &cobra.Command{Use: "cache", Short: "List or prune the files that have been uploaded", Example: "  yarnctl cache ls"}
	command.PersistentFlags().StringVar(&options.StagingDir, "staging-dir", "", "the `folder` that your specs give as staging_dir")
	return withSubcommands(command, ls, prune)
}

func (p *program) printCache(entries []client.CacheEntry) {
	rows := make([][]any, len(entries))
	for i, e := range entries {
		names := cmp.Or(strings.Join(e.Names, ","), "(unfinished)")
		rows[i] = []any{e.Hash[:12], byteSize(e.Size), e.LastUsed.Format(time.DateTime), names, strings.Join(e.UsedBy, ",")}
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
	fmt.Fprintf(p.stdout, "%s %s (%s), %s and the history of %s.\n", did, verdict.Count(len(pruned.Entries), "upload"), byteSize(size),
		verdict.Count(len(pruned.StagingDirs), "staging folder"), verdict.Count(len(pruned.Histories), "application"))
}
