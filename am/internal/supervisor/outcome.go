package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// The failure that started it all is often reported after those that it caused. So the supervisor waits for more
// reports before it lays blame: briefly if anything else runs, and longer while some container's fate is unknown.
const (
	reportsBriefly = 150 * time.Millisecond
	reportsAtMost  = 5 * time.Second
)

// pendingFailure is not nil from when the application is certain to fail until it has its verdict.
func (s *Supervisor) pendingFailure() *pb.PendingFailure { return s.app.GetPendingFailure() }

// setPendingFailure makes the application fail once the reports are in, or else the service alone. The culprit may be nil.
func (s *Supervisor) setPendingFailure(svc *service, culprit *instance, reason pb.FailureReason) {
	pending := &pb.PendingFailure{Service: svc.GetName(), Reason: reason, At: s.now}
	if culprit != nil {
		pending.Instance = culprit.GetId()
	}
	if s.failsAlone(svc) {
		svc.pendingFailure = cmp.Or(svc.pendingFailure, pending)
	} else {
		s.app.PendingFailure = pending
	}
}

// isEnding reports whether the application has a pending failure or an outcome.
func (s *Supervisor) isEnding() bool { return s.pendingFailure() != nil || s.app.GetOutcome() != nil }

// decideOutcome sets the outcome if the application has failed, finished or timed out.
func (s *Supervisor) decideOutcome() {
	switch {
	case s.app.GetOutcome() != nil:
	case s.pendingFailure() != nil:
		if s.due(s.verdictAt()) {
			s.failApplication(s.buildVerdict(s.pendingFailure()), true)
		}
	case s.failedService() != nil:
		s.failApplication(s.failedService().GetFailure(), true)
	case s.succeedWithFinished():
		s.endWithService()
	case s.allFinished():
		s.endWithAll()
	case !s.failIfRejected():
		s.enforceTimeouts()
	}
}

// succeedWithFinished holds when the service that succeed_with names has run to its end.
func (s *Supervisor) succeedWithFinished() bool {
	svc := s.service(s.config.Spec.SucceedWith)
	return svc != nil && svc.hasEnded()
}

// endWithService gives the application the outcome of the service that succeed_with names.
func (s *Supervisor) endWithService() {
	svc := s.service(s.config.Spec.SucceedWith)
	if svc.GetSucceeded() {
		s.succeed(svc.GetName() + " succeeded" + s.afterFailures())
		return
	}
	if s.endIfKilled(svc) || s.failIfSkipped([]*service{svc}) {
		return
	}
	headline := svc.GetName() + ", which succeed_with names, has no instance left, and none succeeded"
	v := &pb.Verdict{Cause: verdict.Killed, Service: svc.GetName(), Message: headline}
	if failed := s.failures(func(i *instance) bool { return i.service == svc && i.GetFailure().GetCharged() }); len(failed) > 0 {
		v = verdict.Decide(headline, failed, nil)
	}
	s.failApplication(cmp.Or(svc.GetFailure(), v), false)
}

// succeed ends the application while work may be left, unless some has failed for good already.
func (s *Supervisor) succeed(diagnostics string) {
	for _, svc := range s.services {
		s.failIfPending(svc)
		if svc.GetFailure() != nil && !svc.isFailureAllowed() {
			s.failApplication(svc.GetFailure(), false)
		} else if svc.tasks != nil && svc.tasks.inState[taskFailed] > 0 && !svc.spec.AllowFailures {
			s.failApplication(s.tasksVerdict(svc, "The application ended before the rest had run."), false)
		}
	}
	s.setOutcome(&pb.Outcome{Status: pb.FinalStatus_FINAL_STATUS_SUCCEEDED, Diagnostics: diagnostics, At: s.now})
}

// endWithAll ends an application that has nothing left to run.
func (s *Supervisor) endWithAll() {
	if slices.ContainsFunc(s.services, s.endIfKilled) || s.failIfSkipped(s.services) {
		return
	}
	diagnostics := "All services finished" + s.afterFailures()
	var killed []string
	for _, svc := range s.services {
		killed = append(killed, svc.killed()...)
	}
	if len(killed) > 0 {
		diagnostics += " " + describeKilled(killed) + "."
	}
	s.setOutcome(&pb.Outcome{Status: pb.FinalStatus_FINAL_STATUS_SUCCEEDED, Diagnostics: diagnostics, At: s.now})
}

// endIfKilled ends the application as killed if a kill has left the service with none of its work done.
func (s *Supervisor) endIfKilled(svc *service) bool {
	killed := svc.killed()
	if len(killed) == 0 || svc.GetSucceeded() {
		return false
	}
	message := describeKilled(killed) + ", and no instance of " + svc.GetName() + " succeeded"
	v := &pb.Verdict{Cause: verdict.Killed, Service: svc.GetName(), Message: message}
	s.setOutcome(verdict.Conclude(s.app, pb.FinalStatus_FINAL_STATUS_KILLED, v, time.UnixMilli(s.now)))
	return true
}

// killed returns the instances that were killed on request, and whose ranks have not been opened again.
func (svc *service) killed() []string {
	var ids []string
	for _, slot := range svc.slots {
		if slot.GetPhase() == slotKilled {
			ids = append(ids, slot.GetKilled())
		}
	}
	return ids
}

func describeKilled(ids []string) string {
	if len(ids) == 1 {
		return ids[0] + " was killed on request"
	}
	return ids[0] + " and " + words.Count(len(ids)-1, "other") + " were killed on request"
}

// allFinished holds when some service has run to its end and no other has anything left. A service that
// was scaled to 0 has not finished; one that began with no instances holds nothing up, as in Skein.
func (s *Supervisor) allFinished() bool {
	finished := false
	for _, svc := range s.services {
		if svc.GetSuspended() || svc.isBusy() || svc.isWaiting() || (s.runsTasks(svc) && !svc.tasks.isFinished()) {
			return false
		}
		finished = finished || svc.GetRankFinished()
	}
	return finished
}

func (s *Supervisor) afterFailures() string {
	var failures int64
	for _, svc := range s.services {
		failures += svc.GetFailures()
		if svc.tasks != nil {
			failures += int64(svc.tasks.inState[taskFailed])
		}
	}
	if failures > 0 {
		return ", after " + words.Count(failures, "failure") + "."
	}
	return "."
}

// verdictAt is when the wait for reports that may explain the pending failure is over.
func (s *Supervisor) verdictAt() int64 {
	pending := s.pendingFailure()
	if check := s.service(pending.GetService()).files; check.isSuspect() && check.bad == 0 && check.outage == "" {
		return pending.GetAt() + reportsAtMost.Milliseconds()
	}
	return s.allReportedAt(pending.GetAt(), reportsAtMost, func(i *instance) bool { return isRunning(i.Instance) })
}

// allReportedAt is when the instances that satisfy the test will have had their time to report a failure.
func (s *Supervisor) allReportedAt(since int64, atMost time.Duration, test func(*instance) bool) int64 {
	var wait time.Duration
	s.each(func(i *instance) {
		switch c := i.held; {
		case c == nil || i.phase() == deferred || !test(i):
		case c.isInDoubt() || c.isReaching():
			wait = atMost
		default:
			wait = max(wait, reportsBriefly)
		}
	})
	return since + wait.Milliseconds()
}

// failIfRejected fails the application if an instance waits for a container that YARN will never grant.
func (s *Supervisor) failIfRejected() bool {
	for _, svc := range s.services {
		for _, shape := range svc.shapes {
			waits := func(i *instance) bool { return i.held == nil && i.phase() == starting && i.template().shape == shape }
			if shape.rejection != "" && slices.ContainsFunc(svc.active, waits) {
				s.failApplication(&pb.Verdict{
					Cause: verdict.Unschedulable, Service: svc.GetName(),
					Message: fmt.Sprintf("YARN refuses the containers that %s asks for: %s", svc.GetName(), shape.rejection),
					Hint:    "Check the service's resources and node_label with yarnctl plan.",
				}, false)
				return true
			}
		}
	}
	return false
}

// failApplication sets a failed outcome. It is retried only if that may help and the spec asks for several attempts.
func (s *Supervisor) failApplication(v *pb.Verdict, retryHelps bool) {
	outcome := verdict.Conclude(s.app, pb.FinalStatus_FINAL_STATUS_FAILED, v, time.UnixMilli(s.now))
	outcome.Retry = retryHelps && s.mayRetry()
	s.setOutcome(outcome)
}

func (s *Supervisor) mayRetry() bool {
	return s.config.Attempt < min(s.config.Spec.MaxAttempts, s.config.MaxAttempts)
}

// setOutcome records the outcome, unless there is one, and stops every instance.
func (s *Supervisor) setOutcome(outcome *pb.Outcome) {
	if s.app.GetOutcome() != nil {
		return
	}
	s.app.Outcome = outcome
	s.app.PendingFailure = nil
	for _, svc := range s.services {
		appstate.SkipIfWaiting(svc.Service)
	}
	if u := s.update(); u != nil {
		s.rollBack(u.GetVerdict())
		for _, r := range u.GetServices() {
			s.service(r.GetService()).Removed = r.GetAdded()
		}
		s.endUpdate(u, appstate.UpdateAbandoned)
	}
	s.each(func(i *instance) { s.stop(i, "the application ended") })
}

func (s *Supervisor) finishOnceEmpty() {
	if s.app.GetOutcome() != nil && !slices.ContainsFunc(s.services, (*service).isBusy) {
		s.finished = true
		s.noteWhatIsMissing()
		s.emit(Finish{proto.CloneOf(s.app.GetOutcome())})
	}
}
