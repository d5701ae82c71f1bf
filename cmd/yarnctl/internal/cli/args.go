package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/spec"
)

// exactly checks the arguments against their names, so that the error can name the missing one. A name in
// brackets is optional, and one that ends in "...]" may be repeated.
func exactly(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		if len(args) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...]")) {
			return fmt.Errorf("%q is one argument too many", args[len(names)])
		}
		return nil
	}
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

// durationFlag takes durations as a spec does: 90, 90s, 1h30m, 2d.
type durationFlag struct{ spec.Duration }

func (d *durationFlag) Set(text string) error {
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	if d.Duration < 0 {
		return errors.New("it cannot be negative")
	}
	return nil
}

func (*durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if d.Duration == 0 {
		return ""
	}
	return d.Duration.String()
}

// withTimeout treats the duration as a timeout, of which 0 is none.
func (d *durationFlag) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if d.Duration == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(d.Duration))
}

// explain replaces err with one that names the timeout, if the context from withTimeout has run out.
func (d *durationFlag) explain(bounded context.Context, err error, consequence string) error {
	if err != nil && errors.Is(bounded.Err(), context.DeadlineExceeded) {
		return timeoutError{fmt.Errorf("timed out after %s; %s", d, consequence)}
	}
	return err
}

// optional returns the one argument that may follow the others, or "".
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
