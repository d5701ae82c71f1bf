package supervisor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Which outputs were saved or lost is recorded in the service, because old instances are dropped from the state.

func (svc *service) recordOutputs(outputs []string) {
	svc.OutputsLeft = slices.Compact(slices.Sorted(slices.Values(slices.Concat(svc.GetOutputsLeft(), outputs))))
}

const couldNotSave = "could not save its outputs"

// recordLostWork keeps the verdict on the first instance whose work is lost for good.
func (s *Supervisor) recordLostWork(i *instance, headline string, failure *pb.Failure) {
	if i.service.GetOutputsLost() == nil {
		i.service.OutputsLost = lostWork(i, headline, failure)
	}
}

func lostWork(i *instance, headline string, failure *pb.Failure) *pb.Verdict {
	culprit := proto.CloneOf(i.Instance)
	culprit.Failure = failure
	return verdict.Decide(i.GetService()+" "+headline, []*pb.Instance{culprit}, nil)
}

// failIfOutputsLost turns a success into a failure. The success may have been decided before the last uploads ended.
func (s *Supervisor) failIfOutputsLost() {
	if s.app.GetOutcome().GetStatus() != pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		return
	}
	var lost *pb.Verdict
	for _, svc := range s.services {
		lost = cmp.Or(lost, svc.GetOutputsLost())
		for _, slot := range svc.slots {
			lost = cmp.Or(lost, slot.GetOutputsLost())
		}
	}
	if lost != nil {
		s.app.Outcome = verdict.Conclude(s.app, pb.FinalStatus_FINAL_STATUS_FAILED, lost, time.UnixMilli(s.now))
	}
}

// noteWhatIsMissing adds to the diagnostics the stages that did not run, and the outputs that no instance produced.
// Every instance must have ended.
func (s *Supervisor) noteWhatIsMissing() {
	notes := s.skippedNotes()
	for _, svc := range s.services {
		missing := slices.DeleteFunc(slices.Sorted(maps.Keys(svc.spec.Outputs)), func(output string) bool {
			return slices.Contains(svc.GetOutputsLeft(), output)
		})
		// A failure before any script ran explains them already.
		ran := svc.GetStage().GetPhase() == appstate.StageBegun && !svc.GetRemoved()
		if len(missing) > 0 && ran && (svc.GetStarted() || s.app.GetOutcome().GetStatus() == pb.FinalStatus_FINAL_STATUS_SUCCEEDED) {
			notes = append(notes, verdict.Missing(svc.GetName(), missing))
		}
	}
	s.app.Outcome.Diagnostics = verdict.WithNotes(s.app.GetOutcome().GetDiagnostics(), notes)
}
