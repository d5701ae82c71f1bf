package supervisor

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// populate gives a service the instances that its spec starts with, or has it wait for its stage.
func (s *Supervisor) populate(svc *service) {
	svc.Size = int32(*svc.spec.Instances)
	earlier := s.revision.Manifest.GetEarlier()
	switch {
	case slices.Contains(earlier.GetServices(), svc.GetName()):
		svc.Stage = &pb.Stage{Phase: appstate.StageDoneEarlier, Reason: "it succeeded in " + earlier.GetAppId()}
		svc.RankFinished = true
		svc.Succeeded = true
	case s.hasStage(svc):
		svc.Stage = &pb.Stage{Phase: appstate.StageWaiting, After: slices.Sorted(maps.Keys(svc.spec.After))}
	default:
		s.openRanks(svc)
	}
}

// hasStage reports whether a service is after another, or depends on one that is. A gang waits as one.
func (s *Supervisor) hasStage(svc *service) bool {
	seen := map[*service]bool{}
	var waits func(*service) bool
	waits = func(svc *service) bool {
		if seen[svc] {
			return false
		}
		seen[svc] = true
		return len(svc.spec.After) > 0 || slices.ContainsFunc(s.startsWith(svc), waits)
	}
	return waits(svc)
}

// startsWith returns the services that must have begun their stage for this one to ask for containers.
func (s *Supervisor) startsWith(svc *service) (others []*service) {
	for _, member := range svc.group.together(svc) {
		for _, name := range member.spec.Depends {
			others = append(others, s.service(name))
		}
	}
	return others
}

func (s *Supervisor) openRanks(svc *service) {
	count := int(svc.GetSize())
	if svc.tasks != nil {
		count = min(count, svc.tasks.left())
	}
	for rank := range count {
		s.open(svc.slot(int32(rank)), nil)
	}
}

func (svc *service) isWaiting() bool { return svc.GetStage().GetPhase() == appstate.StageWaiting }

func (svc *service) isSkipped() bool { return svc.GetStage().GetPhase() == appstate.StageSkipped }

// hasEnded reports whether the service has nothing left to run.
func (svc *service) hasEnded() bool {
	return svc.GetRankFinished() && !svc.GetSuspended() && !svc.isWaiting() && !svc.isBusy()
}

// hasSucceeded means something only once the service has ended.
func (svc *service) hasSucceeded() bool {
	return svc.GetSucceeded() && svc.GetOutputsLost() == nil && (svc.GetFailure() == nil || svc.isFailureAllowed())
}

// advanceStages begins or skips each service whose wait is over.
func (s *Supervisor) advanceStages() {
	for moved := !s.isEnding(); moved; {
		moved = false
		for _, svc := range s.services {
			if !svc.isWaiting() {
				continue
			}
			switch phase, reason := s.stageOf(svc); phase {
			case appstate.StageBegun:
				s.beginStage(svc)
			case appstate.StageSkipped:
				svc.RankFinished = true
				svc.Suspended = false
				fallthrough
			default:
				svc.Stage.Phase = phase
				svc.Stage.Reason = reason
			}
			moved = moved || !svc.isWaiting()
		}
	}
}

func (s *Supervisor) beginStage(svc *service) {
	svc.Stage.Phase = appstate.StageBegun
	svc.Stage.Reason = ""
	svc.Stage.BeganAt = s.now
	s.openRanks(svc)
	s.reviewTasks(svc) // they may all be done, from an earlier attempt
}

// stageOf says what a waiting service should do now, and why.
func (s *Supervisor) stageOf(svc *service) (pb.StagePhase, string) {
	var awaited []string
	for _, name := range svc.GetStage().GetAfter() {
		switch other := s.service(name); {
		case !other.hasEnded() && !other.isWaiting() && !other.isBusy():
			awaited = append(awaited, name+" (which has no instances: scale it up)")
		case !other.hasEnded():
			awaited = append(awaited, name)
		case svc.spec.After[name] == spec.AfterSucceeded && !other.hasSucceeded():
			return appstate.StageSkipped, other.whyNotSucceeded()
		}
	}
	for _, other := range s.startsWith(svc) {
		if other.isSkipped() || (other.GetFailure() != nil && !other.GetUp()) {
			return appstate.StageSkipped, other.whyNotSucceeded()
		}
		if other.isWaiting() {
			awaited = append(awaited, "the start of "+other.GetName())
		}
	}
	if len(awaited) > 0 {
		return appstate.StageWaiting, "waits for " + strings.Join(awaited, ", ")
	}
	return appstate.StageBegun, ""
}

func (svc *service) whyNotSucceeded() string {
	switch {
	case svc.isSkipped():
		return svc.GetName() + " was skipped"
	case svc.GetFailure() != nil || svc.GetOutputsLost() != nil:
		return svc.GetName() + " failed"
	}
	return "no instance of " + svc.GetName() + " succeeded"
}

// laterStages returns the services that are after this one, however indirectly.
func (s *Supervisor) laterStages(svc *service) []*service {
	found := slices.Clone(svc.group.together(svc))
	own := len(found)
	for n := 0; n < len(found); n++ { // the list grows
		for _, other := range s.services {
			if _, waits := other.spec.After[found[n].GetName()]; waits && !other.GetRemoved() && !slices.Contains(found, other) {
				found = append(found, other)
			}
		}
	}
	return found[own:]
}

// failIfSkipped turns a success into a failure if a stage that should have run has not.
func (s *Supervisor) failIfSkipped(among []*service) bool {
	at := slices.IndexFunc(among, (*service).isSkipped)
	if at < 0 {
		return false
	}
	svc := among[at]
	v := &pb.Verdict{Cause: verdict.Exit, Service: svc.GetName(), Message: svc.describeSkip()}
	if failed := s.failures(func(i *instance) bool { return i.GetFailure().GetCharged() }); len(failed) > 0 {
		v = verdict.Decide(v.GetMessage(), failed, nil)
	}
	for _, other := range s.services {
		v = cmp.Or(other.GetOutputsLost(), other.GetFailure(), v)
	}
	s.failApplication(v, false)
	return true
}

func (svc *service) describeSkip() string {
	return svc.GetName() + " was skipped, because " + svc.GetStage().GetReason()
}

// skippedNotes names the stages that did not run, for the diagnostics.
func (s *Supervisor) skippedNotes() (notes []string) {
	for _, svc := range s.services {
		if svc.isSkipped() && svc.GetName() != s.app.GetOutcome().GetVerdict().GetService() {
			notes = append(notes, svc.describeSkip()+".")
		}
	}
	return notes
}
