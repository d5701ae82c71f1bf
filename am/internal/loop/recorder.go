package loop

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/appstate"
	"github.com/yarnctl/yarnctl/internal/journal"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// repairEvery separates the tries to get a journal that is out of order going again.
const repairEvery = time.Second

// commit is one round's change, and the actions that may follow once it is saved.
type commit struct {
	number  uint64
	change  *pb.State
	actions []supervisor.Action
}

// recorder saves commits in order, as many with each flush as have piled up. While the journal is out of
// order it lets them through unsaved: running services must not suffer for HDFS.
type recorder struct {
	journal *journal.Writer
	view    *View
	log     *slog.Logger
	wake    chan struct{}

	mu     sync.Mutex
	queue  []commit
	closed bool
}

func newRecorder(writer *journal.Writer, view *View, log *slog.Logger) *recorder {
	return &recorder{journal: writer, view: view, log: log, wake: make(chan struct{}, 1)}
}

func (r *recorder) add(c commit) { r.notify(func() { r.queue = append(r.queue, c) }) }

// close makes run return once it has dealt with every commit.
func (r *recorder) close() { r.notify(func() { r.closed = true }) }

func (r *recorder) notify(change func()) {
	r.mu.Lock()
	change()
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *recorder) take() (commits []commit, last bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	commits, r.queue = r.queue, nil
	return commits, r.closed
}

func (r *recorder) run(ctx context.Context, perform func(supervisor.Action)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// While repaired is not nil, the journal belongs to the goroutine that will send on it.
	var repaired chan uint64
	for last := false; !last; {
		var err error
		select {
		case <-r.wake:
			var commits []commit
			commits, last = r.take()
			err = r.record(ctx, commits, repaired == nil)
			for _, c := range commits {
				for _, action := range c.actions {
					perform(action)
				}
			}
		case revision := <-repaired:
			repaired = nil
			if err = r.journal.Append(r.view.Since(revision).GetState()); err == nil {
				r.log.Info("the journal is being saved again")
				r.view.update(func() { r.view.unsaved = nil })
			}
		}
		if err != nil {
			r.log.Warn("cannot save the journal; carrying on without it", "error", err)
			repaired = make(chan uint64)
			go r.repair(ctx, repaired)
		}
	}
	if repaired != nil {
		cancel()
		<-repaired
	}
	r.journal.Close()
}

// record saves commits if the journal is usable, and then shows them.
func (r *recorder) record(ctx context.Context, commits []commit, usable bool) (err error) {
	var changes []*pb.State
	for _, c := range commits {
		if c.change != nil {
			changes = append(changes, c.change)
		}
	}
	if usable && len(changes) > 0 && (r.journal.ShouldRoll() || r.journal.Append(changes...) != nil) {
		next := appstate.NewLedger(0)
		next.Apply(r.view.Since(0).GetState())
		for _, change := range changes {
			next.Apply(change)
		}
		err = r.journal.Roll(ctx, next.Snapshot())
	}
	r.view.update(func() {
		for _, change := range changes {
			logChange(r.log, r.view.ledger, change)
			r.view.ledger.Apply(change)
		}
		if len(commits) > 0 {
			r.view.commit = commits[len(commits)-1].number
		}
		if err != nil {
			r.view.unsaved = err
		}
	})
	return err
}

// repair rolls the journal until that works or ctx ends, and then sends the revision that it saved.
func (r *recorder) repair(ctx context.Context, done chan<- uint64) {
	for {
		select {
		case <-time.After(repairEvery):
		case <-ctx.Done():
		}
		if snapshot := r.view.Since(0); r.journal.Roll(ctx, snapshot.GetState()) == nil || ctx.Err() != nil {
			done <- snapshot.GetRevision()
			return
		}
	}
}

func logChange(log *slog.Logger, before *appstate.Ledger, change *pb.State) {
	if before.Application() == nil && change.GetApplication().GetAttempt() > 1 {
		return // what it has taken over is no news
	}
	for _, i := range change.GetInstances() {
		if before.Instance(i.GetId()).GetState() != i.GetState() {
			log.Info(i.GetId()+" "+appstate.StateName(i.GetState()),
				"container", i.GetContainer().GetId(), "node", i.GetContainer().GetNode(), "detail", i.GetExitMessage())
		}
	}
}
