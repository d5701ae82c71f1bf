// Package rerun works out which services and tasks of an ended application need not run again. It has no I/O.
package rerun

import (
	"maps"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Plan returns what may be left out, and whether anything may not. A service runs again if it did not succeed, and so does
// whatever is after one that runs, starts with it, or serves it. Of a service whose input has not changed, the tasks that
// succeeded stay done.
func Plan(id string, services map[string]spec.Service, state *pb.State, all []tasks.Task) (earlier *pb.Earlier, unfinished bool) {
	runs := map[string]bool{}
	for name := range services {
		runs[name] = !succeeded(state, name)
		unfinished = unfinished || (runs[name] && !wasStoppedBySuccess(state, services, name))
	}
	inputChanged := propagate(services, runs)
	earlier = &pb.Earlier{AppId: id, Tasks: map[string][]byte{}}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		if !runs[name] && name != spec.MasterService {
			earlier.Services = append(earlier.Services, name)
		}
	}
	for _, task := range all {
		if task.State == tasks.StateSucceeded && !inputChanged[task.Service] && services[task.Service].Tasks != nil {
			earlier.Tasks[task.Service] = tasks.Set(earlier.GetTasks()[task.Service], task.Index)
		}
	}
	return earlier, unfinished
}

// propagate adds to runs what must run with them, and returns those whose input changes, so that none of their work stays.
func propagate(services map[string]spec.Service, runs map[string]bool) map[string]bool {
	inputChanged := map[string]bool{}
	for changed := true; changed; {
		changed = false
		mark := func(set map[string]bool, name string) {
			changed = changed || !set[name]
			set[name] = true
		}
		for name, service := range services {
			for needed := range service.After {
				if runs[needed] {
					mark(runs, name)
					mark(inputChanged, name)
				}
			}
			for other := range services {
				if runs[name] && (slices.Contains(service.Depends, other) || (service.Gang && services[other].Gang)) {
					mark(runs, other)
				}
			}
		}
	}
	return inputChanged
}

// succeeded reports whether all of a service's work is done.
func succeeded(state *pb.State, name string) bool {
	at := slices.IndexFunc(state.GetServices(), func(s *pb.Service) bool { return s.GetName() == name })
	if at < 0 {
		return false
	}
	service := state.GetServices()[at]
	switch counts := service.GetTasks(); {
	case counts != nil:
		return counts.GetSucceeded() == counts.GetTotal()
	case service.GetStage().GetPhase() == appstate.StageDoneEarlier:
		return true
	case !service.GetSucceeded() || service.GetFailure() != nil || service.GetOutputsLost() != nil:
		return false
	}
	last := map[int32]*pb.Instance{}
	for _, i := range state.GetInstances() {
		if i.GetService() == name && i.GetRank() < service.GetSize() && i.GetNumber() >= last[i.GetRank()].GetNumber() {
			last[i.GetRank()] = i
		}
	}
	return !slices.ContainsFunc(slices.Collect(maps.Values(last)), func(i *pb.Instance) bool { return i.GetState() != appstate.Succeeded })
}

// wasStoppedBySuccess reports whether a service only served others, and was stopped because the application had succeeded.
func wasStoppedBySuccess(state *pb.State, services map[string]spec.Service, name string) bool {
	failed := func(i *pb.Instance) bool { return i.GetService() == name && i.GetFailure().GetCharged() }
	return state.GetApplication().GetOutcome().GetStatus() == pb.FinalStatus_FINAL_STATUS_SUCCEEDED &&
		services[name].Tasks == nil && len(services[name].After) == 0 && !slices.ContainsFunc(state.GetInstances(), failed)
}
