package logread

import (
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/yarnctl/yarnctl/internal/base/wake"
)

const (
	// chunkBudget is the memory that the logs being read share. Each gets between minChunk and maxChunk.
	chunkBudget = 8 << 20
	minChunk    = 8 << 10
	maxChunk    = 256 << 10
)

// view is a snapshot, and the logs that were chosen from it.
type view struct {
	*Snapshot
	logs map[Label]*chosenLog
	// last is set if no other view will follow. Otherwise replaced is closed when one does.
	last     bool
	replaced <-chan struct{}
	// turns is shared by all the views of one reader.
	turns turns
}

// turns keeps the reads that will be answered at once from queuing behind those that wait for output.
type turns struct{ waiting, quick *semaphore.Weighted }

func (v *view) chunkSize() int {
	return min(max(chunkBudget/max(len(v.logs), 1), minChunk), maxChunk)
}

// latestView passes views from the goroutine that watches the application to the sources.
type latestView struct {
	mu      sync.Mutex
	view    *view
	changed wake.Broadcast
}

func (l *latestView) get() *view {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.view
}

func (l *latestView) publish(s *Snapshot, chosen []*chosenLog, last bool) {
	logs := make(map[Label]*chosenLog, len(chosen))
	for _, log := range chosen {
		logs[log.label] = log
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed.Send()
	shared := turns{semaphore.NewWeighted(maxOpenReads), semaphore.NewWeighted(maxOpenReads / 10)}
	if l.view != nil {
		shared = l.view.turns
	}
	l.view = &view{Snapshot: s, logs: logs, last: last, replaced: l.changed.Next(), turns: shared}
}
