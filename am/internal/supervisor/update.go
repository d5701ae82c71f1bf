package supervisor

import (
	"maps"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// maxUpdates bounds the templates and manifests that a master holds, and listedUpdates those that the state describes.
	maxUpdates    = 1000
	listedUpdates = 20
)

// Pace says how fast an update goes.
type Pace struct {
	// Parallel is how many instances are replaced at a time, and Settle how long each must have been ready.
	Parallel int
	Settle   time.Duration
}

// Update begins to roll a revision out, unless it has begun already. base is the update that its caller took to be in force.
func (s *Supervisor) Update(now time.Time, to *revision.Revision, base string, pace Pace) error {
	s.now = now.UnixMilli()
	if known, err := s.admitUpdate(to.Update, pace); known || err != nil {
		return err
	}
	if base != s.app.GetUpdate() {
		return errkind.Errorf(ErrInvalid, "another update has changed the application meanwhile; try again")
	}
	if problems := revision.Refusals(s.revision, to); len(problems) > 0 {
		return errkind.Errorf(ErrInvalid, "%v", &spec.Error{Problems: problems})
	}
	changes := revision.Diff(s.revision, to)
	for _, change := range changes {
		if svc := s.service(change.Service); svc.hasFailed() && !svc.GetRemoved() {
			return errkind.Errorf(ErrInvalid, "%s has failed or was skipped, so it cannot change", change.Service)
		}
	}
	u := s.beginUpdate(to.Update, pace)
	u.LastNumber++
	u.Number = u.GetLastNumber()
	s.revisions[to.Update] = to
	for _, name := range startOrder(to, s.revision) {
		s.planRollout(u, name, to, changes)
	}
	for _, r := range u.GetServices() {
		s.beginRollout(r)
	}
	return nil
}

// Restart replaces a service's instances as an update does, with the same version.
func (s *Supervisor) Restart(now time.Time, id, service string, pace Pace) error {
	s.now = now.UnixMilli()
	if known, err := s.admitUpdate(id, pace); known || err != nil {
		return err
	}
	svc, err := s.named(service)
	if err != nil {
		return err
	}
	if svc.tasks != nil {
		return errkind.Errorf(ErrInvalid, "%s runs tasks, each in a process of its own; to end one, kill its instance", service)
	}
	if !svc.isBusy() {
		return errkind.Errorf(ErrInvalid, "%s has no instance to restart", service)
	}
	u := s.beginUpdate(id, pace)
	u.Restart = true
	for _, member := range svc.group.together(svc) {
		r := member.unchangedRollout()
		r.ToTemplate = s.addTemplate(member, member.current().revision, member.current().GetUpdateNumber()).GetVersion()
		u.Services = append(u.Services, r)
		s.beginRollout(r)
	}
	return nil
}

func (s *Supervisor) admitUpdate(id string, pace Pace) (known bool, err error) {
	switch {
	case slices.ContainsFunc(s.app.GetUpdates(), func(u *pb.Update) bool { return u.GetId() == id }):
		return true, nil
	case s.isEnding():
		return false, ErrEnding
	case pace.Parallel < 1 || pace.Settle < 0:
		return false, errkind.Errorf(ErrInvalid, "an update replaces at least one instance at a time, and cannot settle for a negative time")
	case s.update() != nil:
		return false, errkind.Errorf(ErrInvalid, "another update is under way; try again when yarnctl status shows that it has ended")
	case appstate.LastUpdate(s.app).GetCount() >= maxUpdates:
		return false, errkind.Errorf(ErrInvalid, "an application can have %d updates and restarts; submit a new one", maxUpdates)
	}
	return false, nil
}

// update returns the one that is under way, or nil.
func (s *Supervisor) update() *pb.Update { return appstate.UpdateUnderWay(s.app) }

func (s *Supervisor) beginUpdate(id string, pace Pace) *pb.Update {
	last := appstate.LastUpdate(s.app)
	u := &pb.Update{
		Id: id, Number: s.app.GetUpdateNumber(), LastNumber: last.GetLastNumber(), Count: last.GetCount() + 1,
		Parallel: int32(min(pace.Parallel, spec.MaxInstances)), SettleMs: pace.Settle.Milliseconds(), StartedAt: s.now, StepAt: s.now,
	}
	if last != nil {
		last.Services = nil
	}
	s.app.Updates = append(s.app.Updates, u)
	s.app.Updates = s.app.GetUpdates()[max(len(s.app.GetUpdates())-listedUpdates, 0):]
	return u
}

// startOrder lists the services of two revisions, each after those that it depends on.
func startOrder(to, from *revision.Revision) (order []string) {
	seen := map[string]bool{spec.MasterService: true}
	var add func(name string)
	add = func(name string) {
		if !seen[name] {
			seen[name] = true
			for _, needed := range to.Services[name].Depends {
				add(needed)
			}
			order = append(order, name)
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(to.Services)), slices.Sorted(maps.Keys(from.Services))) {
		add(name)
	}
	return order
}

func (svc *service) unchangedRollout() *pb.Rollout {
	size := int32(svc.ranks())
	return &pb.Rollout{Service: svc.GetName(), FromTemplate: svc.GetTemplate(), ToTemplate: svc.GetTemplate(), FromSize: size, ToSize: size}
}

// planRollout adds what the changes mean for one service, if they mean anything. A gang changes as a whole.
func (s *Supervisor) planRollout(u *pb.Update, name string, to *revision.Revision, changes []revision.Change) {
	has := func(change revision.Change) bool {
		return slices.ContainsFunc(changes, func(c revision.Change) bool {
			return c.Service == name && c.Field == change.Field && (c.Field != "" || c.Detail == change.Detail)
		})
	}
	replaces := slices.ContainsFunc(changes, func(c revision.Change) bool {
		return c.Replaces() && (c.Service == name || (to.Services[name].Gang && to.Services[c.Service].Gang))
	})
	svc := s.service(name)
	if svc == nil {
		svc = s.addService(name, to, u.GetNumber())
	}
	r := svc.unchangedRollout()
	r.Added = has(revision.Change{Detail: revision.Added})
	r.Removed = has(revision.Change{Detail: revision.Removed})
	if replaces || (r.GetAdded() && svc.GetRemoved()) {
		r.ToTemplate = s.addTemplate(svc, to, u.GetNumber()).GetVersion()
	}
	if has(revision.Change{Field: "instances"}) {
		r.ToSize = int32(*to.Services[name].Instances)
	}
	if replaces || r.GetAdded() || r.GetRemoved() || r.GetToSize() != r.GetFromSize() {
		u.Services = append(u.Services, r)
	}
}

// beginRollout does what comes before any instance is replaced. What an update adds is tried like the rest of it, and
// what it takes away stays until it has succeeded.
func (s *Supervisor) beginRollout(r *pb.Rollout) {
	svc := s.service(r.GetService())
	svc.makeCurrent(svc.templates[r.GetToTemplate()])
	s.putInForce()
	s.noteOutputFolders(svc)
	if r.GetAdded() {
		svc.Removed = false
		svc.Started = false
		svc.Up = false
		svc.Failure = nil
		svc.Stage = nil
		s.populate(svc)
	} else if r.GetToSize() > r.GetFromSize() {
		for _, i := range s.resize(svc, max(int(r.GetToSize()), svc.ranks()), nil, true) {
			r.OpenedRanks = append(r.OpenedRanks, i.GetRank())
		}
	}
}

// commitUpdate ends an update whose every instance has settled.
func (s *Supervisor) commitUpdate(u *pb.Update) {
	for _, r := range u.GetServices() {
		if svc := s.service(r.GetService()); r.GetRemoved() {
			s.removeService(svc)
		} else if r.GetToSize() < r.GetFromSize() {
			s.resize(svc, int(r.GetToSize()), nil, true)
		} else if r.GetFromTemplate() != r.GetToTemplate() {
			svc.GrownMemoryMb = svc.largestEnlarged()
		}
	}
	if !u.GetRestart() {
		s.app.Update = u.GetId()
		s.app.UpdateNumber = u.GetNumber()
	}
	s.endUpdate(u, appstate.UpdateDone)
}

func (s *Supervisor) endUpdate(u *pb.Update, phase pb.UpdatePhase) {
	u.Phase = phase
	u.EndedAt = s.now
	s.putInForce()
}

func (svc *service) largestEnlarged() (memory int64) {
	for _, t := range svc.templates {
		if t.GetBase() == svc.GetTemplate() && t.GetVersion() != t.GetBase() {
			memory = max(memory, t.GetMemoryMb())
		}
	}
	return memory
}

// putInForce follows the revision that the state names. That includes the restart policies, which change with no instance replaced.
func (s *Supervisor) putInForce() {
	s.revision = s.revisions[s.app.GetUpdate()]
	for _, svc := range s.services {
		onTrial := s.update() != nil && svc.current().GetUpdate() == s.update().GetId()
		if inForce, has := s.revision.Services[svc.GetName()]; has && !onTrial {
			svc.spec.Instances = inForce.Instances
			svc.spec.MaxRestarts = inForce.MaxRestarts
			svc.spec.AllowFailures = inForce.AllowFailures
			svc.spec.Restart = inForce.Restart
			svc.MaxRestarts = int32(inForce.MaxRestarts)
		}
	}
}

func (s *Supervisor) removeService(svc *service) {
	svc.Removed = true
	svc.Suspended = false
	svc.Stage = nil
	svc.Size = 0
	for _, slot := range svc.slots {
		s.close(slot, slotVacant, "its service was removed")
	}
}
