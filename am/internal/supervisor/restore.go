package supervisor

import (
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// reattachTimeout is how long agents normally take to find a new master. Only then are their nodes asked.
const reattachTimeout = 2 * time.Second

// restore carries on from a saved state. Every container is taken to be there with a silent agent, so the
// ordinary rules for silence find out which of them survived.
func (s *Supervisor) restore(saved *pb.State) {
	s.app = saved.GetApplication()
	for _, state := range saved.GetTemplates() {
		from := s.revisions[state.GetUpdate()]
		if svc := s.service(state.GetService()); svc == nil {
			s.addService(state.GetService(), from, state.GetUpdateNumber())
		} else if state.GetVersion() > 0 { // the first came with the service
			s.keepTemplate(svc, from, state)
		}
	}
	for _, state := range saved.GetServices() {
		svc := s.service(state.GetName())
		if svc == nil {
			continue
		}
		svc.Service = state
		svc.makeCurrent(svc.current())
		if svc.tasks != nil {
			svc.tasks.startedAt = state.GetTasks().GetStartedAt()
		}
	}
	s.putInForce()
	s.restoreTries(saved.GetTries())
	for _, state := range saved.GetSlots() {
		if svc := s.service(state.GetService()); svc != nil {
			slot := svc.slot(state.GetRank())
			slot.Slot = state
			s.markSlotChanged(slot)
		}
	}
	for _, state := range saved.GetInstances() {
		if svc := s.service(state.GetService()); svc != nil {
			s.restoreInstance(&instance{Instance: state, service: svc, slot: svc.slot(state.GetRank())})
		}
	}
	slices.SortStableFunc(s.ended, func(a, b *instance) int { return byEnd(a.Instance, b.Instance) })
	s.peak = len(s.instances) - len(s.ended)

	if s.app.GetOutcome().GetRetry() {
		s.startOver()
		return
	}
	for _, svc := range s.services {
		if svc.GetFileProblem() != nil {
			incurable := s.failures(func(i *instance) bool { return i.service == svc && i.GetFailure().GetIncurable() })
			svc.files = fileCheck{phase: filesSuspect, bad: badChecks}
			if len(incurable) > 0 {
				svc.files.phase = filesIncurable
			}
		}
	}
	s.each(func(i *instance) {
		if i.GetService() == spec.MasterService && i.held != nil {
			i.held.gone = lostWithMaster{}
		}
	})
}

func (s *Supervisor) restoreInstance(i *instance) {
	s.instances[i.GetId()] = i
	s.markChanged(i) // an attempt's first change is the whole state
	if appstate.Ended(i.Instance) {
		s.ended = append(s.ended, i)
		return
	}
	i.service.active = append(i.service.active, i)
	i.slot.instances = append(i.slot.instances, i)
	if i.GetContainer() == nil {
		return
	}
	c := &container{
		Container: i.GetContainer(), link: silent{since: s.now, inherited: true}, run: idle{}, inquiry: inquiry{firstAt: s.after(reattachTimeout)},
	}
	// Whether the order to run went out is not saved, so assume it did if it could have.
	if isRunning(i.Instance) || (s.due(i.GetNotBefore()) && i.slot.holder() == i && i.service.group.mayHaveRun(i)) {
		c.run = ordered{}
	}
	s.hold(i, c)
}

// startOver begins a failed application again with all its restarts. Numbering goes on, so that the failed
// attempt's instances and logs keep their names.
func (s *Supervisor) startOver() {
	s.each(func(i *instance) { s.conclude(i, account{}) }) // all are being stopped
	s.app.Outcome = nil
	s.app.Progress = 0
	s.app.Links = nil
	for _, svc := range s.services {
		old := svc.Service
		svc.Service = &pb.Service{
			Name: old.GetName(), NextNumber: old.GetNextNumber(), FirstNumber: old.GetNextNumber(), Removed: old.GetRemoved(),
			Template: old.GetTemplate(), MaxRestarts: old.GetMaxRestarts(), MemoryMb: old.GetMemoryMb(), Vcores: old.GetVcores(),
			OutputFolders: old.GetOutputFolders(),
		}
		if svc.tasks != nil {
			s.refundFailed(svc)
		}
		for _, slot := range svc.slots {
			s.setPhase(slot, slotVacant)
		}
	}
	s.gang.reset()
	for _, svc := range s.services {
		if !svc.GetRemoved() {
			s.populate(svc)
		}
	}
}
