package supervisor

import (
	"maps"
	"slices"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// A service can fail while the application goes on, since later stages and other services' tasks may still have to run.

// hasFailed also holds for a service that was skipped. The service may be nil.
func (svc *service) hasFailed() bool {
	return svc != nil && (svc.GetFailure() != nil || svc.isSkipped())
}

// isFailureAllowed reports whether allow_failures covers the service's failure. It never covers tasks that were not tried.
func (svc *service) isFailureAllowed() bool {
	return svc.spec.AllowFailures && (svc.tasks == nil || (svc.tasks.isFinished() && !svc.tasks.hasTooManyFailed()))
}

// failsAlone reports whether the application must outlast a service's failure: for a stage that runs however it ended,
// or because its tasks may fail.
func (s *Supervisor) failsAlone(svc *service) bool {
	return (svc.tasks != nil && svc.spec.AllowFailures) || slices.ContainsFunc(s.laterStages(svc), func(later *service) bool {
		return later.isWaiting() && slices.Contains(slices.Collect(maps.Values(later.spec.After)), spec.AfterEnded)
	})
}

func (s *Supervisor) failIfPending(svc *service) {
	if svc.pendingFailure != nil && svc.GetFailure() == nil && s.app.GetOutcome() == nil {
		s.failService(svc, s.buildVerdict(svc.pendingFailure))
	}
	svc.pendingFailure = nil
}

// failService stops a service for good, with the rest of its gang.
func (s *Supervisor) failService(svc *service, v *pb.Verdict) {
	for _, member := range svc.group.together(svc) {
		member.Failure = v
		member.RankFinished = true
		member.Suspended = false
		for _, slot := range member.slots {
			if slot.isOpen() {
				s.close(slot, slotVacant, svc.GetName()+" has failed")
			}
		}
	}
}

// failedService returns a service whose failure is now the application's, or nil. That waits for the stages after it
// and, if it has tried all its tasks, for the other services' tasks.
func (s *Supervisor) failedService() *service {
	goesOn := func(other *service) bool { return !other.hasEnded() }
	hasTasksLeft := func(other *service) bool { return other.tasks != nil && goesOn(other) }
	for _, svc := range s.services {
		if svc.GetFailure() == nil || svc.isFailureAllowed() {
			continue
		}
		triedAll := svc.tasks != nil && svc.tasks.isFinished()
		waits := slices.ContainsFunc(s.laterStages(svc), goesOn) || (triedAll && slices.ContainsFunc(s.services, hasTasksLeft))
		if !waits || s.succeedWithFinished() {
			return svc
		}
	}
	return nil
}
