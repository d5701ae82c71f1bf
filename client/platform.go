package client

import (
	"context"

	"github.com/yarnctl/yarnctl/client/internal/logread"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/spec"
)

// platform is where applications run: YARN, or this machine.
type platform interface {
	user(ctx context.Context) (string, error)
	submit(ctx context.Context, s submission) (*Application, error)
	// homeOf returns the platform and the staging root that an application of the spec would have.
	homeOf(ctx context.Context, s *spec.Spec) (platform, appdir.Dir, error)
	// prepareUpdate checks an update of the application in dir, and changes nothing.
	prepareUpdate(ctx context.Context, dir appdir.Dir, s submission) (*preparedUpdate, error)
	report(ctx context.Context, id string) (*report, error)
	list(ctx context.Context, options ListOptions) ([]*report, error)
	// listForgotten lists the user's applications that only the history knows, given those that list has found.
	listForgotten(ctx context.Context, options ListOptions, known []*report) ([]*report, error)
	// owner returns the platform impersonating the application's owner if that is allowed, and else itself.
	owner(ctx context.Context, r *report) platform
	dir(r *report) (appdir.Dir, error)
	kill(ctx context.Context, r *report, reason string) error
	logs(id string) logread.Platform
}

// report is a Report with what only this package needs.
type report struct {
	Report
	// root is the URI of the staging root.
	root string
	// logsSettled is set once no more logs will be aggregated.
	logsSettled bool
}

func (c *Client) platform(local bool) (platform, error) {
	if local {
		return c.local()
	}
	return c.yarn()
}
