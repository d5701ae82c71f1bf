package supervisor

import (
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// group is how a service's instances bear on each other: not at all, or as members of the gang.
type group interface {
	// fail deals with an instance whose failure has just been written down.
	fail(i *instance)
	// move deals with an instance whose container will be taken away, within that time if it is not 0.
	move(i *instance, within time.Duration)
	// kill deals with a request to end an instance. Unless it is replaced, its slot enters that phase.
	kill(i *instance, phase pb.SlotPhase)
	// awaits says why a service's instances may not start yet, if they may not.
	awaits(svc *service) string
	// mayHaveRun reports whether an earlier master can have ordered an instance to run.
	mayHaveRun(i *instance) bool
	// adopts reports whether an instance that an earlier master started, and could not save, may carry on.
	adopts() bool
	// listed returns the instances of a service that others are told of.
	listed(svc *service) []*instance
	// includes reports whether the service is in this group, and so is told of the rest of it.
	includes(svc *service) bool
	// together returns the services that start and fail with this one, itself included. The caller must not change them.
	together(svc *service) []*service
	// renew moves a rank to its service's current template, and with it those that must go along.
	renew(slot *slot)
	// checkScalable says why the service's size cannot change, if it cannot.
	checkScalable(svc *service) error
}

func (s *Supervisor) groupFor(svc *service) group {
	if !svc.spec.Gang {
		return independent{s}
	}
	s.gang.services = append(s.gang.services, svc)
	s.app.Gang = &pb.Gang{FormingSince: s.app.GetSubmittedAt()}
	return s.gang
}

// independent is the group of a service whose instances each start and fail by themselves.
type independent struct{ s *Supervisor }

func (g independent) fail(i *instance) { g.s.failAlone(i) }

func (g independent) move(i *instance, within time.Duration) { g.s.addSuccessor(i, within) }

func (g independent) kill(i *instance, phase pb.SlotPhase) {
	if i.GetWorker() { // its service still has its tasks to do
		g.s.beginStop(i, &pb.Stop{Reason: reasonKilled, Replace: true})
		return
	}
	if i.phase() == stopping && !i.GetStop().GetReplace() && g.s.partner(i) == nil {
		return // its rank may have been opened again for another
	}
	g.s.close(i.slot, phase, reasonKilled)
	if phase == slotKilled {
		i.slot.Killed = i.GetId()
	}
	i.service.RankFinished = true
}

func (g independent) awaits(svc *service) string { return g.s.absentDependency(svc) }

func (independent) mayHaveRun(*instance) bool { return true }

func (independent) adopts() bool { return true }

func (independent) listed(svc *service) []*instance { return svc.ready() }

func (independent) includes(*service) bool { return false }

func (independent) together(svc *service) []*service { return []*service{svc} }

func (g independent) renew(slot *slot) { g.s.renewAlone(slot) }

func (independent) checkScalable(*service) error { return nil }
