package supervisor

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// work is what the supervisor knows of a worker's tasks. Only results are saved: a new master learns the rest from the
// agents, and hands out nothing until it has heard them all.
type work struct {
	// task is nil while it has none.
	task *pb.RunningTask
	// sequence is that of the latest try that it was given.
	sequence int64
	// logEnd is the length of its log before that try.
	logEnd int64
	// finishing is set once it has been told that there is no more.
	finishing bool
}

// recordTries takes in the workers' reports. A result counts even if its worker has been given up.
func (s *Supervisor) recordTries() {
	for _, report := range s.news.tasks {
		svc := s.service(report.GetWorker().GetService())
		if svc == nil || svc.tasks == nil {
			continue
		}
		i := s.instances[report.GetWorker().GetInstance()]
		if i != nil && (i.held == nil || i.held.GetId() != report.GetWorker().GetContainer().GetId()) {
			i = nil
		}
		for _, result := range report.GetResults() {
			s.recordResult(svc, i, report.GetWorker(), result)
		}
		if i != nil && report.GetLatest().GetSequence() > i.held.work.sequence {
			s.resumeWork(i, report)
		}
	}
}

// resumeWork learns what an earlier master gave a worker.
func (s *Supervisor) resumeWork(i *instance, report *pb.TaskReport) {
	q, latest := i.service.tasks, report.GetLatest()
	i.held.work = work{sequence: latest.GetSequence(), logEnd: report.GetLogEnd()}
	if report.GetRunning() {
		i.held.work.task = latest
		if q.tasks[latest.GetTask()].state < taskRunning {
			q.set(latest.GetTask(), taskRunning)
		}
	}
	s.scheduleTriesSave()
}

// recordResult logs a try, unless the log has it. i is nil if the worker no longer has its container.
func (s *Supervisor) recordResult(svc *service, i *instance, worker *pb.Worker, result *pb.TaskResult) {
	w := s.tries.worker(worker)
	s.acknowledge(w)
	given, exit := result.GetTask(), result.GetExit()
	if given.GetSequence() <= w.sequence {
		return
	}
	try := &pb.Try{
		Worker: w.number, Sequence: given.GetSequence(), Task: given.GetTask(), StartedAt: given.GetStartedAt(),
		DurationMs: result.GetDurationMs(), LogStart: given.GetLogStart(), LogSize: new(result.GetLogSize()),
	}
	if exit.GetLaunchError() == "" {
		try.ExitCode = new(exit.GetCode())
	}
	if len(exit.GetOutputsLeft()) > 0 {
		svc.recordOutputs(exit.GetOutputsLeft())
	}
	var failure *pb.Failure
	switch {
	case exit.GetStopped() && i != nil:
		failure = s.stoppedTry(i)
	case exit.GetStopped():
		failure = verdict.OfLoss("it was stopped")
	case exit.GetCode() != 0 || exit.GetTimedOut() || exit.GetProbeFailure() != nil || exit.GetOutputsError() != "":
		failure = verdict.OfTask(subjectOf(svc.GetName(), svc.spec, nil), exit, time.Duration(svc.tasks.policy.Timeout))
	}
	unsaved := exit.GetCode() == 0 && exit.GetOutputsError() != "" && !exit.GetStopped()
	s.endTry(svc, i, try, failure, unsaved)
	if i != nil {
		i.held.work.logEnd = result.GetLogEnd()
	}
	if i != nil && i.slot.GetNodesLost() > 0 { // the script has shown that it does not bring its node down
		i.slot.NodesLost = 0
		s.markSlotChanged(i.slot)
	}
}

const reasonKilled = "killed on request"

// stoppedTry explains a try whose worker was stopped. Only a kill is meant for the task.
func (s *Supervisor) stoppedTry(i *instance) *pb.Failure {
	if i.GetStop().GetReason() == reasonKilled {
		return &pb.Failure{Cause: verdict.Exit, Summary: reasonKilled, Signature: reasonKilled}
	}
	return verdict.OfLoss(cmp.Or(i.GetStop().GetReason(), "it was stopped"))
}

// endWork ends the try of a worker that has ended in the middle of one, and reports whether there was one.
func (s *Supervisor) endWork(i *instance) bool {
	i.Task = nil
	if i.held == nil || i.held.work.task == nil {
		return false
	}
	given := i.held.work.task
	failure := i.GetFailure()
	if failure == nil {
		failure = s.stoppedTry(i)
	}
	s.endTry(i.service, i, &pb.Try{
		Worker: s.tries.worker(tasks.WorkerOf(i.Instance)).number, Sequence: given.GetSequence(), Task: given.GetTask(), ExitCode: i.ExitCode,
		StartedAt: given.GetStartedAt(), DurationMs: max(s.lastSeen(i)-given.GetStartedAt(), 0), LogStart: given.GetLogStart(),
	}, proto.CloneOf(failure), false)
	return true
}

// endTry judges a try and logs it. The failure is nil for a success. With final, no retry can cure it.
func (s *Supervisor) endTry(svc *service, i *instance, try *pb.Try, failure *pb.Failure, final bool) {
	q, n := svc.tasks, try.GetTask()
	w := s.tries.byWorker[s.tries.Workers[try.GetWorker()-1].GetInstance()]
	w.sequence = try.GetSequence()
	host := appstate.Host(w.GetContainer().GetNode())
	own := i != nil && i.held.work.task.GetSequence() == try.GetSequence()
	if own {
		i.held.work.task = nil
	}
	if failure == nil {
		s.logTry(svc, try)
		s.noteTaskSuccess(svc, host, n)
		return
	}
	if !own && q.tasks[n].state >= taskRunning {
		return // it was given up for lost, and another try has the last word
	}
	var larger spec.MiB
	if i != nil {
		larger = i.largerMemory(failure)
	}
	try.End = judgeTry(svc.spec, int(q.tasks[n].charges), failure, try.GetExitCode(), final)
	try.Message = verdict.OneLine(failure)
	if larger > 0 {
		try.End = tasks.Free
		q.needs[n] = larger
	}
	if try.GetEnd() == tasks.Failed {
		try.Kind = s.tries.kind(svc.GetName(), try, failure)
	}
	s.logTry(svc, try)
	if try.GetEnd() != tasks.Free {
		q.canaries.noteFailure(verdict.KindOf(failure), try, s.now)
	}
	if try.GetEnd() != tasks.Free && !final && failure.GetSummary() != reasonKilled {
		q.hosts.noteFailure(host, verdict.KindOf(failure), try)
	}
	if q.tasks[n].state == taskFresh {
		q.enqueue(n, s.retryAt(svc, n, failure))
	}
}

func (s *Supervisor) retryAt(svc *service, n int32, failure *pb.Failure) int64 {
	if failure.GetCause() == verdict.Lost {
		return s.now
	}
	return s.after(backoff(svc.spec.Restart, min(svc.tasks.tasks[n].tries-1, maxQuickFailures)))
}

// judgeTry says what follows a try that did not succeed. It changes nothing.
func judgeTry(policy spec.Service, charges int, failure *pb.Failure, exitCode int32, final bool) pb.TryEnd {
	fatal := failure.GetCause() == verdict.Exit && slices.Contains(policy.Restart.FatalExitCodes, int(exitCode))
	switch {
	case isFree(policy, failure, exitCode):
		return tasks.Free
	case final || fatal || charges >= policy.Tasks.Retries:
		return tasks.Failed
	}
	return tasks.Retried
}

// tasksVerdict explains a service's failed tasks, of which there must be some.
func (s *Supervisor) tasksVerdict(svc *service, stopped string) *pb.Verdict {
	byKind := make([][]int32, len(s.tries.Kinds)+1)
	for n, t := range svc.tasks.tasks {
		if t.state == taskFailed {
			byKind[t.kind] = append(byKind[t.kind], int32(n))
		}
	}
	var groups []verdict.TaskGroup
	for number, failed := range byKind {
		group := verdict.TaskGroup{Tasks: failed}
		if number > 0 {
			group.Kind = s.tries.Kinds[number-1]
			group.Worker = s.tries.Workers[group.Kind.GetWorker()-1]
		}
		if len(failed) > 0 {
			groups = append(groups, group)
		}
	}
	return verdict.OfTasks(svc.GetName(), len(svc.tasks.tasks), groups, stopped)
}

// refundFailed gives tasks their retries back when the application starts over. Those that succeeded stay done.
func (s *Supervisor) refundFailed(svc *service) {
	worker := int32(slices.IndexFunc(s.tries.Workers, func(w *pb.Worker) bool { return w.GetService() == svc.GetName() }) + 1)
	for n, t := range svc.tasks.tasks {
		if t.state == taskFailed || (t.state != taskSucceeded && t.charges > 0) {
			s.logTry(svc, &pb.Try{Worker: worker, Task: int32(n), End: tasks.Refunded})
		}
	}
	svc.Tasks = svc.tasks.counts()
}
