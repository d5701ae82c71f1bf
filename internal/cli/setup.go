package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/verdict"
)

func (p *program) setupCommands() []*cobra.Command {
	return []*cobra.Command{p.configCommand(), p.doctorCommand()}
}

func (p *program) configCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Show which cluster yarnctl would use, with no network",
		Long:  "Show what the Hadoop and Kerberos configuration comes to, and which file each setting is from. It touches no network.",
		Example: `  yarnctl config
  HADOOP_CONF_DIR=~/other-cluster yarnctl config --json`,
		Args: exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			config, err := p.client().Config()
			if err != nil {
				return err
			}
			return p.result(config, func() { p.printConfig(config) })
		},
	}
}

func (p *program) printConfig(c *client.Config) {
	rows := [][]any{{"Folder:", c.Dir}}
	for _, m := range c.ResourceManagers {
		rows = append(rows, []any{"ResourceManager:", fmt.Sprintf("%s %s (scheduler %s, web %s)", m.ID, m.Address, m.SchedulerAddress, m.WebAddress)})
	}
	rows = append(rows, []any{"File system:", c.DefaultFS})
	for _, mount := range slices.Sorted(maps.Keys(c.Mounts)) {
		rows = append(rows, []any{"Mount:", mount + " is " + c.Mounts[mount]})
	}
	for _, authority := range slices.Sorted(maps.Keys(c.NameNodes)) {
		rows = append(rows, []any{"NameNodes:", strings.Join(c.NameNodes[authority], ", ") + " for hdfs://" + authority})
	}
	rows = append(rows, []any{"Logs:", cmp.Or(c.LogDir, "not aggregated")}, []any{"Key provider:", c.KeyProvider},
		[]any{"Authentication:", c.Authentication}, []any{"RPC protection:", c.RPCProtection})
	if k := c.Kerberos; c.Authentication == "kerberos" {
		rows = append(rows, []any{"Kerberos files:", strings.Join(k.Files, ", ")}, []any{"Default realm:", k.DefaultRealm},
			[]any{"KDCs:", cmp.Or(strings.Join(k.KDCs, ", "), "from DNS")}, []any{"Ticket cache:", k.Cache})
	}
	p.table("", rows)
	rows = nil
	for _, key := range slices.Sorted(maps.Keys(c.Settings)) {
		rows = append(rows, []any{strings.TrimPrefix(c.Settings[key].Source, c.Dir+"/"), key, c.Settings[key].Value})
	}
	fmt.Fprintln(p.stdout)
	p.table("FILE SETTING VALUE", rows)
	for _, warning := range c.Warnings {
		p.note("warning: %s", warning)
	}
}

func (p *program) doctorCommand() *cobra.Command {
	var options client.DoctorOptions
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine and user can use the cluster",
		Long: `Check the configuration, the login, host names, the clock, each master, the queue, the staging
directory, tokens and log aggregation, and give a remedy for each failure. It writes and removes one
small file in the staging directory. The exit code is that of the first failure; warnings leave it 0.`,
		Example: `  yarnctl doctor
  yarnctl doctor --run --queue research    # also start a tiny application there`,
		Args: exactly(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if p.options.Local {
				return usageError{errors.New("doctor checks a cluster, and --local has none")}
			}
			var checks []client.Check
			for check := range p.client().Doctor(command.Context(), options) {
				if checks = append(checks, check); !p.json {
					p.printCheck(check)
				}
			}
			return cmp.Or(command.Context().Err(), p.result(checks, func() {}), failureOf(checks))
		},
	}
	command.Flags().BoolVar(&options.Run, "run", false, "also start a tiny application and reach its master")
	command.Flags().StringVar(&options.Queue, "queue", "default", "the `queue` to check")
	command.Flags().StringVar(&options.StagingDir, "staging-dir", "", "the `folder` to check, as a spec's staging_dir")
	return command
}

func (p *program) printCheck(check client.Check) {
	line := func(status, name, text string) {
		fmt.Fprintf(p.stdout, "%-8s %-16s %s\n", status, name, strings.Join(strings.Fields(plain(text)), " "))
	}
	status := string(check.Status)
	if check.Status == client.CheckFailed {
		status = strings.ToUpper(status)
	}
	line(status, check.Name, check.Detail)
	if check.Remedy != "" {
		line("", "", "Remedy: "+check.Remedy)
	}
}

// checksError has the exit code of its cause, whose words have been printed already.
type checksError struct {
	count int
	first error
}

func (e checksError) Error() string { return verdict.Count(e.count, "check") + " failed" }

func (e checksError) Is(kind error) bool {
	_, refused := errors.AsType[*client.RefusedError](e.first)
	return errors.Is(e.first, kind) || (refused && errors.Is(kind, client.ErrInvalid))
}

func failureOf(checks []client.Check) error {
	failed := slices.DeleteFunc(slices.Clone(checks), func(c client.Check) bool { return c.Status != client.CheckFailed })
	if len(failed) == 0 {
		return nil
	}
	return checksError{len(failed), failed[0].Err}
}
