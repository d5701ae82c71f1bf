package client

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// WaitOptions says what to wait for. The zero value waits for the end.
type WaitOptions struct {
	// ForRunning ends the wait once every service has started a script, and every instance that can start is ready.
	// An application that has finished its work passes too. One that was stopped fails with [ErrEnded], unless it was
	// running at some time during the wait.
	ForRunning bool
	// OnStatus is told the status at each change, and every few seconds. It may be nil.
	OnStatus func(*Status) `json:"-"`
}

// Wait returns when the application has ended, with a [*FailedError] if it did not succeed. Meanwhile it tells
// [Options.Notify] of failures and of what is being waited for. If ctx ends first, the application keeps running.
func (a *Application) Wait(ctx context.Context, options WaitOptions) (*Status, error) {
	narrator := newNarrator(a)
	var limits *spec.Spec
	var seenBeforeEnd bool
	for o, err := range a.watch(ctx) {
		if err != nil {
			return nil, kinds.Classify(err)
		}
		now := time.Now()
		if options.OnStatus != nil {
			options.OnStatus(o.status(now))
		}
		if o.State.Ended() {
			return a.waitResult(o, options, seenBeforeEnd)
		}
		seenBeforeEnd = seenBeforeEnd || o.state.GetApplication().GetOutcome() == nil
		narrator.update(o, now)
		if options.ForRunning && o.running(now) {
			return o.status(now), nil
		}
		if o.State == StateAccepted && o.Attempt <= 1 && now.Sub(o.StartedAt) > time.Second {
			if limits == nil {
				limits = a.submittedSpec(ctx, o.report)
			}
			if v := overdue(limits, o, now); v != nil {
				if err := a.kill(ctx, o.report, verdict.Conclude(o.application(), pb.FinalStatus_FINAL_STATUS_FAILED, v, now)); err != nil {
					return nil, kinds.Classify(err)
				}
			}
		}
	}
	return nil, ctx.Err()
}

// waitResult is what [Application.Wait] returns once the application has ended.
func (a *Application) waitResult(o *observation, options WaitOptions, seenBeforeEnd bool) (*Status, error) {
	if o.stateErr != nil {
		a.notifyWarnings(o)
	}
	status := o.status(time.Now())
	if status.Verdict != nil {
		return status, &FailedError{Verdict: *status.Verdict, Status: status}
	}
	if options.ForRunning {
		return status, o.endedInsteadOfRunning(seenBeforeEnd)
	}
	return status, nil
}

// running reports whether the condition of [WaitOptions.ForRunning] holds.
func (o *observation) running(now time.Time) bool {
	if o.State != StateRunning || o.state == nil {
		// If the state will never be readable, as with another user's application, YARN's RUNNING has to do.
		return o.State == StateRunning && (o.Type != applicationType || (len(o.warnings) > 0 && !hdfs.IsOutage(o.stateErr)))
	}
	app := o.state.GetApplication()
	obstacles := appstate.Obstacles(o.state)
	aboutToStart := func(i *pb.Instance) bool {
		held := i.GetNotBefore() > now.UnixMilli() || (i.GetContainer() == nil && obstacles[i.GetService()] != "")
		return appstate.Starting(i) && !held
	}
	return o.api != nil && app.GetStarted() && app.GetPendingFailure() == nil && app.GetOutcome() == nil &&
		!slices.ContainsFunc(o.state.GetInstances(), aboutToStart)
}

// endedInsteadOfRunning returns an error unless an application that succeeded will do for [WaitOptions.ForRunning].
func (o *observation) endedInsteadOfRunning(seenBeforeEnd bool) error {
	app := o.state.GetApplication()
	outcome := app.GetOutcome()
	if outcome == nil {
		return o.missingState() // if its history is not ours to read, YARN's word has to do
	}
	instances := o.state.GetInstances()
	hasRun := func(i *pb.Instance) bool { return i.GetStartedAt() != 0 || i.GetState() == appstate.Succeeded }
	stoppedUnready := func(i *pb.Instance) bool {
		return i.GetState() == appstate.Killed && i.GetReadyAt() == 0 && i.GetEndedAt() >= outcome.GetAt()
	}
	finished := finishedItsWork(o.state)
	var how string
	switch {
	case finished && slices.ContainsFunc(instances, hasRun):
		return nil
	case finished:
		how = "ended without running"
	case !app.GetStarted() || slices.ContainsFunc(instances, stoppedUnready):
		how = "was stopped before it was running"
	case !seenBeforeEnd:
		how = "has been stopped, and so is not running"
	default:
		return nil
	}
	return errkind.Errorf(ErrEnded, "%s %s (%s); yarnctl ps shows how far it came", o.ID, how, strings.TrimSuffix(outcome.GetDiagnostics(), "."))
}

// finishedItsWork tells an application that succeeded by itself from one that was stopped. Only the master's words
// record the difference.
func finishedItsWork(state *pb.State) bool {
	says := func(start string) bool {
		return strings.HasPrefix(state.GetApplication().GetOutcome().GetDiagnostics(), start)
	}
	return says("All services finished") || says("The master's script succeeded") ||
		slices.ContainsFunc(state.GetServices(), func(s *pb.Service) bool { return says(s.GetName() + " succeeded") })
}

// submittedSpec returns the application's spec, or an empty one if it cannot be read. While HDFS is down it returns nil.
func (a *Application) submittedSpec(ctx context.Context, r *report) *spec.Spec {
	s := &spec.Spec{}
	if manifest, err := a.manifest(ctx, r); hdfs.IsOutage(err) {
		return nil
	} else if err == nil {
		_ = json.Unmarshal(manifest.GetSpecJson(), s) // an empty spec sets no limits
	}
	return s
}

// overdue returns a verdict if one of the spec's time limits has passed, since there is no master yet to enforce it.
func overdue(s *spec.Spec, o *observation, now time.Time) *pb.Verdict {
	if s == nil {
		return nil
	}
	waited := now.Sub(o.StartedAt)
	why := "\n\n" + appstate.Describe(o.waits(now), now)
	if limit := time.Duration(s.StartTimeout); limit > 0 && waited > limit {
		return &pb.Verdict{
			Cause: verdict.Unschedulable, Message: "its master did not start within the start_timeout of " + words.Span(limit) + why,
			Hint: "Choose another queue, or raise start_timeout. yarnctl queues shows how full they are.",
		}
	}
	if limit := time.Duration(s.Timeout); limit > 0 && waited > limit {
		return &pb.Verdict{
			Cause: verdict.Timeout, Message: "it reached its timeout of " + words.Span(limit) + " before its master started" + why,
			Hint: "Choose another queue, or raise timeout in the spec.",
		}
	}
	return nil
}
