package page

import (
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// update is the latest update or restart.
type update struct {
	Version int    `json:"version"`
	Restart bool   `json:"restart"`
	Phase   string `json:"phase"`
	Started int64  `json:"started"`
	Ended   int64  `json:"ended"`
	// Verdict says why it is rolled back, and Culprit is the instance that failed, if one did.
	Verdict string `json:"verdict"`
	Culprit string `json:"culprit"`
	// Services is empty once it has ended.
	Services []rollout `json:"services"`
}

// rollout counts a service's instances that are ready on the version toward which it is moving.
type rollout struct {
	Name    string `json:"name"`
	Done    int    `json:"done"`
	Wanted  int32  `json:"wanted"`
	Removed bool   `json:"removed"`
}

func describeUpdate(state *pb.State) *update {
	last := appstate.LastUpdate(state.GetApplication())
	if last == nil {
		return nil
	}
	u := &update{
		Version: appstate.Version(last.GetNumber()), Restart: last.GetRestart(), Phase: appstate.PhaseName(last.GetPhase()),
		Started: last.GetStartedAt(), Ended: last.GetEndedAt(), Verdict: headline(last.GetVerdict()), Culprit: last.GetVerdict().GetInstance(),
	}
	for _, r := range appstate.UpdateUnderWay(state.GetApplication()).GetServices() {
		u.Services = append(u.Services, describeRollout(r, last.GetPhase() == appstate.UpdateRollingBack, state.GetInstances()))
	}
	return u
}

func describeRollout(r *pb.Rollout, back bool, instances []*pb.Instance) rollout {
	shown := rollout{Name: r.GetService(), Wanted: r.GetToSize(), Removed: r.GetRemoved()}
	if back {
		shown.Wanted = r.GetFromSize()
		shown.Removed = r.GetAdded()
	}
	for _, i := range instances {
		// Templates are numbered as they are made, so one that a memory kill has enlarged comes after its base.
		isNew := i.GetTemplate() >= r.GetToTemplate()
		arrived := isNew != back || r.GetFromTemplate() == r.GetToTemplate()
		if i.GetService() == r.GetService() && appstate.Ready(i) && arrived {
			shown.Done++
		}
	}
	return shown
}
