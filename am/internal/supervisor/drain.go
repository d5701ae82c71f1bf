package supervisor

import (
	"cmp"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/spec"
)

const reasonMoved = "moved, because YARN gave notice on its container"

// heedNotices moves the instances whose containers YARN is about to take.
func (s *Supervisor) heedNotices() {
	if s.isEnding() {
		return
	}
	for _, notice := range s.news.notices {
		s.each(func(i *instance) {
			if c := i.held; c != nil && (c.GetId() == notice.Container || c.GetNode() == notice.Node) {
				i.service.group.move(i, notice.Within)
			}
		})
	}
}

// addSuccessor gives an instance a successor with the same rank. The instance keeps running until its successor has
// a container or time runs out, and the successor starts once it has stopped.
func (s *Supervisor) addSuccessor(i *instance, within time.Duration) {
	if !appstate.Wanted(i.Instance) || i.GetService() == spec.MasterService {
		return
	}
	i.slot.Restarts = i.GetRestarts() + 1
	successor := s.add(i.slot)
	successor.NotBefore = i.GetNotBefore()
	successor.AvoidHost = i.host()
	if predecessor := s.partner(i); predecessor != nil {
		// This instance is itself a successor that has not started, so the new one takes its place in the pair.
		s.pair(predecessor, successor)
		s.stop(i, reasonMoved)
		return
	}
	s.pair(i, successor)
	if is[idle](i.held.run) {
		s.stop(i, reasonMoved)
	} else if within > 0 {
		i.LeaveBy = s.after(within - time.Duration(*i.spec().Stop.Grace))
	}
}

func (s *Supervisor) pair(predecessor, successor *instance) {
	predecessor.Successor = successor.GetId()
	successor.Predecessor = predecessor.GetId()
	s.markChanged(predecessor)
	s.markChanged(successor)
}

// partner returns an instance's successor or predecessor, or nil if it has none that is still active.
func (s *Supervisor) partner(i *instance) *instance {
	for _, id := range []string{i.GetSuccessor(), i.GetPredecessor()} {
		if other := s.instances[id]; other != nil && !appstate.Ended(other.Instance) {
			return other
		}
	}
	return nil
}

func (s *Supervisor) stopPartner(i *instance, reason string) {
	if other := s.partner(i); other != nil {
		s.stop(other, reason)
	}
}

// handOver stops an instance that must move, once its successor can start or it can wait no longer.
func (s *Supervisor) handOver(i *instance) {
	if i.GetSuccessor() == "" || i.phase() == stopping {
		return
	}
	successor := s.partner(i)
	reason := reasonMoved
	if successor != nil && successor.template().GetBase() != i.template().GetBase() {
		reason = reasonUpdated
	}
	// A worker may finish its task for as long as its container lasts.
	canStart := successor != nil && successor.held != nil && successor.held.isConnected() && !i.mayHaveTask()
	if successor == nil || canStart || s.due(i.leaveAt()) {
		s.stop(i, reason)
	}
}

func (i *instance) leaveAt() int64 { return cmp.Or(i.GetLeaveBy(), never) }
