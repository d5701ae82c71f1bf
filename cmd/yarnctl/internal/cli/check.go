package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/spec"
)

func (p *program) validateCommand() *cobra.Command {
	var source specSource
	command := &cobra.Command{
		Use:   "validate [SPEC]",
		Short: "Check a spec's text, with no cluster",
		Long:  "Check a spec's text, with no cluster, and list all its mistakes. Whether its files exist is checked by plan and at submission.",
		Example: `  yarnctl validate spec.yaml
  yarnctl validate spec.yaml --json    # the spec with its defaults filled in`,
		Args: exactly("[SPEC]"), ValidArgsFunction: completeSpec,
		RunE: func(command *cobra.Command, args []string) error {
			s, err := source.load(command.Context(), p.stdin, command, args)
			if bad, ok := errors.AsType[*spec.Error](err); ok && p.json {
				return errors.Join(err, p.result(map[string]any{"problems": bad.Problems}, nil))
			} else if err != nil {
				return err
			}
			p.warn(s.Warnings())
			return p.result(s, func() {
				instances := 0
				for _, service := range s.Services {
					instances += *service.Instances
				}
				summary := words.Count(len(s.Services), "service") + ", " + words.Count(instances, "instance")
				if s.Master.Script != "" {
					summary += ", and a script in the master"
				}
				fmt.Fprintf(&p.text, "%s is valid: %s\n", specPath(args), summary)
			})
		},
	}
	source.addFlags(command)
	return command
}

func (p *program) planCommand() *cobra.Command {
	var source specSource
	command := &cobra.Command{
		Use:   "plan [SPEC | -- COMMAND...]",
		Short: "Check a spec against the cluster, changing nothing",
		Long: `Make every check of a submission, and change nothing: sizes, queue, labels, GPUs, files, and the
staging directory. Show what YARN rounds each size to, how many fit now, and what would be uploaded.`,
		Example: `  yarnctl plan spec.yaml
  yarnctl plan --gpus 1 -- python train.py`,
		ValidArgsFunction: completeSpec,
		RunE: func(command *cobra.Command, args []string) error {
			s, err := source.load(command.Context(), p.stdin, command, args)
			if err != nil {
				return err
			}
			plan, err := p.client().Plan(command.Context(), s)
			if plan == nil {
				return err
			}
			return errors.Join(err, p.result(plan, func() { p.printPlan(plan) }))
		},
	}
	source.addCommandForm(command)
	return command
}

func (p *program) printPlan(plan *client.Plan) {
	head := [][]any{{"User:", plan.User}, {"Queue:", plan.Queue}, {"Staging:", plan.StagingDir}}
	if !plan.TokensEndAt.IsZero() {
		head = append(head, []any{"Tokens end:", plan.TokensEndAt.Format(time.DateTime)})
	}
	p.table("", head)
	row := func(name string, s client.PlannedService) []any {
		return []any{name, s.Instances, s.Asked.Memory, s.Memory, s.Asked.VCores, s.Asked.GPUs, s.FitNow}
	}
	rows := [][]any{row("(master)", plan.Master)}
	for _, name := range slices.Sorted(maps.Keys(plan.Services)) {
		rows = append(rows, row(name, plan.Services[name]))
	}
	fmt.Fprintln(&p.text)
	p.table("SERVICE INSTANCES MEMORY ROUNDED VCORES GPUS FIT-NOW", rows)
	rows = nil
	for _, file := range plan.Files {
		rows = append(rows, []any{file.Action, words.Bytes(file.Size), strings.TrimPrefix(file.Source, "file://")})
	}
	fmt.Fprintln(&p.text)
	p.table("ACTION SIZE FILE", rows)
	p.warn(plan.Warnings)
}

func (p *program) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the spec's JSON Schema, for editors",
		Example: `  yarnctl schema > yarnctl.schema.json`,
		Args:    exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := p.stdout.Write(spec.Schema())
			return err
		},
	}
}
