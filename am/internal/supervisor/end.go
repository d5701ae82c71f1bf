package supervisor

import (
	"cmp"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// concludeEnds deals with every instance that the facts show to have ended, in the order in which they did.
func (s *Supervisor) concludeEnds() {
	var found []*instance
	s.eachUnsteady(func(i *instance) {
		switch {
		case i.held == nil:
		case i.phase() == deferred:
			if i.held.gone != nil {
				s.release(i)
			}
		case s.evidenceOf(i) != noEvidence:
			found = append(found, i)
		}
	})
	slices.SortStableFunc(found, func(a, b *instance) int { return cmp.Compare(s.lastSeen(a), s.lastSeen(b)) })
	for _, i := range found {
		// One end may have brought on the next, or have explained it away.
		if i.held == nil {
			continue
		}
		if how := s.evidenceOf(i); how != noEvidence {
			s.conclude(i, s.accountOf(i, how))
		}
	}
}

// conclude writes down how an instance ended, and has that judged now or with its gang's incident.
func (s *Supervisor) conclude(i *instance, a account) {
	if i.phase() == starting && i.GetInPlace() && is[idle](i.held.run) && !a.failure.GetLostPeer() {
		s.unplace(i)
		return
	}
	if s.isMovedTooLate(i) {
		i.Stop = nil
		a = s.accountOf(i, agentsWord)
	}
	i.ExitCode = a.exitCode
	if i.held != nil && !a.usable {
		i.held.unusable = true
	}
	if a.finished && i.phase() == running && s.isOnTrial(i) && s.endsTooSoon(i) {
		a.finished = false
		a.failure = &pb.Failure{Cause: verdict.NotReady, Summary: "it exited with 0 before it was ready and had settled"}
	}
	switch {
	case a.finished && !i.GetStop().GetReplace():
		i.Stop = nil
		s.concludeSuccess(i, a.unsaved)
	case i.phase() == stopping:
		s.setEnded(i, appstate.Killed, i.GetStop().GetReason())
		s.accountForStop(i, a)
		if !i.GetStop().GetReplace() {
			s.stopNext(i)
		}
		s.settle(i, s.endOf(i))
	default:
		i.Failure = s.countNodeLoss(i, s.suspectNode(i, s.excuseDownload(i, a.failure)))
		i.service.group.fail(i)
	}
}

// unplace is for an instance that was only waiting out its restart delay in a container that has gone. Nothing has
// failed: it needs a container like any other.
func (s *Supervisor) unplace(i *instance) {
	s.release(i)
	i.Container = nil
	i.InPlace = false
	i.Place = nil
	i.Awaits = ""
	s.markChanged(i)
}

// concludeSuccess ends an instance whose script exited with 0. If its outputs could not be saved the instance fails,
// but the script is not run again.
func (s *Supervisor) concludeSuccess(i *instance, unsaved string) {
	e := s.endOf(i)
	if unsaved == "" {
		s.setEnded(i, appstate.Succeeded, "")
	} else {
		i.Failure = verdict.OfOutputs(s.subject(i), unsaved)
		s.setEnded(i, appstate.Failed, i.GetFailure().GetSummary())
		s.recordLostWork(i, couldNotSave, i.GetFailure())
	}
	s.settle(i, e)
}

// countNodeLoss keeps the count of the nodes that a rank has lost in a row, and returns the failure to go by.
func (s *Supervisor) countNodeLoss(i *instance, failure *pb.Failure) *pb.Failure {
	if !failure.GetNodeLost() || !isRunning(i.Instance) {
		return failure
	}
	i.slot.NodesLost++
	if s.ranFor(i) > lossForgottenAfter {
		i.slot.NodesLost = 1
	}
	s.markSlotChanged(i.slot)
	if i.slot.GetNodesLost() > freeNodeLosses {
		return verdict.OfRepeatedLoss(s.subject(i), failure, int(i.slot.GetNodesLost()))
	}
	return failure
}

func (s *Supervisor) ranFor(i *instance) time.Duration {
	return time.Duration(s.now-cmp.Or(i.GetStartedAt(), s.now)) * time.Millisecond
}

func (s *Supervisor) endOf(i *instance) end {
	return end{
		stop: i.GetStop(), failure: i.GetFailure(), exitCode: i.GetExitCode(), ranFor: s.ranFor(i),
		inPlace: i.GetInPlace(), moving: i.GetSuccessor() != "",
	}
}

// failAlone settles a failure that is part of no gang's incident.
func (s *Supervisor) failAlone(i *instance) {
	e := s.endOf(i)
	e.excused = s.isChargedAlready(i)
	s.settleFailure(i, e)
}

// isChargedAlready reports whether a failure repeats one that hit its whole node. A node fetches a file once, and
// fails every container that was waiting for it. It takes them all along when it goes down, too.
func (s *Supervisor) isChargedAlready(i *instance) bool {
	if blamesNodeLoss(i.GetFailure()) {
		return i.lossCharged
	}
	return i.GetFailure().GetCause() == verdict.Localization && slices.ContainsFunc(s.ended, func(other *instance) bool {
		return other.service == i.service && other.GetFailure().GetCharged() && other.GetFailure().GetCause() == verdict.Localization &&
			other.GetContainer().GetNode() == i.GetContainer().GetNode() && other.GetEndedAt() > i.GetGrantedAt()
	})
}

// blamesNodeLoss reports whether a failure holds its instance responsible for the loss of a whole node.
func blamesNodeLoss(failure *pb.Failure) bool {
	return failure.GetCause() == verdict.Disk || failure.GetCause() == verdict.Node
}

func (s *Supervisor) settleFailure(i *instance, e end) {
	s.setEnded(i, appstate.Failed, i.GetFailure().GetSummary())
	if i.GetSuccessor() != "" {
		// The move is called off. The restart policy decides on the rank instead.
		s.stopPartner(i, "no longer needed: "+i.GetId()+" ended first")
	}
	if checked := i.held != nil && i.held.filesPassed; i.GetFailure().GetCause() == verdict.Localization && !checked && !s.isOnTrial(i) {
		s.suspectFiles(i.service, i.GetFailure())
	}
	s.settle(i, e)
}
