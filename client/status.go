package client

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Report returns what the ResourceManager knows of the application. Unlike [Application.Status] it asks neither
// the master nor HDFS, so it is cheap enough to poll.
func (a *Application) Report(ctx context.Context) (*Report, error) {
	r, err := a.platform.report(ctx, a.id)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	return &r.Report, nil
}

// Status returns the application's state, its services, and why it is waiting or why it failed. If neither
// the master nor HDFS can be asked, it has only what YARN knows, and a warning says so.
func (a *Application) Status(ctx context.Context) (*Status, error) {
	o, err := a.observe(ctx)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	return o.status(time.Now()), nil
}

// Instances lists the application's instances by service and number, ended ones included.
func (a *Application) Instances(ctx context.Context) ([]Instance, error) {
	o, err := a.observe(ctx)
	if err != nil {
		return nil, kinds.Classify(err)
	}
	if err := o.missingState(); err != nil {
		return nil, err
	}
	a.notifyWarnings(o)
	return toInstances(o.state, o.state.GetInstances()), nil
}

func (o *observation) status(now time.Time) *Status {
	s := &Status{Report: o.Report, Services: map[string]ServiceStatus{}, Warnings: append([]string{}, o.warnings...)}
	for _, service := range o.state.GetServices() {
		if !service.GetRemoved() {
			s.Services[service.GetName()] = toServiceStatus(service, now)
		}
		if len(service.GetOutputsLeft()) > 0 || service.GetStage().GetPhase() == appstate.StageDoneEarlier || service.GetTasks().GetDoneEarlier() > 0 {
			s.Outputs = append(s.Outputs, service.GetOutputFolders()...)
		}
	}
	s.Outputs = append([]string{}, slices.Compact(slices.Sorted(slices.Values(s.Outputs)))...)
	s.Version = appstate.Version(o.state.GetApplication().GetUpdateNumber())
	s.Update = toUpdateStatus(appstate.LastUpdate(o.state.GetApplication()))
	for _, i := range o.state.GetInstances() {
		counts, listed := s.Services[i.GetService()]
		if !listed {
			continue
		}
		if appstate.Wanted(i) {
			counts.Wanted++
		}
		if appstate.Pending(i) {
			counts.Pending++
		} else if !appstate.Ended(i) {
			counts.Running++
		}
		s.Services[i.GetService()] = counts
	}
	delete(s.Services, spec.MasterService)

	if !o.State.Ended() {
		if o.api != nil {
			s.Progress = float64(o.state.GetApplication().GetProgress())
		}
		s.TokensEndAt = toTime(o.state.GetApplication().GetTokensEndAt())
		if !s.TokensEndAt.IsZero() && s.TokensEndAt.Before(now) {
			s.Warnings = append(s.Warnings, "its tokens have ended, so new containers cannot fetch their files; submit it again with --keytab and --renew-tokens")
		}
		s.WaitingReason = appstate.Describe(o.waits(now), now)
		if o.State != StateRunning {
			s.Diagnostics = "" // the scheduler's remarks, which the waiting reason puts into words
		}
		return s
	}
	outcome := o.state.GetApplication().GetOutcome()
	if outcome == nil {
		outcome = o.outcome()
	}
	s.Diagnostics = outcome.GetDiagnostics()
	if v := outcome.GetVerdict(); v != nil {
		s.Verdict = toVerdict(v)
		if o.stateErr != nil && o.State == StateFinished && o.FinalStatus == Failed {
			s.Verdict.Cause = CauseUnknown
		}
	}
	return s
}

func toServiceStatus(service *pb.Service, now time.Time) ServiceStatus {
	s := ServiceStatus{
		Failures: int(service.GetFailures()), MaxRestarts: int(service.GetMaxRestarts()), GrownMemory: spec.MiB(service.GetGrownMemoryMb()),
	}
	if stage := service.GetStage(); stage.GetPhase() != appstate.StageBegun {
		s.Stage = strings.TrimPrefix(stage.GetPhase().String(), "STAGE_PHASE_")
		s.Reason = stage.GetReason()
	}
	if t := service.GetTasks(); t != nil {
		s.Tasks = &TaskCounts{Total: int(t.GetTotal()), Succeeded: int(t.GetSucceeded()), Failed: int(t.GetFailed()), Running: int(t.GetRunning())}
		if ended := t.GetSucceeded() + t.GetFailed(); ended > t.GetDoneEarlier() && t.GetRunning() > 0 {
			each := now.Sub(time.UnixMilli(t.GetStartedAt())).Seconds() / float64(ended-t.GetDoneEarlier())
			s.Tasks.SecondsLeft = math.Ceil(max(each, 0) * float64(t.GetTotal()-ended))
		}
	}
	return s
}

func toUpdateStatus(u *pb.Update) *UpdateStatus {
	if u == nil {
		return nil
	}
	return &UpdateStatus{Version: appstate.Version(u.GetNumber()), Phase: appstate.PhaseName(u.GetPhase()), Restart: u.GetRestart(), Verdict: toVerdict(u.GetVerdict())}
}

func toVerdict(v *pb.Verdict) *Verdict {
	if v == nil {
		return nil
	}
	return &Verdict{
		Cause: Cause(v.GetCause()), Service: v.GetService(), Instance: v.GetInstance(), Node: v.GetNode(),
		ExitCode: optionalInt(v.ExitCode), Message: v.GetMessage(), Hint: v.GetHint(), Task: optionalInt(v.Task),
	}
}

// waits says what an application that has not ended is waiting for.
func (o *observation) waits(now time.Time) []appstate.Wait {
	if o.State != StateRunning {
		return []appstate.Wait{{Reason: o.masterObstacle(), Since: o.StartedAt}}
	}
	waits := appstate.Waits(o.state, now)
	idle := o.state != nil && o.state.GetApplication().GetOutcome() == nil &&
		!slices.ContainsFunc(o.state.GetInstances(), func(i *pb.Instance) bool { return !appstate.Ended(i) })
	if idle {
		since := o.StartedAt.UnixMilli()
		for _, i := range o.state.GetInstances() {
			since = max(since, i.GetEndedAt())
		}
		waits = append(waits, appstate.Wait{Reason: "no service has any instances; scale one up, or stop the application", Since: time.UnixMilli(since)})
	}
	return waits
}

// masterObstacle puts the scheduler's remarks on an application without a master into plain words.
func (r *report) masterObstacle() string {
	says := func(text string) bool { return strings.Contains(r.Diagnostics, text) }
	switch {
	case says("Queue's AM resource limit exceeded"), says("maximum AM resource"), says("maxAMShare"):
		return fmt.Sprintf("the queue %s has used up its share for application masters (AM resource limit); another application there must end first", r.Queue)
	case says("User's AM resource limit exceeded"):
		return fmt.Sprintf("%s has used up one user's share for application masters in the queue %s (AM resource limit); another of their applications must end first", r.User, r.Queue)
	case says("cluster resource is empty"):
		return "the cluster has no running node"
	case says("waiting for resources to be assigned for AM"), says("Last Node which was processed"):
		return fmt.Sprintf("the queue %s has not yet found room on a node for the master's container", r.Queue)
	case says("AM container is launched"), says("Scheduler has assigned a container for AM"):
		return "the master's node is fetching its files and starting it"
	case r.Attempt > 1:
		return fmt.Sprintf("YARN is starting attempt %d of the master", r.Attempt)
	}
	return "YARN has not started the master yet"
}

func toInstances(state *pb.State, instances []*pb.Instance) []Instance {
	obstacles := appstate.Obstacles(state)
	now := time.Now()
	converted := make([]Instance, len(instances))
	for n, i := range instances {
		message := i.GetExitMessage()
		if !appstate.Ended(i) && i.GetStop() != nil {
			message = "stopping: " + i.GetStop().GetReason()
		} else if appstate.Starting(i) {
			message, _ = appstate.WaitReason(i, obstacles[i.GetService()], now)
		}
		ports := map[string]int{}
		for name, port := range i.GetPlace().GetPorts() {
			ports[name] = int(port)
		}
		converted[n] = Instance{
			ID: i.GetId(), Service: i.GetService(), Rank: int(i.GetRank()), State: InstanceState(appstate.StateName(i.GetState())),
			Node: i.GetContainer().GetNode(), ContainerID: i.GetContainer().GetId(),
			Address: i.GetPlace().GetAddress(), Ports: ports, Ready: appstate.Ready(i),
			ExitCode: optionalInt(i.ExitCode), Message: message, Charged: i.GetFailure().GetCharged(), Restarts: int(i.GetRestarts()),
			Version: appstate.Version(i.GetUpdateNumber()), StartedAt: toTime(i.GetStartedAt()), EndedAt: toTime(i.GetEndedAt()),
		}
		if i.GetTask() != nil {
			converted[n].Task = new(int(i.GetTask().GetTask()))
		}
	}
	return converted
}

func optionalInt(code *int32) *int {
	if code == nil {
		return nil
	}
	return new(int(*code))
}

func toTime(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
