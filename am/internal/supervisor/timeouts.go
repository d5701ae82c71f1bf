package supervisor

import (
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/appstate"
	"github.com/yarnctl/yarnctl/internal/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func (s *Supervisor) enforceTimeouts() {
	unstarted := func(svc *service) bool { return !svc.GetStarted() && svc.count(isActive) > 0 }
	if !slices.ContainsFunc(s.services, unstarted) {
		s.app.Started = true
	}
	expired := func(limit time.Duration) bool {
		return limit > 0 && s.due(s.app.GetSubmittedAt()+limit.Milliseconds())
	}
	if limit := time.Duration(s.config.Spec.Timeout); expired(limit) {
		s.fail(&pb.Verdict{
			Cause:   verdict.Timeout,
			Message: "it reached its timeout of " + appstate.Span(limit) + s.describeWaits(),
			Hint:    "If it only needs longer, raise timeout in the spec.",
		}, false)
	} else if limit := time.Duration(s.config.Spec.StartTimeout); !s.app.GetStarted() && expired(limit) {
		s.fail(s.lateStart(slices.DeleteFunc(slices.Clone(s.services), func(svc *service) bool { return !unstarted(svc) }), limit), false)
	}
}

// lateStart blames the service that the others are waiting for.
func (s *Supervisor) lateStart(unstarted []*service, limit time.Duration) *pb.Verdict {
	first := func(test func(*service) bool) *service {
		return unstarted[max(slices.IndexFunc(unstarted, test), 0)]
	}
	v := &pb.Verdict{Cause: verdict.Timeout, Hint: "If it only needs longer, raise start_timeout in the spec."}
	svc := first(func(svc *service) bool { return svc.asked.Count > 0 })
	if svc.asked.Count > 0 {
		v.Cause = verdict.Unschedulable
		v.Hint = "Ask for less, choose another queue, or raise start_timeout. yarnctl plan shows what fits now."
	} else {
		svc = first(func(svc *service) bool { return s.blocker(svc) == "" })
	}
	v.Service = svc.GetName()
	v.Message = svc.GetName() + " did not start within the start_timeout of " + appstate.Span(limit) + s.describeWaits()
	return v
}

func (s *Supervisor) describeWaits() string {
	state := &pb.State{}
	for _, svc := range s.services {
		state.Services = append(state.Services, svc.Service)
	}
	s.each(func(i *instance) { state.Instances = append(state.Instances, i.Instance) })
	now := time.UnixMilli(s.now)
	if waits := appstate.Waits(state, now); len(waits) > 0 {
		return "\n\n" + appstate.Describe(waits, now)
	}
	return ""
}
