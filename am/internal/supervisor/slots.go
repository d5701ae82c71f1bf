package supervisor

import (
	"cmp"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Short names for the phases of a slot.
const (
	slotVacant  = pb.SlotPhase_SLOT_PHASE_VACANT
	slotOpen    = pb.SlotPhase_SLOT_PHASE_OPEN
	slotDone    = pb.SlotPhase_SLOT_PHASE_DONE
	slotRetired = pb.SlotPhase_SLOT_PHASE_RETIRED
	slotKilled  = pb.SlotPhase_SLOT_PHASE_KILLED
)

type slot struct {
	*pb.Slot
	service *service
	// instances are those of its rank that have not ended, oldest first. The first is its holder, and only that may run.
	instances []*instance
	changed   bool // it is in Supervisor.changedSlots
	// outagesClaimed counts the downloads in a row that were excused on their node's word alone.
	outagesClaimed int
}

// slot returns the slot of a rank. One that has never been used is vacant.
func (svc *service) slot(rank int32) *slot {
	for next := int32(len(svc.slots)); next <= rank; next++ {
		svc.slots = append(svc.slots, &slot{Slot: &pb.Slot{Service: svc.GetName(), Rank: next}, service: svc})
	}
	return svc.slots[rank]
}

func (slot *slot) holder() *instance { return slot.instances[0] }

func (slot *slot) isOpen() bool { return slot.GetPhase() == slotOpen }

// counts reports whether the slot is part of its service's size.
func (slot *slot) counts() bool { return slot.isOpen() || slot.GetPhase() == slotDone }

// setPhase starts a slot's next phase, with nothing left of the last.
func (s *Supervisor) setPhase(slot *slot, phase pb.SlotPhase) {
	slot.Slot = &pb.Slot{Service: slot.GetService(), Rank: slot.GetRank(), Phase: phase, Template: slot.service.GetTemplate()}
	s.markSlotChanged(slot)
}

// open has a rank run, and returns its first instance.
func (s *Supervisor) open(slot *slot, env map[string]string) *instance {
	s.setPhase(slot, slotOpen)
	slot.Env = env
	slot.service.Suspended = false
	if svc := slot.service; svc.GetStage().GetBeganAt() != 0 && !svc.GetStarted() && !svc.isBusy() {
		svc.Stage.BeganAt = s.now // start_timeout counts from its first instance
	}
	if slot.service.tasks == nil {
		slot.service.Size = max(slot.service.GetSize(), slot.GetRank()+1)
	}
	return s.add(slot)
}

// close wants nothing more of a rank, and stops its instances.
func (s *Supervisor) close(slot *slot, phase pb.SlotPhase, reason string) {
	slot.service.OutputsLost = cmp.Or(slot.service.GetOutputsLost(), slot.GetOutputsLost()) // no instance will make up for it now
	s.setPhase(slot, phase)
	for _, i := range slices.Backward(slices.Clone(slot.instances)) {
		if i.GetStop().GetReplace() {
			i.Stop.Replace = false
			s.markChanged(i)
		}
		s.stop(i, reason)
	}
}

// grow adds the lowest ranks that the service lacks, and returns the instances that this took. A retired rank is
// either passed over, or counted again without being run.
func (s *Supervisor) grow(svc *service, count int, env map[string]string, countRetired bool) []*instance {
	var added []*instance
	for rank := int32(0); count > 0; rank++ {
		switch slot := svc.slot(rank); {
		case slot.GetPhase() == slotVacant, slot.GetPhase() == slotKilled:
			added = append(added, s.open(slot, env))
			count--
		case slot.GetPhase() == slotRetired && countRetired:
			s.setPhase(slot, slotDone)
			count--
		}
	}
	return added
}

// shrink takes count of the slots away, and returns the instances that it stopped. It takes those of the named
// instances first, then those that have come least far, then the highest ranks.
func (s *Supervisor) shrink(slots []*slot, count int, named []string) []*instance {
	order := func(slot *slot) pb.InstanceState {
		if !slot.isOpen() {
			return appstate.Running
		}
		i := slot.newest()
		if slices.Contains(named, i.GetId()) || slices.Contains(named, i.GetPredecessor()) {
			return 0
		}
		return i.GetState()
	}
	slices.SortFunc(slots, func(a, b *slot) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(b.GetRank(), a.GetRank()))
	})
	var stopped []*instance
	for _, slot := range slots[:count] {
		if slot.isOpen() {
			stopped = append(stopped, slot.newest())
			s.close(slot, slotVacant, "scaled down")
		} else {
			s.setPhase(slot, slotRetired)
		}
	}
	return stopped
}

// newest returns the instance that an open slot is meant to have. There is one unless the application is ending.
func (slot *slot) newest() *instance { return slot.instances[len(slot.instances)-1] }
