package agent

import (
	"slices"
	"sort"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/wake"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// maxUnsavedTries bounds a worker's memory while the journal cannot be written. It then waits.
const maxUnsavedTries = 10_000

// tryBox holds a worker's results until a master says that the journal has them.
type tryBox struct {
	// ready signals that there is something to take, and room that results have been saved.
	ready, room wake.Signal

	mu      sync.Mutex
	worker  *pb.Worker
	results []*pb.TaskResult
	sent    int
	latest  *pb.RunningTask
	running bool
	logEnd  int64
}

func newTryBox() *tryBox { return &tryBox{ready: wake.New(), room: wake.New()} }

func (b *tryBox) begin(worker *pb.Worker) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.worker = worker
}

// accept notes a try as running, unless it has been taken before.
func (b *tryBox) accept(task *pb.RunningTask) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if task.GetSequence() <= b.latest.GetSequence() {
		return false
	}
	b.latest = task
	b.running = true
	return true
}

func (b *tryBox) add(result *pb.TaskResult) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.results = append(b.results, result)
	b.running = false
	b.logEnd = result.GetLogEnd()
	b.ready.Send()
}

func (b *tryBox) isFull() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.results) >= maxUnsavedTries
}

// hello returns all that a master must know of the worker, or nil if there is none.
func (b *tryBox) hello() *pb.TaskReport {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.worker == nil {
		return nil
	}
	b.sent = len(b.results)
	return &pb.TaskReport{Worker: b.worker, Results: slices.Clone(b.results), Latest: b.latest, Running: b.running, LogEnd: b.logEnd}
}

// take returns the results that have yet to be sent, or nil.
func (b *tryBox) take() *pb.TaskReport {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sent == len(b.results) {
		return nil
	}
	report := &pb.TaskReport{Worker: b.worker, Results: slices.Clone(b.results[b.sent:])}
	// Once a master has had them, only the first few keep their tails for a later one.
	for n := max(b.sent, tailsKept); n < len(b.results); n++ {
		if b.results[n].GetExit().GetTail() != nil {
			b.results[n] = proto.CloneOf(b.results[n])
			b.results[n].Exit.Tail = nil
		}
	}
	b.sent = len(b.results)
	return report
}

func (b *tryBox) markSaved(sequence int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	saved := sort.Search(len(b.results), func(n int) bool { return b.results[n].GetTask().GetSequence() > sequence })
	b.results = slices.Delete(b.results, 0, saved)
	b.sent = max(b.sent-saved, 0)
	b.room.Send()
}
