package client

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/appstate"
	"github.com/yarnctl/yarnctl/internal/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// explainAfter is longer than any step of an ordinary start takes.
	explainAfter = 3 * time.Second
	repeatEvery  = 30 * time.Second
)

// WaitOptions says what to wait for. The zero value waits for the end.
type WaitOptions struct {
	// ForRunning ends the wait once every service has started a script, and every instance that can start is ready.
	ForRunning bool
}

// Wait returns when the application has ended, with a [*FailedError] if it did not succeed. Meanwhile it tells
// [Options.Notify] of failures and of what is being waited for. If ctx ends first, the application keeps running.
func (a *Application) Wait(ctx context.Context, options WaitOptions) (*Status, error) {
	narrator := newNarrator(a)
	var limits *spec.Spec
	for o, err := range a.watch(ctx) {
		if err != nil {
			return nil, classify(err)
		}
		now := time.Now()
		if o.State.Ended() {
			status := o.status(now)
			if status.Verdict != nil {
				return status, &FailedError{Verdict: *status.Verdict, Status: status}
			}
			return status, nil
		}
		narrator.tell(o, now)
		if options.ForRunning && o.running(now) {
			return o.status(now), nil
		}
		if o.State == StateAccepted && o.Attempt <= 1 && now.Sub(o.StartedAt) > time.Second {
			if limits == nil {
				limits = a.submittedSpec(ctx, o.report)
			}
			if v := overdue(limits, o, now); v != nil {
				if err := a.kill(ctx, o.report, verdict.Conclude(o.application(), pb.FinalStatus_FINAL_STATUS_FAILED, v, now)); err != nil {
					return nil, classify(err)
				}
			}
		}
	}
	return nil, ctx.Err()
}

func (o *observation) running(now time.Time) bool {
	if o.State != StateRunning || o.state == nil {
		// Of someone else's application, YARN's word is all there is.
		return o.State == StateRunning && (o.Type != applicationType || len(o.warnings) > 0)
	}
	app, obstacles := o.state.GetApplication(), appstate.Obstacles(o.state)
	aboutToStart := func(i *pb.Instance) bool {
		held := i.GetNotBefore() > now.UnixMilli() || (i.GetContainer() == nil && obstacles[i.GetService()] != "")
		return appstate.Coming(i) && !held
	}
	return o.api != nil && app.GetStarted() && app.GetDoom() == nil && app.GetOutcome() == nil &&
		!slices.ContainsFunc(o.state.GetInstances(), aboutToStart)
}

// submittedSpec returns the application's spec, or an empty one if it cannot be read.
func (a *Application) submittedSpec(ctx context.Context, r *report) *spec.Spec {
	s := &spec.Spec{}
	if manifest, err := a.manifest(ctx, r); err == nil {
		_ = json.Unmarshal(manifest.GetSpecJson(), s) // an empty spec sets no limits
	}
	return s
}

// overdue enforces the spec's time limits while there is no master to do it.
func overdue(s *spec.Spec, o *observation, now time.Time) *pb.Verdict {
	waited, why := now.Sub(o.StartedAt), "\n\n"+appstate.Describe(o.waits(now), now)
	if limit := time.Duration(s.StartTimeout); limit > 0 && waited > limit {
		return &pb.Verdict{
			Cause: verdict.Unschedulable, Message: "its master did not start within the start_timeout of " + appstate.Span(limit) + why,
			Hint: "Choose another queue, or raise start_timeout. yarnctl queues shows how full they are.",
		}
	}
	if limit := time.Duration(s.Timeout); limit > 0 && waited > limit {
		return &pb.Verdict{
			Cause: verdict.Timeout, Message: "it reached its timeout of " + appstate.Span(limit) + " before its master started" + why,
			Hint: "Choose another queue, or raise timeout in the spec.",
		}
	}
	return nil
}

// narrator tells the user what a wait is for, without repeating itself too often.
type narrator struct {
	app  *Application
	told map[string]time.Time
	// failed holds the failures seen so far. It is nil before the first observation.
	failed        map[string]bool
	attempt       int
	troubledSince time.Time
}

func newNarrator(app *Application) *narrator {
	return &narrator{app: app, told: map[string]time.Time{}}
}

func (n *narrator) tell(o *observation, now time.Time) {
	say := func(topic, message string) {
		if now.Sub(n.told[topic]) > repeatEvery {
			n.told[topic] = now
			n.app.client.notify("%s", message)
		}
	}
	if n.attempt != 0 && o.Attempt > n.attempt {
		n.app.client.notify("YARN is starting attempt %d of the master", o.Attempt)
	}
	n.attempt = o.Attempt
	for _, wait := range o.waits(now) {
		if now.Sub(wait.Since) > explainAfter {
			// Reasons that differ in their figures alone are the same news.
			say(wait.Service+strings.Map(dropDigit, wait.Reason), appstate.Describe([]appstate.Wait{wait}, now))
		}
	}
	// A master that is ending or being replaced fails to answer for a moment, which is no news.
	if len(o.warnings) == 0 {
		n.troubledSince = time.Time{}
	} else if n.troubledSince.IsZero() {
		n.troubledSince = now
	}
	for _, warning := range o.warnings {
		if now.Sub(n.troubledSince) > explainAfter {
			say(strings.Map(dropDigit, warning), "warning: "+warning)
		}
	}
	n.tellFailures(o)
}

func dropDigit(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}

func (n *narrator) tellFailures(o *observation) {
	if o.state == nil && n.failed != nil {
		return
	}
	told := n.failed
	n.failed = map[string]bool{}
	for _, i := range o.state.GetInstances() {
		if i.GetState() != appstate.Failed {
			continue
		}
		n.failed[i.GetId()] = true
		// Failures from before the wait began are history, not news.
		if told != nil && !told[i.GetId()] {
			message := i.GetId() + " failed on " + i.GetContainer().GetNode() + ": " + i.GetFailure().GetSummary()
			if !i.GetFailure().GetCharged() {
				message += " (not charged)"
			}
			n.app.client.notify("%s", message)
		}
	}
}
