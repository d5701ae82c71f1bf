package appstate

import (
	"strings"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Short names for the phases of an update.
const (
	UpdateRolling     = pb.UpdatePhase_UPDATE_PHASE_ROLLING
	UpdateRollingBack = pb.UpdatePhase_UPDATE_PHASE_ROLLING_BACK
	UpdateDone        = pb.UpdatePhase_UPDATE_PHASE_DONE
	UpdateRolledBack  = pb.UpdatePhase_UPDATE_PHASE_ROLLED_BACK
	UpdateAbandoned   = pb.UpdatePhase_UPDATE_PHASE_ABANDONED
)

// PhaseName spells the phase of an update, such as ROLLED_BACK.
func PhaseName(phase pb.UpdatePhase) string {
	return strings.TrimPrefix(phase.String(), "UPDATE_PHASE_")
}

// LastUpdate returns nil if there has been none.
func LastUpdate(app *pb.Application) *pb.Update {
	if updates := app.GetUpdates(); len(updates) > 0 {
		return updates[len(updates)-1]
	}
	return nil
}

// UpdateUnderWay returns the update that is rolling, forward or back, or nil.
func UpdateUnderWay(app *pb.Application) *pb.Update {
	if last := LastUpdate(app); last != nil && last.GetPhase() <= UpdateRollingBack {
		return last
	}
	return nil
}

// Version returns the version that users see for the number of an update. The submitted spec is version 1.
func Version(updateNumber int32) int { return int(updateNumber) + 1 }
