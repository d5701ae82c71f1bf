package supervisor

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// markChanged notes that an instance must be saved.
func (s *Supervisor) markChanged(i *instance) {
	i.steady = false
	if !i.changed {
		i.changed = true
		s.changed = append(s.changed, i)
	}
}

// markSlotChanged notes that a slot must be saved.
func (s *Supervisor) markSlotChanged(slot *slot) {
	if !slot.changed {
		slot.changed = true
		s.changedSlots = append(s.changedSlots, slot)
	}
}

// hasChanged reports whether anything that may follow from a try is to be saved.
func (s *Supervisor) hasChanged() bool {
	return len(s.changed)+len(s.changedSlots) > 0 || s.finished
}

// takeChange returns what has changed since its last call, or nil.
func (s *Supervisor) takeChange() *pb.State {
	change := &pb.State{Forgotten: s.forgotten, Templates: s.newTemplates, Tries: s.takeTries(s.hasChanged())}
	if !proto.Equal(s.app, s.savedApp) {
		s.savedApp = proto.CloneOf(s.app)
		change.Application = s.savedApp
	}
	for _, svc := range s.services {
		if !proto.Equal(svc.Service, svc.saved) {
			svc.saved = proto.CloneOf(svc.Service)
			change.Services = append(change.Services, svc.saved)
		}
	}
	for _, i := range s.changed {
		i.changed = false
		change.Instances = append(change.Instances, proto.CloneOf(i.Instance))
	}
	for _, slot := range s.changedSlots {
		slot.changed = false
		change.Slots = append(change.Slots, proto.CloneOf(slot.Slot))
	}
	s.changed = nil
	s.changedSlots = nil
	s.newTemplates = nil
	s.forgotten = nil
	if change.Application == nil && len(change.Services)+len(change.Instances)+len(change.Slots)+len(change.Templates)+len(change.Forgotten)+len(change.Tries) == 0 {
		return nil
	}
	return change
}
