package supervisor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// buildVerdict explains a pending failure.
func (s *Supervisor) buildVerdict(pending *pb.PendingFailure) *pb.Verdict {
	svc := s.service(pending.GetService())
	window := time.Duration(svc.spec.Restart.Window)
	counts := func(i *instance) bool {
		switch pending.GetReason() {
		case pb.FailureReason_FAILURE_REASON_FATAL_CODE, pb.FailureReason_FAILURE_REASON_NETWORK:
			return i.GetId() == pending.GetInstance()
		case pb.FailureReason_FAILURE_REASON_FILES:
			return i.service == svc && i.GetFailure().GetCause() == verdict.Localization
		default:
			recent := window == 0 || i.GetEndedAt() > pending.GetAt()-window.Milliseconds() || i.GetId() == pending.GetInstance()
			return i.service == svc && i.GetFailure().GetCharged() && recent
		}
	}
	failed := s.failures(counts)
	headline := headline(pending.GetReason(), svc, len(failed))
	v := &pb.Verdict{Cause: verdict.Localization, Service: svc.GetName(), Message: headline}
	if len(failed) > 0 {
		// The first cause may be another failure, but not one that allow_failures tolerates.
		suspect := func(i *instance) bool {
			return !counts(i) && (i.GetFailure().GetCause() == verdict.Lost || (i.GetFailure().GetCharged() && !i.service.spec.AllowFailures))
		}
		v = verdict.Decide(headline, failed, s.failures(suspect))
	}
	if v.GetCause() == verdict.Hung && svc.group.includes(svc) {
		// List the other hung members too: only their stack traces may show which one blocks the rest.
		last := s.instances[pending.GetInstance()].GetEndedAt()
		v.Message += verdict.Also(s.failures(func(i *instance) bool {
			return svc.group.includes(i.service) && i.GetFailure().GetCause() == verdict.Hung && !counts(i) && i.GetEndedAt() > last-incidentAtMost.Milliseconds()
		}))
	}
	if problem := cmp.Or(svc.GetFileProblem(), svc.files.problem); problem != nil && v.GetCause() == verdict.Localization {
		v.Hint = cmp.Or(problem.GetHint(), v.GetHint())
		if pending.GetReason() != pb.FailureReason_FAILURE_REASON_FILES {
			v.Message += "\n\n" + problem.GetMessage()
		}
	}
	return v
}

func headline(reason pb.FailureReason, svc *service, listed int) string {
	limit := svc.spec.MaxRestarts
	window := time.Duration(svc.spec.Restart.Window)
	switch {
	case reason == pb.FailureReason_FAILURE_REASON_FILES && svc.files.isOverdue():
		return fmt.Sprintf("%s cannot start: %s", svc.GetName(), svc.GetFileProblem().GetMessage())
	case reason == pb.FailureReason_FAILURE_REASON_FILES:
		return fmt.Sprintf("%s cannot start, and no restart can cure it: %s", svc.GetName(), svc.GetFileProblem().GetMessage())
	case reason == pb.FailureReason_FAILURE_REASON_FATAL_CODE:
		return svc.GetName() + " exited with one of its fatal_exit_codes"
	case reason == pb.FailureReason_FAILURE_REASON_NETWORK:
		return svc.GetName() + " cannot start, because the network that the spec asks for is not there"
	case svc.GetName() == spec.MasterService:
		return "the master's script failed"
	case window > 0:
		return fmt.Sprintf("%s used up its restarts (%s within %s, max_restarts: %d)",
			svc.GetName(), words.Count(max(listed, limit+1), "failure"), words.Span(window), limit)
	default:
		return fmt.Sprintf("%s used up its restarts (%s, max_restarts: %d)", svc.GetName(), words.Count(svc.GetFailures(), "failure"), limit)
	}
}
