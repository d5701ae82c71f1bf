package page

import (
	"strings"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

type taskCounts struct {
	Total     int32 `json:"total"`
	Succeeded int32 `json:"succeeded"`
	Failed    int32 `json:"failed"`
	Running   int32 `json:"running"`
}

// addStage says how the service stands as a whole. Its instances must have been added.
func (s *service) addStage(from *pb.Service, outcome *pb.Outcome) {
	s.After = from.GetStage().GetAfter()
	s.Reason = from.GetStage().GetReason()
	if t := from.GetTasks(); t != nil {
		s.Tasks = &taskCounts{Total: t.GetTotal(), Succeeded: t.GetSucceeded(), Failed: t.GetFailed(), Running: t.GetRunning()}
	}
	blamed := outcome.GetStatus() == pb.FinalStatus_FINAL_STATUS_FAILED && outcome.GetVerdict().GetService() == s.Name
	switch phase := from.GetStage().GetPhase(); {
	case phase == appstate.StageSkipped:
		s.State = "SKIPPED"
	case phase == appstate.StageWaiting:
		s.State = "WAITING"
	case from.GetFailure() != nil || blamed:
		s.State = "FAILED"
	case s.Running > 0:
		s.State = "RUNNING"
	case s.Pending == 0 && from.GetRankFinished() && from.GetSucceeded():
		s.State = "SUCCEEDED"
	case outcome != nil:
		s.State = "KILLED"
	case s.Pending == 0 && from.GetRankFinished():
		s.State = "FAILED"
	default:
		s.State = "WAITING"
	}
}

// keepsOutputs reports whether any of a service's outputs go to the folder that yarnctl has for them.
func keepsOutputs(app *pb.Application, service *pb.Service) bool {
	for _, folder := range service.GetOutputFolders() {
		if strings.HasSuffix(folder, "/outputs/"+app.GetId()+"/"+service.GetName()) {
			return true
		}
	}
	return false
}
