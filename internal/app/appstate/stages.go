package appstate

import pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"

// Short names for the phases of a service's stage.
const (
	StageBegun       = pb.StagePhase_STAGE_PHASE_BEGUN
	StageWaiting     = pb.StagePhase_STAGE_PHASE_WAITING
	StageSkipped     = pb.StagePhase_STAGE_PHASE_SKIPPED
	StageDoneEarlier = pb.StagePhase_STAGE_PHASE_DONE_EARLIER
)

// SkipIfWaiting marks a service as skipped if its application ends before its stage has begun.
func SkipIfWaiting(service *pb.Service) {
	if service.GetStage().GetPhase() == StageWaiting {
		service.Stage.Phase = StageSkipped
		service.Stage.Reason = "the application ended first"
	}
}
