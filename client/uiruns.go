package client

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/page"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
)

// listedEndedRuns is how many ended applications the page of recent runs shows.
const listedEndedRuns = 100

// ServeUI is like [Application.ServeUI], for a page that lists the user's recent runs and leads to the page of each.
// Whoever has its URL can read the logs of all that the user can.
func (c *Client) ServeUI(ctx context.Context, port int, ready func(url string)) error {
	if _, _, err := c.recentRuns(ctx); err != nil {
		return err
	}
	handler := page.NewRuns(page.RunsSource{List: c.recentRuns, Open: c.openRun})
	defer handler.Close()
	return serveOnLoopback(ctx, port, handler, ready)
}

func (c *Client) recentRuns(ctx context.Context) (runs []page.Run, older int, err error) {
	p, err := c.platform(c.options.Local)
	if err != nil {
		return nil, 0, kinds.Classify(err)
	}
	user, err := p.user(ctx)
	if err != nil {
		return nil, 0, kinds.Classify(err)
	}
	reports, err := c.List(ctx, ListOptions{User: user})
	ended := 0
	for _, r := range reports {
		run := page.Run{
			ID: r.ID, Name: r.Name, Queue: r.Queue, Status: string(r.State),
			From: r.StartedAt.UnixMilli(), To: cmp.Or(r.EndedAt, time.Now()).UnixMilli(),
		}
		if r.State.Ended() {
			ended++
			run.Status = string(r.FinalStatus)
			run.Verdict, _, _ = strings.Cut(r.Diagnostics, "\n")
		}
		if !r.State.Ended() || ended <= listedEndedRuns {
			runs = append(runs, run)
		}
	}
	return runs, len(reports) - len(runs), err
}

func (c *Client) openRun(ctx context.Context, id string) (page.Source, error) {
	if !isID(id, localPrefix) && !isID(id, yarnPrefix) {
		return page.Source{}, errkind.Errorf(fs.ErrNotExist, "%q is not an application's id", id)
	}
	app, err := c.Application(ctx, id)
	if err != nil {
		return page.Source{}, forPage(err)
	}
	return (&ui{app: app}).source(), nil
}

// forPage tells the page which errors mean that there is no such thing.
func forPage(err error) error {
	if errors.Is(err, ErrNotFound) {
		return errkind.Mark(fs.ErrNotExist, err)
	}
	return err
}
