package tasks

import (
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// The states of a task, as users see them.
const (
	StateWaiting   = "WAITING"
	StateRunning   = "RUNNING"
	StateSucceeded = "SUCCEEDED"
	StateFailed    = "FAILED"
	// StateSkipped is for one that will not be tried, or not again.
	StateSkipped = "SKIPPED"
)

// Task is how a task stands. client.Task has the same fields, and describes them.
type Task struct {
	Service   string
	Index     int
	Params    map[string]string
	State     string
	Tries     int
	ExitCode  *int
	Instance  string
	Node      string
	StartedAt time.Time
	EndedAt   time.Time
	Message   string
}

// Count returns the number of an application's tasks.
func Count(state *pb.State) (total int) {
	for _, service := range state.GetServices() {
		total += int(service.GetTasks().GetTotal())
	}
	return total
}

// List returns every task of an application, by service and index, without its parameters. The state must have its tries.
func List(state *pb.State, earlier *pb.Earlier) ([]Task, error) {
	all := make([]Task, 0, Count(state))
	byService := map[string][]Task{}
	for _, service := range state.GetServices() {
		from := len(all)
		for index := range int(service.GetTasks().GetTotal()) {
			task := Task{Service: service.GetName(), Index: index, State: StateWaiting}
			if IsSet(earlier.GetTasks()[service.GetName()], index) {
				task.State = StateSucceeded
				task.Message = "in " + earlier.GetAppId()
			}
			all = append(all, task)
		}
		byService[service.GetName()] = all[from:]
	}
	err := new(Reader).Read(state.GetTries(), func(worker *pb.Worker, try *pb.Try) {
		if of := byService[worker.GetService()]; int(try.GetTask()) < len(of) {
			of[try.GetTask()].apply(worker, try)
		}
	})
	for _, i := range state.GetInstances() {
		if of := byService[i.GetService()]; i.GetTask() != nil && int(i.GetTask().GetTask()) < len(of) {
			of[i.GetTask().GetTask()].start(i)
		}
	}
	for _, service := range state.GetServices() {
		if state.GetApplication().GetOutcome() != nil || service.GetFailure() != nil || service.GetStage().GetPhase() == appstate.StageSkipped {
			skipWaiting(byService[service.GetName()])
		}
	}
	return all, err
}

func (t *Task) apply(worker *pb.Worker, try *pb.Try) {
	if try.GetEnd() != Refunded {
		t.Tries++
	}
	if t.State == StateSucceeded {
		return
	}
	t.State = StateWaiting
	switch try.GetEnd() {
	case Refunded:
		return
	case Succeeded:
		t.State = StateSucceeded
	case Failed:
		t.State = StateFailed
	case Retried, Free:
	}
	t.ExitCode = nil
	if try.ExitCode != nil {
		t.ExitCode = new(int(try.GetExitCode()))
	}
	t.Instance = worker.GetInstance()
	t.Node = worker.GetContainer().GetNode()
	t.StartedAt = time.UnixMilli(try.GetStartedAt())
	t.EndedAt = time.UnixMilli(try.GetStartedAt() + try.GetDurationMs())
	t.Message = try.GetMessage()
}

func (t *Task) start(worker *pb.Instance) {
	*t = Task{
		Service: t.Service, Index: t.Index, State: StateRunning, Tries: t.Tries + 1,
		Instance: worker.GetId(), Node: worker.GetContainer().GetNode(), StartedAt: time.UnixMilli(worker.GetTask().GetStartedAt()),
	}
}

func skipWaiting(tasks []Task) {
	for n := range tasks {
		if tasks[n].State == StateWaiting {
			tasks[n].State = StateSkipped
		}
	}
}
