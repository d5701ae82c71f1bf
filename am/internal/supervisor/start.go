package supervisor

import (
	"time"

	"google.golang.org/protobuf/proto"
)

// sendOrder tells an instance's agent to run it or to stop it, when that is due, and once for each connection.
func (s *Supervisor) sendOrder(i *instance) {
	c := i.held
	if c == nil {
		return
	}
	link, ok := c.link.(*connected)
	switch {
	case !ok:
	case i.phase() == stopping && link.sent != stopOrder:
		link.sent = stopOrder
		grace := time.Duration(max(i.GetStop().GetDeadline()-s.now, 0)) * time.Millisecond
		s.emit(Stop{Container: c.GetId(), Instance: proto.CloneOf(i.Instance), Grace: grace, Script: i.spec().Stop.Script})
	case i.phase() == starting && link.sent == noOrder && !s.isEnding() && s.due(i.GetNotBefore()):
		s.setAwaits(i, s.awaits(i))
		if i.GetAwaits() == "" {
			link.sent = runOrder
			c.run = ordered{}
			s.emit(Run{
				Container: c.GetId(), Instance: proto.CloneOf(i.Instance), Revision: i.template().revision, Resources: i.template().shape.resources,
				Size: int(i.service.GetSize()), Peers: s.peersOf(i.service),
			})
		}
	}
}

// awaits says why an instance that has its container may not start, if it may not.
func (s *Supervisor) awaits(i *instance) string {
	if holder := i.slot.holder(); holder != i {
		return holder.GetId() + " has its rank, and is still stopping"
	}
	return i.service.group.awaits(i.service)
}

func (s *Supervisor) setAwaits(i *instance, awaits string) {
	if i.GetAwaits() != awaits {
		i.Awaits = awaits
		s.markChanged(i)
	}
}
