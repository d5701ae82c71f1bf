package supervisor

import (
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	hintUnschedulable = "Ask for less, choose another queue, or raise start_timeout. yarnctl plan shows what fits now."
	hintSlowStart     = "If it only needs longer, raise start_timeout in the spec."
)

func (s *Supervisor) enforceTimeouts() {
	unstarted := slices.DeleteFunc(slices.Clone(s.services), func(svc *service) bool {
		return svc.GetStarted() || svc.count(isActive) == 0 || svc.GetStage().GetBeganAt() != 0
	})
	lateStages := slices.DeleteFunc(slices.Clone(s.services), func(svc *service) bool { return !s.due(s.stageTimeoutAt(svc)) })
	if len(unstarted) == 0 {
		s.app.Started = true
	}
	switch {
	case s.due(s.timeoutAt()):
		s.failApplication(&pb.Verdict{
			Cause:   verdict.Timeout,
			Message: "it reached its timeout of " + words.Span(time.Duration(s.config.Spec.Timeout)) + s.describeWaits(),
			Hint:    "If it only needs longer, raise timeout in the spec.",
		}, false)
	case s.due(s.gang.lateAt()):
		s.failApplication(s.gang.lateVerdict(), false)
	case s.due(s.startTimeoutAt()):
		s.failApplication(s.lateStart(unstarted, s.startTimeout()), false)
	case len(lateStages) > 0:
		s.failApplication(s.lateStart(lateStages, s.startTimeout()), false)
	}
}

func (s *Supervisor) timeoutAt() int64 {
	return s.afterSubmission(time.Duration(s.config.Spec.Timeout))
}

func (s *Supervisor) startTimeoutAt() int64 {
	if s.app.GetStarted() {
		return never
	}
	return s.afterSubmission(s.startTimeout())
}

// stageTimeoutAt is when a service that has waited for its stage must have started.
func (s *Supervisor) stageTimeoutAt(svc *service) int64 {
	if svc.GetStage().GetBeganAt() == 0 || s.startTimeout() <= 0 || svc.GetStarted() || !svc.isBusy() || s.rolloutOf(svc) != nil {
		return never
	}
	return svc.GetStage().GetBeganAt() + s.startTimeout().Milliseconds()
}

func (s *Supervisor) afterSubmission(limit time.Duration) int64 {
	if limit <= 0 {
		return never
	}
	return s.app.GetSubmittedAt() + limit.Milliseconds()
}

// lateStart blames the service that the others are waiting for.
func (s *Supervisor) lateStart(unstarted []*service, limit time.Duration) *pb.Verdict {
	first := func(test func(*service) bool) *service {
		return unstarted[max(slices.IndexFunc(unstarted, test), 0)]
	}
	v := &pb.Verdict{Cause: verdict.Timeout, Hint: hintSlowStart}
	svc := first(func(svc *service) bool { return svc.isAsking() })
	if svc.isAsking() {
		v.Cause = verdict.Unschedulable
		v.Hint = hintUnschedulable
	} else {
		svc = first(func(svc *service) bool { return s.blocker(svc) == "" })
	}
	v.Service = svc.GetName()
	v.Message = svc.GetName() + " did not start within the start_timeout of " + words.Span(limit) + s.describeWaits()
	return v
}

func (s *Supervisor) startTimeout() time.Duration { return time.Duration(s.config.Spec.StartTimeout) }

func (s *Supervisor) describeWaits() string {
	state := &pb.State{}
	for _, svc := range s.services {
		state.Services = append(state.Services, svc.Service)
	}
	s.each(func(i *instance) {
		if i.GetAwaits() != awaitsGang {
			state.Instances = append(state.Instances, i.Instance)
		}
	})
	now := time.UnixMilli(s.now)
	if waits := appstate.Waits(state, now); len(waits) > 0 {
		return "\n\n" + appstate.Describe(waits, now)
	}
	return ""
}
