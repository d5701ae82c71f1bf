package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/cmd/yarnctl/internal/frontend"
)

// cleanupTimeout bounds each step of ending or releasing an application, once the call has been cancelled.
const cleanupTimeout = 20 * time.Second

// keepAlive renews the application's lease until the call is cancelled, and then stops the application unless
// the caller released it. If this process is killed together with the caller, the lease runs out instead.
func (c *call) keepAlive(ctx context.Context, app *client.Application) error {
	term := c.Options.Lease
	if term > 0 && errors.Is(frontend.KeepLease(ctx, app, term), client.ErrEnded) {
		return nil
	}
	<-ctx.Done()

	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if errors.Is(context.Cause(ctx), errReleased) {
		if term == 0 {
			return nil
		}
		// An application that has ended meanwhile has no lease to lift.
		if err := app.RenewLease(cleanup, 0); !errors.Is(err, client.ErrEnded) {
			return err
		}
		return nil
	}
	if app.Stop(cleanup, client.Killed, "Stopped because the Python program that started it has ended or was interrupted.") == nil {
		return nil
	}
	cleanup, cancel = context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return app.Kill(cleanup)
}
