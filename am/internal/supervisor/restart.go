package supervisor

import (
	"maps"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/spec"
)

// settle has an ended instance judged, and carries the decision out.
func (s *Supervisor) settle(i *instance, e end) {
	svc := i.service
	e = s.excuse(i, e)
	policy := svc.spec
	if i.GetWorker() {
		// A container has one worker in its life, and a service that cannot start them has failed.
		policy.Restart.InPlace = new(false)
		policy.AllowFailures = false
	}
	d := judge(policy, history{
		ending: s.isEnding(), failures: svc.GetFailures(), chargedAt: svc.GetChargedAt(),
		foundNetwork: e.failure.GetIncurable() && svc.foundNetwork(), quickFailures: i.slot.GetQuickFailures(),
	}, e, s.now)
	if d.charged {
		s.charge(i)
	}
	if i.slot.GetNodesLost() > 0 && e.ranFor > lossForgottenAfter && !e.failure.GetNodeLost() {
		i.slot.NodesLost = 0
		s.markSlotChanged(i.slot)
	}
	if d.next == nextRestart {
		s.replace(i, d)
	}
	s.release(i)
	switch d.next {
	case nextDone:
		s.finishRank(i)
	case nextGiveUp:
		svc.RankFinished = true
		s.close(i.slot, slotVacant, "its stand-in failed, with no restarts left")
	case nextFailApplication:
		s.setPendingFailure(svc, i, d.reason)
	case nextNothing, nextRestart:
	}
}

// excuse lets whatever answers for a failure, other than the service's budget, deal with it.
func (s *Supervisor) excuse(i *instance, e end) end {
	hadTask := s.endWork(i)
	if e.failure == nil || s.isEnding() {
		e.excused = e.excused || hadTask
		return e
	}
	e.onTrial = s.isOnTrial(i)
	larger := i.largerMemory(e.failure)
	if larger > 0 && i.slot.isOpen() && i.slot.template().GetBase() == i.template().GetBase() {
		i.slot.Template = s.enlarged(i.service, i.template(), larger).GetVersion()
		i.ExitMessage += "; it is retried with " + larger.String()
	}
	if e.onTrial && larger == 0 && !e.excused && e.failure.GetCause() != verdict.Lost {
		s.rollBackFor(i)
	}
	e.excused = e.excused || hadTask || e.onTrial || larger > 0
	return e
}

func (s *Supervisor) finishRank(i *instance) {
	if i.GetWorker() {
		s.close(i.slot, slotVacant, reasonNoWork)
		return
	}
	// The rank may have been taken away, or given to other work, after the script had ended.
	if !i.slot.isOpen() {
		s.setPhase(i.slot, slotRetired)
	} else if maps.Equal(i.slot.GetEnv(), i.GetEnv()) {
		s.close(i.slot, slotDone, "no longer needed: "+i.GetId()+" finished")
	}
	i.service.RankFinished = true
	i.service.Succeeded = true
	i.service.clearHostFailures(i.host())
	if i.GetService() == spec.MasterService && s.pendingFailure() == nil {
		s.succeed("The master's script succeeded.")
	}
}

// foundNetwork reports whether some node has had the network that the spec asks for. If so, a node that lacks it is
// at fault, and not the spec.
func (svc *service) foundNetwork() bool {
	return svc.GetStarted() || slices.ContainsFunc(svc.active, func(i *instance) bool { return i.GetPlace() != nil })
}

// charge counts a failure against its service and its host.
func (s *Supervisor) charge(i *instance) {
	svc := i.service
	i.Failure.Charged = true
	svc.Failures++
	if limit := svc.spec.MaxRestarts; limit >= 0 && svc.spec.Restart.Window != 0 {
		recent := append(withinWindow(svc.spec, svc.GetChargedAt(), s.now), s.now)
		svc.ChargedAt = recent[max(len(recent)-limit-1, 0):]
	}
	s.recordHostFailure(svc, i.host())
	if blamesNodeLoss(i.GetFailure()) {
		for _, other := range svc.active {
			other.lossCharged = other.lossCharged || other.GetContainer().GetNode() == i.GetContainer().GetNode()
		}
	}
}

// replace creates the next instance for an ended one's rank.
func (s *Supervisor) replace(old *instance, d decision) {
	old.slot.Restarts = old.GetRestarts() + 1
	old.slot.QuickFailures = d.quickFailures
	next := s.adoptNext(old)
	if next == nil {
		next = s.addRestart(old, d)
	}
	if predecessor := s.partner(old); predecessor != nil {
		s.pair(predecessor, next)
	}
}

// addRestart adds an instance that starts after its delay, in the old one's container if it may.
func (s *Supervisor) addRestart(old *instance, d decision) *instance {
	next := s.add(old.slot)
	// Up to a fifth is taken off at random, so that instances that failed together do not come back together.
	next.NotBefore = s.after(d.delay - time.Duration(s.config.Rand.Int64N(int64(d.delay)/5+1)))
	fits := next.template().fitsContainerOf(old.template())
	if c := old.held; d.mayStay && fits && c != nil && c.isReusable() && !slices.Contains(s.excluded(old.service), old.host()) {
		old.held = nil
		next.InPlace = true
		next.Container = c.Container
		s.hold(next, &container{Container: c.Container, link: &connected{}, run: idle{}})
	} else if old.GetFailure() != nil {
		next.AvoidHost = old.host()
	}
	return next
}

func (c *container) isReusable() bool {
	return c.isConnected() && !c.unusable && c.gone == nil && c.health == ""
}
