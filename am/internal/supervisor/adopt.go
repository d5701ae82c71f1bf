package supervisor

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// A master that cannot save its journal still starts instances. If it is then lost, only their agents know of them.
// The next master makes those instances again, under the same names, so that the agents' reports apply.

// isHearingStrays reports whether an agent may yet tell of an instance that the journal lacks. Until then any decision
// could start its rank a second time, or give its name away.
func (s *Supervisor) isHearingStrays() bool { return !s.isEnding() && !s.due(s.straysHeardAt()) }

// straysHeardAt is when to stop waiting for the strays' agents, or 0 if all have been heard.
func (s *Supervisor) straysHeardAt() (at int64) {
	for _, c := range s.strays {
		if link, ok := c.link.(silent); ok && link.inherited && c.gone == nil {
			at = max(at, link.since+reconnectTimeout.Milliseconds())
		}
	}
	return at
}

// settleStrays adopts each inherited container that runs a wanted rank, and gives the others back.
func (s *Supervisor) settleStrays() {
	if len(s.strays) == 0 {
		return
	}
	s.each(s.restartWaits)
	// Of two that ran one rank, the later has it.
	slices.SortStableFunc(s.strays, func(a, b *container) int { return cmp.Compare(b.latestNumber(), a.latestNumber()) })
	adopted := map[*slot]bool{}
	for _, c := range s.strays {
		if slot := s.wantedSlot(c); slot != nil && !adopted[slot] && s.adoptStray(slot, c) {
			adopted[slot] = true
			continue
		}
		delete(s.containers, c.GetId())
		s.emit(Release{c.GetId()})
	}
	s.strays = nil
}

// restartWaits makes up for the hearing of strays, during which no node was asked and no order to stop went out.
func (s *Supervisor) restartWaits(i *instance) {
	if i.held == nil {
		return
	}
	if run, ok := i.held.run.(exited); ok {
		run.askableAt = s.now
		i.held.run = run
	}
	if i.phase() == stopping {
		i.Stop.Deadline = s.after(time.Duration(*i.spec().Stop.Grace))
		s.markChanged(i)
	}
}

// latestNumber is that of the last instance that a stray has started, or -1. Unlike a rank's count of restarts, it
// grows also when the rank is closed and opened again.
func (c *container) latestNumber() int64 {
	if len(c.started) == 0 {
		return -1
	}
	number, _ := numberOf(c.assignment.GetService(), c.started[len(c.started)-1])
	return number
}

// wantedSlot returns the slot that a stray has run, or nil if it cannot carry on there.
func (s *Supervisor) wantedSlot(c *container) *slot {
	svc := s.service(c.assignment.GetService())
	if svc == nil || !svc.group.adopts() || s.isEnding() || c.gone != nil {
		return nil
	}
	if svc.isWaiting() { // its stage began while nothing could be saved
		s.beginStage(svc)
	}
	slot := svc.slot(c.assignment.GetRank())
	if !slot.isOpen() {
		return nil
	}
	if i := slot.newest(); i.held != nil && i.GetNumber() > c.latestNumber() {
		return nil // the rank has gone on elsewhere
	}
	return slot
}

// adoptStray gives a rank to the container that has run it since the journal was last saved.
func (s *Supervisor) adoptStray(slot *slot, c *container) bool {
	earlier := slices.Clone(slot.instances)
	var i *instance
	for len(c.started) > 0 && i == nil {
		slot.Restarts = c.assignment.GetRestarts() - int64(len(c.started)-1)
		if known := s.instances[c.started[0]]; slices.Contains(earlier, known) && known.held == nil {
			i = known
		} else {
			i = s.addNamed(slot, c.started[0])
		}
		c.started = c.started[1:]
	}
	if i == nil {
		return false
	}
	for _, other := range earlier {
		if other != i {
			s.supersede(other, i)
		}
	}
	c.Container = c.assignment.GetContainer()
	i.State = appstate.Localizing
	i.Container = c.Container
	i.GrantedAt = s.now
	s.resume(i, c)
	return true
}

// supersede ends an instance whose rank has gone on without it.
func (s *Supervisor) supersede(i, by *instance) {
	if i.held == nil {
		s.stop(i, "no longer needed: "+by.GetId()+" has its rank")
		return
	}
	i.Failure = verdict.OfLoss("it was replaced by a master that could not save why")
	s.setEnded(i, appstate.Failed, i.GetFailure().GetSummary())
	s.release(i)
}

// isMovedTooLate reports whether an instance was told to make way for its successor, though its rank had gone on in its
// container already. Its end is then its own, so that the instance that followed it is adopted.
func (s *Supervisor) isMovedTooLate(i *instance) bool {
	hasFollower := i.held != nil && len(i.held.started) > 0 && is[exited](i.held.run)
	return hasFollower && i.GetSuccessor() != "" && s.partner(i) != nil
}

// adoptNext makes the instance that followed an ended one in its container. It returns nil if there was none.
func (s *Supervisor) adoptNext(old *instance) *instance {
	c := old.held
	if c == nil || c.gone != nil || !c.isConnected() || !old.service.group.adopts() {
		return nil
	}
	for n, id := range c.started {
		if next := s.addNamed(old.slot, id); next != nil {
			old.held = nil
			next.InPlace = true
			next.Container = c.Container
			s.resume(next, &container{Container: c.Container, link: &connected{}, started: c.started[n+1:]})
			return next
		}
	}
	return nil
}

// stopNext passes a stop on to the instance that followed the stopped one in its container. That one then has its grace
// period, and counts as a success if it has finished.
func (s *Supervisor) stopNext(old *instance) {
	next := s.adoptNext(old)
	if next == nil {
		return
	}
	// The slot may have been closed since, or opened for other work, which must wait for it.
	next.Env = old.GetEnv()
	next.Restarts = old.GetRestarts() + 1
	next.setTemplate(old.template())
	others := old.slot.instances[:len(old.slot.instances)-1]
	old.slot.instances = slices.Insert(others, 0, next)
	s.stop(next, old.GetStop().GetReason())
}

// resume has an instance hold the container where it has started already. The order to run it makes the agent
// repeat its report.
func (s *Supervisor) resume(i *instance, c *container) {
	c.run = ordered{}
	i.NotBefore = 0
	s.markChanged(i)
	s.hold(i, c)
}

// addNamed is add for an instance that an agent knows by that name. It returns nil if the name has been given to
// another since, whose outputs would then replace this one's.
func (s *Supervisor) addNamed(slot *slot, id string) *instance {
	number, ok := numberOf(slot.GetService(), id)
	if !ok || s.instances[id] != nil || number < slot.service.GetFirstNumber() {
		return nil
	}
	return s.addNumbered(slot, number)
}

func numberOf(service, id string) (int64, bool) {
	number, err := strconv.ParseInt(strings.TrimPrefix(id, service+"_"), 10, 64)
	return number, err == nil
}

// recordStarted notes the instances that a container's agent has started after the one that holds it, and keeps their
// names from others.
func (s *Supervisor) recordStarted(c *container, assignment *pb.Assignment, started []string) {
	svc := s.service(assignment.GetService())
	if svc == nil {
		return
	}
	for _, id := range started {
		number, _ := numberOf(svc.GetName(), id)
		svc.NextNumber = max(svc.GetNextNumber(), number+1)
	}
	c.assignment = assignment
	c.started = started
	if c.holder != nil {
		c.started = nil
		if n := slices.Index(started, c.holder.GetId()); n >= 0 {
			c.started = started[n+1:]
		}
	}
}
