package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/doctor"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/spec"
)

// trialPoll is short, since a person is watching and there is only one application to ask about.
const trialPoll = 200 * time.Millisecond

// runTrial is the doctor's last check. It is here because it drives an [Application] as a user would.
func (c *Client) runTrial(ctx context.Context, s *spec.Spec) doctor.Result {
	began := time.Now()
	y, err := c.yarn()
	var app *Application
	if err == nil {
		app, err = y.submit(ctx, submission{spec: s})
	}
	if err != nil {
		return doctor.Failed(err, doctor.SubmitRemedy)
	}
	node, err := finishTrial(ctx, app)
	if err == nil {
		return doctor.Passed("%s ran a script on %s, and its master answered; it took %s", app.ID(), node, words.Span(time.Since(began)))
	}
	killCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), doctor.CheckTimeout)
	defer cancel()
	_ = app.Kill(killCtx) // else its timeout ends it

	remedy := "read the master's log with: yarnctl logs --master " + app.ID()
	result := doctor.Failed(err, remedy)
	if failed, ok := errors.AsType[*FailedError](err); ok {
		result.Detail = failed.Status.ID + " " + string(failed.Status.FinalStatus) + ": " + failed.Verdict.Message
		result.Remedy = cmp.Or(failed.Verdict.Hint, remedy)
	}
	return result
}

// finishTrial waits for the script's line, stops the application, and returns the node that ran the script.
func finishTrial(ctx context.Context, app *Application) (node string, err error) {
	node, err = awaitTrial(ctx, app)
	if err != nil {
		return "", err
	}
	for line, err := range app.Logs(ctx, LogOptions{Follow: true}) {
		if err != nil {
			return "", err
		}
		if line.Text == doctor.TrialLine {
			if err := app.Stop(ctx, Succeeded, ""); err != nil {
				return node, err
			}
			_, err = app.Wait(ctx, WaitOptions{})
			return node, err
		}
	}
	return "", fmt.Errorf("the script of %s printed nothing", app.ID())
}

// awaitTrial waits for the script to start, and returns its node. Unlike Wait, it fails if the master cannot be reached.
func awaitTrial(ctx context.Context, app *Application) (node string, err error) {
	var waiting string
	answered := time.Now()
	for ctx.Err() == nil {
		o, err := app.observe(ctx)
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return "", err
		}
		status := o.status(time.Now())
		switch {
		case status.Verdict != nil:
			return "", &FailedError{Verdict: *status.Verdict, Status: status}
		case o.State.Ended():
			return "", fmt.Errorf("%s ended before its script ran", app.ID())
		case o.masterErr == nil:
			answered = time.Now()
		case time.Since(answered) > answerTimeout:
			return "", o.masterErr
		}
		for _, instance := range toInstances(o.state, o.state.GetInstances()) {
			if instance.State == InstanceRunning && o.api != nil {
				return instance.Node, nil
			}
		}
		waiting = status.WaitingReason
		_ = pause.Sleep(ctx, trialPoll) // the loop sees the context's end
	}
	return "", errors.New(app.ID() + " did not start in time (" + waiting + "); try another queue, or when the cluster is less busy")
}
