package supervisor

import (
	"slices"
	"sort"

	"github.com/yarnctl/yarnctl/internal/app/tasks"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

type taskState uint8

const (
	taskFresh  taskState = iota // the cursor will come to it
	taskQueued                  // it is among the retries
	taskRunning
	taskSucceeded
	taskFailed // for good
	taskStates
)

// task is kept small, since there may be a million.
type task struct {
	state   taskState
	charges uint8
	// kind is the number of its way of failing for good, or 0.
	kind  uint16
	tries int32
}

type retry struct {
	task      int32
	notBefore int64
}

// taskQueue is where each of a service's tasks stands.
type taskQueue struct {
	policy  spec.Tasks
	tasks   []task
	inState [taskStates]int
	// No task below the cursor is fresh.
	cursor  int32
	retries []retry // by time. An entry whose task is no longer queued is passed over
	// needs has the memory for the tasks that were killed for too little.
	needs       map[int32]spec.MiB
	doneEarlier int
	startedAt   int64
	canaries    canaries
	hosts       hostRecord
}

func newTaskQueue(policy spec.Tasks, count int, doneEarlier []byte) *taskQueue {
	q := &taskQueue{policy: policy, tasks: make([]task, count), needs: map[int32]spec.MiB{}, hosts: newHostRecord()}
	q.inState[taskFresh] = count
	for n := range count {
		if tasks.IsSet(doneEarlier, n) {
			q.set(int32(n), taskSucceeded)
			q.doneEarlier++
		} else if len(q.canaries.tasks) < canaryTasks {
			q.canaries.tasks = append(q.canaries.tasks, int32(n))
		}
	}
	return q
}

func (q *taskQueue) set(n int32, state taskState) {
	q.inState[q.tasks[n].state]--
	q.inState[state]++
	q.tasks[n].state = state
	if state == taskFresh {
		q.cursor = min(q.cursor, n)
	} else if state >= taskSucceeded {
		delete(q.needs, n)
	}
}

func (q *taskQueue) waiting() int { return q.inState[taskFresh] + q.inState[taskQueued] }

// left counts the tasks that wait or run.
func (q *taskQueue) left() int { return q.waiting() + q.inState[taskRunning] }

func (q *taskQueue) isFinished() bool { return q.left() == 0 }

func (q *taskQueue) counts() *pb.TaskCounts {
	return &pb.TaskCounts{
		Total: int32(len(q.tasks)), Succeeded: int32(q.inState[taskSucceeded]), Failed: int32(q.inState[taskFailed]),
		Running: int32(q.inState[taskRunning]), DoneEarlier: int32(q.doneEarlier), StartedAt: q.startedAt,
	}
}

// apply follows one entry of the log. A task that is to run again is fresh, until enqueue gives it a time.
func (q *taskQueue) apply(try *pb.Try) {
	t := &q.tasks[try.GetTask()]
	if try.GetEnd() != tasks.Refunded {
		t.tries++
	}
	if t.state == taskSucceeded {
		return
	}
	state := taskFresh
	switch try.GetEnd() {
	case tasks.Succeeded:
		state = taskSucceeded
	case tasks.Failed:
		state = taskFailed
		t.kind = uint16(try.GetKind())
	case tasks.Retried:
		t.charges++
	case tasks.Refunded:
		t.charges = 0
	case tasks.Free:
	}
	q.set(try.GetTask(), state)
}

func (q *taskQueue) enqueue(n int32, notBefore int64) {
	q.set(n, taskQueued)
	at := sort.Search(len(q.retries), func(at int) bool { return q.retries[at].notBefore > notBefore })
	q.retries = slices.Insert(q.retries, at, retry{n, notBefore})
}

// take returns the next task for a worker of that size: a retry that is due, or else the lowest fresh one. During a hold,
// only canaries are taken.
func (q *taskQueue) take(now int64, memory spec.MiB) (int32, bool) {
	onlyCanaries := now < q.holdEndsAt()
	for at := 0; at < len(q.retries) && q.retries[at].notBefore <= now; at++ {
		n := q.retries[at].task
		queued := q.tasks[n].state == taskQueued
		if queued && (q.needs[n] > memory || (onlyCanaries && !slices.Contains(q.canaries.tasks, n))) {
			continue
		}
		q.retries[at] = q.retries[0] // all up to here are due, so their order hardly matters
		q.retries = q.retries[1:]
		at--
		if queued {
			return n, true
		}
	}
	for int(q.cursor) < len(q.tasks) && q.tasks[q.cursor].state != taskFresh {
		q.cursor++
	}
	return q.cursor, int(q.cursor) < len(q.tasks) && (!onlyCanaries || slices.Contains(q.canaries.tasks, q.cursor))
}

// nextRetryAt is when a retry that is not due yet will be.
func (q *taskQueue) nextRetryAt(now int64) int64 {
	if at := sort.Search(len(q.retries), func(at int) bool { return q.retries[at].notBefore > now }); at < len(q.retries) {
		return q.retries[at].notBefore
	}
	return never
}

// largestNeed returns the most memory that a waiting task must have, or 0.
func (q *taskQueue) largestNeed() (most spec.MiB) {
	for n, need := range q.needs {
		if q.tasks[n].state == taskQueued {
			most = max(most, need)
		}
	}
	return most
}
