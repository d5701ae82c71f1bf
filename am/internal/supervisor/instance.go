package supervisor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

type instance struct {
	*pb.Instance
	service *service
	slot    *slot
	held    *container // nil while it has none
	changed bool       // it is in Supervisor.changed
	// steady caches isSteady for one round, or until it changes.
	steady bool
	// lossCharged is set once another instance has been charged for the loss of its node.
	lossCharged bool
}

// phase is where an instance stands with the supervisor. Its state is the coarser view that users get.
type phase int

const (
	starting phase = iota // its script has not been reported to run
	running
	stopping
	deferred // it has failed, and waits for its gang's incident to be resolved
	ended
)

func (i *instance) phase() phase {
	switch {
	case appstate.Ended(i.Instance):
		return ended
	case i.GetFailure() != nil:
		return deferred
	case i.GetStop() != nil:
		return stopping
	case isRunning(i.Instance):
		return running
	}
	return starting
}

// isSteady reports whether it simply runs, as most do most of the time. No step has anything to do for it then.
func (i *instance) isSteady() bool {
	c := i.held
	return c != nil && c.gone == nil && c.isConnected() && is[ordered](c.run) && i.phase() == running && i.GetSuccessor() == ""
}

func isRunning(i *pb.Instance) bool { return i.GetState() == appstate.Running }

func isActive(i *pb.Instance) bool { return !appstate.Ended(i) }

func (i *instance) host() string { return appstate.Host(i.GetContainer().GetNode()) }

// keepEnded is how many ended instances stay listed, unless more than that were once active together.
const keepEnded = 1000

// add creates the next instance of an open slot.
func (s *Supervisor) add(slot *slot) *instance {
	return s.addNumbered(slot, slot.service.GetNextNumber())
}

func (s *Supervisor) addNumbered(slot *slot, number int64) *instance {
	svc := slot.service
	i := &instance{service: svc, slot: slot, Instance: &pb.Instance{
		Id: fmt.Sprintf("%s_%d", svc.GetName(), number), Service: svc.GetName(), Number: number,
		Rank: slot.GetRank(), Env: slot.GetEnv(), Restarts: slot.GetRestarts(), Worker: svc.tasks != nil,
		State: appstate.Waiting, CreatedAt: s.now,
	}}
	i.setTemplate(slot.template())
	svc.NextNumber = max(svc.GetNextNumber(), number+1)
	svc.active = append(svc.active, i)
	slot.instances = append(slot.instances, i)
	s.instances[i.GetId()] = i
	s.peak = max(s.peak, len(s.instances)-len(s.ended))
	s.markChanged(i)
	s.markSlotChanged(slot)
	return i
}

// setEnded is the one place where an instance reaches a final state. It also forgets the oldest ended instances.
func (s *Supervisor) setEnded(i *instance, state pb.InstanceState, message string) {
	i.State = state
	i.EndedAt = cmp.Or(i.GetEndedAt(), s.lastSeen(i))
	i.ExitMessage = message
	i.Awaits = ""
	s.markChanged(i)
	i.slot.instances = slices.DeleteFunc(i.slot.instances, func(other *instance) bool { return other == i })
	s.ended = append(s.ended, i)
	for len(s.ended) > max(keepEnded, s.peak) && !s.isEnding() {
		oldest := s.ended[0].GetId()
		s.ended[0] = nil
		s.ended = s.ended[1:]
		delete(s.instances, oldest)
		s.forgotten = append(s.forgotten, oldest)
	}
}

// lastSeen is when an instance was last known to run, which may be well before its end was confirmed.
func (s *Supervisor) lastSeen(i *instance) int64 {
	if i.held == nil {
		return s.now
	}
	if run, ok := i.held.run.(exited); ok {
		return run.at
	}
	return cmp.Or(i.held.silentSince(), s.now)
}

// failures returns the failed instances that satisfy the test, oldest first. It leaves out those from before the
// application was last retried from scratch.
func (s *Supervisor) failures(test func(*instance) bool) []*pb.Instance {
	var found []*pb.Instance
	for _, i := range s.ended {
		if i.GetFailure() != nil && i.GetNumber() >= i.service.GetFirstNumber() && test(i) {
			found = append(found, i.Instance)
		}
	}
	slices.SortStableFunc(found, byEnd)
	return found
}

func byEnd(a, b *pb.Instance) int { return cmp.Compare(a.GetEndedAt(), b.GetEndedAt()) }

func (s *Supervisor) subject(i *instance) verdict.Subject {
	subject := subjectOf(i.GetService(), *i.spec(), i.GetEnv())
	subject.Rank = int(i.GetRank())
	return subject
}

func subjectOf(name string, service spec.Service, ownEnv map[string]string) verdict.Subject {
	env := map[string]string{}
	maps.Copy(env, service.Env)
	maps.Copy(env, ownEnv)
	isGiven := func(field string) bool { return field != "" && field != spec.None }
	return verdict.Subject{
		Service: name, Env: env, Memory: service.Resources.Memory, HasWorkdir: isGiven(service.Workdir), HasPython: isGiven(service.Python),
	}
}
