package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

// The exit codes. Scripts rely on them. ExitUsage is also that of a master or an agent started by hand.
const (
	exitFailed      = 1
	ExitUsage       = 2
	exitUnreachable = 3
	exitTimedOut    = 4
	exitKilled      = 5
	exitInterrupted = 130
)

// usageError is a mistake in what the user typed.
type usageError struct{ error }

// exitCode ends the program silently, with the code of a command that it ran.
type exitCode int //nolint:errname // it is a code, not a failure

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// timeoutError means that a --timeout ran out.
type timeoutError struct{ error }

// fail prints an error and returns its exit code. This is the one place where errors get codes.
func (p *program) fail(err error) int {
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	failed, didFail := errors.AsType[*client.FailedError](err)
	_, badUsage := errors.AsType[usageError](err)
	_, badSpec := errors.AsType[*spec.Error](err)
	_, refused := errors.AsType[*client.RefusedError](err)
	_, rolledBack := errors.AsType[*client.RolledBackError](err)
	_, timedOut := errors.AsType[timeoutError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case didFail, badSpec, rolledBack:
		fmt.Fprintln(p.stderr, plain(err.Error()))
	case refused:
		fmt.Fprintf(p.stderr, "yarnctl: this spec cannot run here:\n%s\n", plain(err.Error()))
	default:
		p.note("%v", err)
	}
	switch {
	case timedOut:
		return exitTimedOut
	case didFail && failed.Verdict.Cause == client.CauseKilled:
		return exitKilled
	case errors.Is(err, client.ErrUnreachable), errors.Is(err, client.ErrDenied):
		return exitUnreachable
	case badUsage, badSpec, refused, errors.Is(err, client.ErrNotFound), errors.Is(err, client.ErrInvalid), errors.Is(err, client.ErrEnded):
		return ExitUsage
	}
	return exitFailed
}
