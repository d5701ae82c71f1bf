package appstate

import (
	"net"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Short names for the states of an instance, in the order in which it passes through them.
const (
	Waiting    = pb.InstanceState_INSTANCE_STATE_WAITING
	Requested  = pb.InstanceState_INSTANCE_STATE_REQUESTED
	Localizing = pb.InstanceState_INSTANCE_STATE_LOCALIZING
	Running    = pb.InstanceState_INSTANCE_STATE_RUNNING
	Succeeded  = pb.InstanceState_INSTANCE_STATE_SUCCEEDED
	Failed     = pb.InstanceState_INSTANCE_STATE_FAILED
	Killed     = pb.InstanceState_INSTANCE_STATE_KILLED
)

// StateName spells a state as Skein does, such as RUNNING.
func StateName(state pb.InstanceState) string {
	return strings.TrimPrefix(state.String(), "INSTANCE_STATE_")
}

// StatusName spells a final status as YARN does, such as SUCCEEDED.
func StatusName(status pb.FinalStatus) string {
	return strings.TrimPrefix(status.String(), "FINAL_STATUS_")
}

// Pending reports whether the instance has yet to start its script.
func Pending(i *pb.Instance) bool { return i.GetState() < Running }

// Ended reports whether the instance is in a final state.
func Ended(i *pb.Instance) bool { return i.GetState() > Running }

// Wanted reports whether the instance holds a rank: it has not ended, and is not being stopped or replaced.
func Wanted(i *pb.Instance) bool { return !Ended(i) && i.GetStop() == nil && i.GetSuccessor() == "" }

// Ready reports whether the instance can serve.
func Ready(i *pb.Instance) bool { return i.GetState() == Running && i.GetReadyAt() != 0 }

// Starting reports whether the instance has yet to become ready.
func Starting(i *pb.Instance) bool { return !Ended(i) && !Ready(i) }

// Host returns the host of a node's name. YARN places and excludes containers by host.
func Host(node string) string {
	if host, _, err := net.SplitHostPort(node); err == nil {
		return host
	}
	return node
}

// Conclude returns the state as it is kept once the application is over. Whatever was still going ended
// with the application, and no instance's own variables remain, since they may be secret. The samples and
// the tries are left out, since they have files of their own.
func Conclude(state *pb.State, outcome *pb.Outcome) *pb.State {
	final := &pb.State{Application: &pb.Application{}}
	proto.Merge(final, &pb.State{Application: state.GetApplication(), Services: state.GetServices(), Instances: state.GetInstances()})
	for _, service := range final.GetServices() {
		SkipIfWaiting(service)
		if service.GetTasks() != nil {
			service.Tasks.Running = 0
		}
	}
	if update := UpdateUnderWay(final.GetApplication()); update != nil {
		update.Phase = UpdateAbandoned
		update.EndedAt = outcome.GetAt()
	}
	final.Application.Outcome = outcome
	final.Application.PendingFailure = nil
	for _, instance := range final.GetInstances() {
		instance.Env = nil
		instance.Awaits = ""
		instance.Task = nil
		if !Ended(instance) {
			instance.State = Killed
			instance.EndedAt = outcome.GetAt()
			instance.ExitMessage = "the application ended"
		}
	}
	return final
}
