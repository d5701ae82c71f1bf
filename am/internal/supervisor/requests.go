package supervisor

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// A request counts as made before the events that no round has dealt with yet, as if those had come a moment later.

// The kinds of refusal, for errors.Is.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid request")
	ErrEnding   = errors.New("the application is ending")
)

// Wanted returns a service's instances that have not ended and are not on their way out. They are the supervisor's
// own: the caller must not change them, nor keep them past its request.
func (s *Supervisor) Wanted(service string) []*pb.Instance {
	var wanted []*pb.Instance
	if svc := s.service(service); svc != nil {
		for _, i := range svc.active {
			if appstate.Wanted(i.Instance) {
				wanted = append(wanted, i.Instance)
			}
		}
	}
	return wanted
}

// Scale sets a service's number of ranks, and returns the instances that it added or stopped. Ranks that are done
// count, and do not run again. The victims are the first to be stopped. A count of 0 suspends the service.
func (s *Supervisor) Scale(now time.Time, service string, want int, victims []string) ([]*pb.Instance, error) {
	return s.scale(now, service, want, victims, true)
}

// ScaleLive is like Scale, but leaves the ranks that are done out of the count.
func (s *Supervisor) ScaleLive(now time.Time, service string, want int, victims []string) ([]*pb.Instance, error) {
	return s.scale(now, service, want, victims, false)
}

func (s *Supervisor) scale(now time.Time, service string, want int, victims []string, countDone bool) ([]*pb.Instance, error) {
	svc, err := s.scalable(now, service)
	if err != nil {
		return nil, err
	}
	if err := s.checkCount(svc, want); err != nil {
		return nil, err
	}
	for _, id := range victims {
		if i := s.instances[id]; i == nil || i.service != svc {
			return nil, errkind.Errorf(ErrNotFound, "%s has no instance %q; yarnctl ps lists them", svc.GetName(), id)
		}
	}
	changed := s.resize(svc, want, victims, countDone)
	states := make([]*pb.Instance, len(changed))
	for n, i := range changed {
		states[n] = proto.CloneOf(i.Instance)
	}
	return states, nil
}

// resize returns the instances that it added or stopped. The size of a service with tasks only limits its workers, and
// that of one that waits for its stage is what it will start with.
func (s *Supervisor) resize(svc *service, want int, victims []string, countDone bool) []*instance {
	if svc.tasks != nil || svc.isWaiting() {
		svc.Size = int32(want)
		svc.Suspended = want == 0
		return nil
	}
	have := slices.DeleteFunc(slices.Clone(svc.slots), func(slot *slot) bool { return !slot.isOpen() && (!countDone || !slot.counts()) })
	var changed []*instance
	if want >= len(have) {
		changed = s.grow(svc, want-len(have), nil, countDone)
	} else {
		changed = s.shrink(have, len(have)-want, victims)
	}
	svc.Suspended = want == 0
	svc.Size = 0
	for _, slot := range svc.slots {
		if slot.counts() {
			svc.Size = slot.GetRank() + 1
		}
	}
	return changed
}

// ranks returns the count that scaling would take the service to have.
func (svc *service) ranks() (count int) {
	if svc.tasks != nil || svc.isWaiting() {
		return int(svc.GetSize())
	}
	for _, slot := range svc.slots {
		if slot.counts() {
			count++
		}
	}
	return count
}

// Add adds one instance with variables of its own, which its replacements keep.
func (s *Supervisor) Add(now time.Time, service string, env map[string]string) (*pb.Instance, error) {
	svc, err := s.scalable(now, service)
	if err != nil {
		return nil, err
	}
	if err := s.checkCount(svc, svc.count(appstate.Wanted)+1); err != nil {
		return nil, err
	}
	if svc.tasks != nil || svc.isWaiting() {
		return nil, errkind.Errorf(ErrInvalid, "%s runs tasks or waits for its stage, so it takes no single instance; use yarnctl scale", service)
	}
	if err := spec.CheckEnv(env); err != nil {
		return nil, errkind.Errorf(ErrInvalid, "%v", err)
	}
	return proto.CloneOf(s.grow(svc, 1, env, false)[0].Instance), nil
}

// Kill stops one instance, which is not replaced. A member of the gang is replaced, at no charge, and restarts the
// gang if that has started. An instance that has ended already is left as it is.
func (s *Supervisor) Kill(now time.Time, id string) error { return s.kill(now, id, slotKilled) }

// Withdraw is like Kill, but the instance's work is not wanted, so the application can succeed without it.
func (s *Supervisor) Withdraw(now time.Time, id string) error { return s.kill(now, id, slotVacant) }

func (s *Supervisor) kill(now time.Time, id string, phase pb.SlotPhase) error {
	s.now = now.UnixMilli()
	i := s.instances[id]
	switch {
	case i == nil:
		return errkind.Errorf(ErrNotFound, "there is no instance %q; yarnctl ps lists them", id)
	case i.GetService() == spec.MasterService:
		return errkind.Errorf(ErrInvalid, "the master's script ends with the application; use yarnctl stop")
	case i.phase() != ended:
		i.service.group.kill(i, phase)
	}
	return nil
}

// SetSuspended says whether a service with no instances keeps the application running. Its next instance resumes it.
func (s *Supervisor) SetSuspended(service string, suspended bool) {
	if svc := s.service(service); svc != nil {
		svc.Suspended = suspended
	}
}

// SetProgress records how far the application has come, from 0 to 1.
func (s *Supervisor) SetProgress(progress float32) error {
	if !(progress >= 0 && progress <= 1) { // written so that NaN fails too
		return errkind.Errorf(ErrInvalid, "progress must be between 0 and 1, not %v", progress)
	}
	s.app.Progress = progress
	return nil
}

// Shutdown ends the application gracefully. An end that is decided already stands.
func (s *Supervisor) Shutdown(now time.Time, status pb.FinalStatus, message string) error {
	s.now = now.UnixMilli()
	outcome := &pb.Outcome{Status: status, At: s.now, Diagnostics: verdict.Truncate(cmp.Or(message, "Stopped on request."))}
	switch status {
	case pb.FinalStatus_FINAL_STATUS_SUCCEEDED:
	case pb.FinalStatus_FINAL_STATUS_FAILED:
		outcome.Verdict = &pb.Verdict{Cause: verdict.Exit, Message: outcome.GetDiagnostics()}
		outcome.Retry = s.mayRetry()
	case pb.FinalStatus_FINAL_STATUS_KILLED:
		outcome.Verdict = &pb.Verdict{Cause: verdict.Killed, Message: outcome.GetDiagnostics()}
	default:
		return errkind.Errorf(ErrInvalid, "the final status must be SUCCEEDED, FAILED or KILLED")
	}
	if s.pendingFailure() != nil {
		s.failApplication(s.buildVerdict(s.pendingFailure()), true)
	}
	if status == pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		s.succeed(outcome.GetDiagnostics())
	} else {
		s.setOutcome(outcome)
	}
	if status != pb.FinalStatus_FINAL_STATUS_FAILED && !s.finished {
		// Whoever asks for the end does not want another attempt.
		s.app.Outcome.Retry = false
	}
	return nil
}

// named returns a service that a request may name.
func (s *Supervisor) named(name string) (*service, error) {
	svc := s.service(name)
	if svc == nil || name == spec.MasterService || svc.GetRemoved() {
		var names []string
		for _, svc := range s.services {
			if svc.GetName() != spec.MasterService && !svc.GetRemoved() {
				names = append(names, svc.GetName())
			}
		}
		return nil, errkind.Errorf(ErrNotFound, "there is no service %q; the application has: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	return svc, nil
}

func (s *Supervisor) scalable(now time.Time, name string) (*service, error) {
	s.now = now.UnixMilli()
	svc, err := s.named(name)
	if err != nil {
		return nil, err
	}
	if err := svc.group.checkScalable(svc); err != nil {
		return nil, err
	}
	if s.isEnding() {
		return nil, ErrEnding
	}
	if svc.hasFailed() {
		return nil, errkind.Errorf(ErrInvalid, "%s has failed or was skipped, so it cannot be scaled", name)
	}
	return svc, nil
}

func (s *Supervisor) checkCount(svc *service, count int) error {
	most := spec.MaxInstances
	for _, other := range s.services {
		if other != svc && other.GetName() != spec.MasterService {
			most -= other.count(appstate.Wanted)
		}
	}
	if count < 0 || count > most {
		return errkind.Errorf(ErrInvalid, "%s cannot have %d instances; the range is 0 to %d", svc.GetName(), count, most)
	}
	return nil
}
