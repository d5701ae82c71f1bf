package bridge

import (
	"context"
	"errors"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

// describe gives an error the kind that picks its exception, and the facts that the exception carries.
func describe(ctx context.Context, app *client.Application, err error) map[string]any {
	described := map[string]any{"message": err.Error()}
	if bad, ok := errors.AsType[*spec.Error](err); ok {
		described["kind"] = "spec"
		described["problems"] = bad.Problems
	} else if refused, ok := errors.AsType[*client.RefusedError](err); ok {
		described["kind"] = "refused"
		described["problems"] = refused.Problems
	} else if failed, ok := errors.AsType[*client.FailedError](err); ok {
		described["kind"] = "ended"
		described["status"] = failed.Status
	} else if rolledBack, ok := errors.AsType[*client.RolledBackError](err); ok {
		described["kind"] = "rolled_back"
		described["verdict"] = rolledBack.Verdict
	}
	switch {
	case described["kind"] != nil:
	case errors.Is(err, errTimedOut):
		described["kind"] = "timeout"
	case errors.Is(err, client.ErrEnded) && app != nil:
		described["kind"] = "ended"
		if status, err := app.Status(ctx); err == nil {
			described["status"] = status
		}
	case errors.Is(err, client.ErrDenied):
		described["kind"] = "denied"
	case errors.Is(err, client.ErrUnreachable):
		described["kind"] = "unreachable"
	case errors.Is(err, client.ErrNotFound):
		described["kind"] = "not_found"
	case errors.Is(err, client.ErrInvalid):
		described["kind"] = "invalid"
	}
	return described
}
