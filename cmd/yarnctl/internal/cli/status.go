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
)

// statusWord is the state or, after the end, the final status, since YARN's state for a failure may be FINISHED.
func statusWord(r client.Report) string {
	if r.State.Ended() {
		return string(r.FinalStatus)
	}
	return string(r.State)
}

func (p *program) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status APP",
		Short: "Show an application's state, what it is waiting for, or why it failed",
		Example: `  yarnctl status train
  yarnctl status train --json | jq .verdict`,
		Args: exactly("APP"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, _ []string) error {
			status, err := app.Status(ctx)
			if err != nil {
				return err
			}
			return p.result(status, func() { p.printStatus(status) })
		}),
	}
}

func (p *program) printStatus(s *client.Status) {
	rows := [][]any{
		{"ID:", s.ID}, {"Name:", s.Name}, {"User:", s.User}, {"Queue:", s.Queue}, {"Status:", statusWord(s.Report)},
		{"Started:", s.StartedAt.Format(time.DateTime)}, {"Time:", elapsed(s.StartedAt, s.EndedAt)},
	}
	if s.Attempt > 1 {
		rows = append(rows, []any{"Attempt:", s.Attempt})
	}
	if s.Progress > 0 && !s.State.Ended() {
		rows = append(rows, []any{"Progress:", percent(s.Progress)})
	}
	if s.TrackingURL != "" && s.State == client.StateRunning {
		rows = append(rows, []any{"Page:", s.TrackingURL})
	}
	if !s.TokensEndAt.IsZero() {
		rows = append(rows, []any{"Tokens end:", s.TokensEndAt.Format(time.DateTime)})
	}
	if s.Update != nil {
		rows = append(rows, []any{"Version:", s.Version}, []any{"Update:", describeUpdate(s.Update)})
	}
	for _, folder := range s.Outputs {
		rows = append(rows, []any{"Outputs:", folder})
	}
	if s.WaitingReason != "" {
		rows = append(rows, []any{"Waiting:", s.WaitingReason})
	}
	for _, warning := range s.Warnings {
		rows = append(rows, []any{"Warning:", warning})
	}
	p.table("", rows)

	p.printServices(s.Services)
	if s.State.Ended() && s.Diagnostics != "" {
		fmt.Fprintf(&p.text, "\n%s\n", plain(s.Diagnostics))
	}
}

// phaseWords turns ROLLED_BACK into "rolled back".
func phaseWords(phase string) string { return strings.ToLower(strings.ReplaceAll(phase, "_", " ")) }

func describeUpdate(u *client.UpdateStatus) string {
	text := fmt.Sprintf("to version %d", u.Version)
	if u.Restart {
		text = "a restart"
	}
	text += ", " + phaseWords(u.Phase)
	if u.Verdict != nil {
		cause, _, _ := strings.Cut(u.Verdict.Message, "\n")
		text += ": " + cause
	}
	return text
}

func (p *program) printServices(services map[string]client.ServiceStatus) {
	var rows [][]any
	var remarks []string
	for _, name := range slices.Sorted(maps.Keys(services)) {
		service := services[name]
		if service.Stage != "" {
			remarks = append(remarks, fmt.Sprintf("%s: %s: %s", name, phaseWords(service.Stage), service.Reason))
		} else if service.Tasks != nil {
			remarks = append(remarks, name+": "+describeTasks(*service.Tasks))
		}
		if service.GrownMemory > 0 {
			remarks = append(remarks, fmt.Sprintf("%s: was killed for memory and given more; next time ask for %s", name, service.GrownMemory))
		}
		limit := fmt.Sprint(service.MaxRestarts)
		if service.MaxRestarts < 0 {
			limit = "unlimited"
		}
		rows = append(rows, []any{name, service.Wanted, service.Running, service.Pending, service.Failures, limit})
	}
	if len(rows) > 0 {
		fmt.Fprintln(&p.text)
		p.table("SERVICE WANTED RUNNING PENDING FAILURES MAX-RESTARTS", rows)
	}
	if len(remarks) > 0 {
		fmt.Fprintf(&p.text, "\n%s\n", plain(strings.Join(remarks, "\n")))
	}
}

func (p *program) psCommand() *cobra.Command {
	var active bool
	command := &cobra.Command{
		Use:   "ps APP",
		Short: "List an application's instances",
		Example: `  yarnctl ps train
  yarnctl ps train --active --json`,
		Args: exactly("APP"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, _ []string) error {
			instances, err := app.Instances(ctx)
			if err != nil {
				return err
			}
			if active {
				instances = slices.DeleteFunc(instances, func(i client.Instance) bool { return !i.EndedAt.IsZero() })
			}
			return p.printInstances(instances)
		}),
	}
	command.Flags().BoolVar(&active, "active", false, "leave out the instances that have ended")
	return command
}

func (p *program) printInstances(instances []client.Instance) error {
	return p.result(instances, func() {
		rows := make([][]any, len(instances))
		for n, i := range instances {
			if i.Task != nil && i.Message == "" {
				i.Message = fmt.Sprintf("task %d", *i.Task)
			}
			if i.State == client.InstanceFailed && !i.Charged {
				i.Message += " (not charged)"
			}
			rows[n] = []any{i.ID, i.Rank, i.State, i.Node, elapsed(i.StartedAt, i.EndedAt), orBlank(i.ExitCode), i.Version, i.Address, pairs(i.Ports), i.Message}
		}
		p.table("INSTANCE RANK STATE NODE TIME EXIT VERSION ADDRESS PORTS DETAIL", rows)
	})
}
