package supervisor

import (
	"cmp"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// A new instance has defaultStepTimeout to get its container and start, unless the spec has a start_timeout.
	defaultStepTimeout = 10 * time.Minute
	// After makeRoomAfter without a container for it, the old one is stopped, since it may be what fills the queue.
	makeRoomAfter = 15 * time.Second

	reasonUpdated = "replaced by an update"
)

// rolloutOf returns what the update under way does to a service, or nil.
func (s *Supervisor) rolloutOf(svc *service) *pb.Rollout {
	for _, r := range s.update().GetServices() {
		if r.GetService() == svc.GetName() {
			return r
		}
	}
	return nil
}

// isOnTrial reports whether an instance is of the update under way, so that its failure is the update's and is free.
func (s *Supervisor) isOnTrial(i *instance) bool {
	r := s.rolloutOf(i.service)
	if r == nil || i.template().GetBase() != r.GetToTemplate() {
		return false
	}
	return !i.GetWorker() && (r.GetAdded() || r.GetFromTemplate() != r.GetToTemplate() || hasOpened(r, i))
}

// endsTooSoon reports whether an exit with 0 counts against an instance on trial. A new service may be a short job,
// so it need not have settled.
func (s *Supervisor) endsTooSoon(i *instance) bool {
	return i.GetReadyAt() == 0 || (!s.rolloutOf(i.service).GetAdded() && s.now < i.GetReadyAt()+s.update().GetSettleMs())
}

func hasOpened(r *pb.Rollout, i *instance) bool {
	_, found := slices.BinarySearch(r.GetOpenedRanks(), i.GetRank())
	return found
}

// rollBack gives the update under way up, unless that has been done. Its instances go in the next steps.
func (s *Supervisor) rollBack(v *pb.Verdict) {
	u := s.update()
	if u.GetPhase() == appstate.UpdateRollingBack {
		return
	}
	u.Phase = appstate.UpdateRollingBack
	u.Verdict = v
	u.StepAt = s.now
	for _, r := range u.GetServices() {
		svc := s.service(r.GetService())
		svc.makeCurrent(svc.templates[r.GetFromTemplate()])
		svc.FileProblem = nil
		svc.files = fileCheck{}
	}
	s.putInForce()
	if s.gang.phase() == gangForming {
		s.gang.state().FormingSince = s.now
	}
}

func (s *Supervisor) rollBackFor(i *instance) {
	s.rollBack(verdict.Decide("a new instance of "+i.GetService()+" failed", []*pb.Instance{i.Instance}, nil))
}

// roll takes the next step of the update under way: toward each service's current template.
func (s *Supervisor) roll() {
	u := s.update()
	if u == nil || s.isEnding() || s.gang.inIncident() {
		return
	}
	if u.GetPhase() == appstate.UpdateRolling {
		s.checkRollout(u)
	}
	back := u.GetPhase() == appstate.UpdateRollingBack
	var outdated []*slot
	for _, r := range u.GetServices() {
		svc := s.service(r.GetService())
		if back {
			s.takeBackGrowth(svc, r)
		}
		for _, slot := range svc.slots {
			if slot.isOpen() && slot.template().GetBase() != svc.GetTemplate() {
				outdated = append(outdated, slot)
			}
		}
	}
	// Those that do not serve go first. When rolling back they need not wait their turn.
	slices.SortStableFunc(outdated, func(a, b *slot) int { return cmp.Compare(a.readiness(), b.readiness()) })
	for _, slot := range outdated {
		switch {
		case !slot.isOpen() || slot.template().GetBase() == slot.service.GetTemplate(): // it has gone with its gang
		case (back && slot.readiness() == 0) || len(s.unsettled(u)) < int(u.GetParallel()):
			u.StepAt = s.now
			slot.service.group.renew(slot)
		default:
			return
		}
	}
	if len(s.unsettled(u)) > 0 {
		return
	}
	if back {
		s.endUpdate(u, appstate.UpdateRolledBack)
	} else {
		s.commitUpdate(u)
	}
}

// readiness is 1 if the slot's newest instance serves, and else 0.
func (slot *slot) readiness() int {
	if appstate.Ready(slot.newest().Instance) {
		return 1
	}
	return 0
}

func (s *Supervisor) takeBackGrowth(svc *service, r *pb.Rollout) {
	if r.GetAdded() && !svc.GetRemoved() {
		s.removeService(svc)
	} else if r.GetToSize() > r.GetFromSize() {
		var extra []string
		for _, i := range svc.active {
			if hasOpened(r, i) {
				extra = append(extra, i.GetId())
			}
		}
		s.resize(svc, min(int(r.GetFromSize()), svc.ranks()), extra, true)
		r.ToSize = r.GetFromSize()
	}
}

// checkRollout rolls back an update whose instances cannot start, and makes room for those that may.
func (s *Supervisor) checkRollout(u *pb.Update) {
	for _, i := range s.unsettled(u) {
		v := &pb.Verdict{Cause: verdict.Unschedulable, Service: i.GetService(), Hint: hintUnschedulable}
		switch old := s.partner(i); {
		case i.template().shape.rejection != "":
			v.Message = "YARN refuses the containers that " + i.GetService() + " asks for: " + i.template().shape.rejection
			s.rollBack(v)
		case i.phase() == starting && s.due(s.startBy(i)):
			v.Message = i.GetId() + " did not start within " + words.Span(s.stepTimeout()) + s.describeWaits()
			s.rollBack(v)
		case old != nil && s.due(i.makeRoomAt()):
			s.stop(old, reasonUpdated)
		}
		if u.GetPhase() != appstate.UpdateRolling {
			return
		}
	}
}

func (s *Supervisor) stepTimeout() time.Duration { return cmp.Or(s.startTimeout(), defaultStepTimeout) }

func (s *Supervisor) startBy(i *instance) int64 {
	since := i.GetCreatedAt()
	if s.gang.includes(i.service) {
		since = cmp.Or(s.gang.state().GetFormingSince(), s.now)
	}
	return since + s.stepTimeout().Milliseconds()
}

func (i *instance) makeRoomAt() int64 {
	if i.GetState() != appstate.Requested {
		return never
	}
	return i.GetRequestedAt() + makeRoomAfter.Milliseconds()
}

// unsettled returns the instances that the update has brought, and that have not been ready for long enough.
func (s *Supervisor) unsettled(u *pb.Update) (found []*instance) {
	for _, r := range u.GetServices() {
		svc := s.service(r.GetService())
		for _, slot := range svc.slots {
			if !slot.isOpen() || svc.tasks != nil || slot.template().GetBase() != svc.GetTemplate() {
				continue
			}
			i := slot.newest()
			replacing := i.template().GetBase() != svc.GetTemplate()
			isNew := s.isOnTrial(i) || (u.GetPhase() == appstate.UpdateRollingBack && i.GetCreatedAt() >= u.GetStartedAt())
			if replacing || (isNew && !s.due(s.settledAt(u, i))) {
				found = append(found, i)
			}
		}
	}
	return found
}

// settledAt is when an instance counts as good. A rollback waits only so long, since the old version may be broken too.
func (s *Supervisor) settledAt(u *pb.Update, i *instance) int64 {
	serves := appstate.Ready(i.Instance) && i.phase() == running && i.isSteady()
	switch back := u.GetPhase() == appstate.UpdateRollingBack; {
	case serves && back:
		return i.GetReadyAt()
	case serves:
		return i.GetReadyAt() + u.GetSettleMs()
	case back:
		return u.GetStepAt() + s.stepTimeout().Milliseconds()
	}
	return never
}

// rolloutDeadlines lists the times that roll compares with the present.
func (s *Supervisor) rolloutDeadlines() (deadlines []int64) {
	if u := s.update(); u != nil {
		for _, i := range s.unsettled(u) {
			deadlines = append(deadlines, s.settledAt(u, i), s.startBy(i), i.makeRoomAt())
		}
	}
	return deadlines
}

// renewAlone moves one rank to its service's current template. An instance that needs another container goes on
// until its successor has one.
func (s *Supervisor) renewAlone(slot *slot) {
	target := s.retemplate(slot)
	i := slot.newest()
	switch old := s.partner(i); {
	case old != nil && old.phase() == running && old.template().GetBase() == target.GetVersion():
		old.Successor = ""
		slot.Template = old.GetTemplate()
		s.markChanged(old)
		s.stop(i, "no longer needed: the update is rolled back")
	case i.phase() == running && i.held != nil && !target.fitsContainerOf(i.template()):
		s.addSuccessor(i, 0)
		slot.newest().AvoidHost = ""
	default:
		s.renewInstance(i, target)
	}
}

func (s *Supervisor) retemplate(slot *slot) *template {
	slot.Template = slot.service.GetTemplate()
	slot.QuickFailures = 0
	s.markSlotChanged(slot)
	return slot.template()
}

// renewInstance has an instance replaced, or simply changed if nothing has come of it yet.
func (s *Supervisor) renewInstance(i *instance, target *template) {
	untouched := i.held == nil || (i.GetInPlace() && is[idle](i.held.run) && !i.service.spec.Gang && target.fitsContainerOf(i.template()))
	if i.phase() == starting && untouched {
		i.setTemplate(target)
		s.markChanged(i)
	} else if i.template() != target {
		s.beginStop(i, &pb.Stop{Reason: reasonUpdated, Replace: true})
	}
}

// renew moves the whole gang to its services' current templates.
func (g *gang) renew(*slot) {
	for _, svc := range g.services {
		for _, slot := range svc.slots {
			g.s.retemplate(slot)
		}
	}
	g.restart("of an update")
	for _, i := range g.members() {
		g.s.renewInstance(i, i.slot.template())
	}
}
