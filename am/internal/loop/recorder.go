package loop

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/journal"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// repairEvery separates the tries to write the journal again after a failure.
	repairEvery = time.Second
	// maxLogged bounds the changes of instances that are logged. It keeps
	// endless restarts from filling the disk of the master's node.
	maxLogged = 100_000
	// The samples of running instances are saved each time the attempt has grown older by a quarter, within
	// these bounds. That much is lost if the application is killed; a new master gets it from the agents.
	samplesShortest = 2 * time.Second
	samplesLongest  = time.Minute
	samplesDivisor  = 4
)

// commit is one round's change, and the actions that may follow once it is saved.
type commit struct {
	number  uint64
	change  *pb.State
	actions []supervisor.Action
}

// recorder saves commits in order, as many with each flush as have piled up. While the journal cannot be
// written it lets them through unsaved, so that an outage of HDFS does not stop running services.
type recorder struct {
	journal *journal.Writer
	// checkNewest fails if a later master may not read what has been written.
	checkNewest func(context.Context) error
	keeper      *history.Keeper
	view        *View
	log         *slog.Logger
	wake        wake.Signal
	logged      int
	// keepForgotten is set while the history's tables cannot be saved. Instances that the supervisor forgets then stay
	// in the journal, which has the only copy.
	keepForgotten bool

	mu     sync.Mutex
	queue  []commit
	closed bool
}

func newRecorder(dir appdir.Dir, attempt int, keeper *history.Keeper, view *View, log *slog.Logger) *recorder {
	return &recorder{
		journal: journal.NewWriter(dir.FS, dir.Journal(), attempt), checkNewest: journal.NewCheck(dir, attempt),
		keeper: keeper, view: view, log: log, wake: wake.New(),
	}
}

func (r *recorder) add(c commit) { r.notify(func() { r.queue = append(r.queue, c) }) }

// close makes run return once it has dealt with every commit.
func (r *recorder) close() { r.notify(func() { r.closed = true }) }

func (r *recorder) notify(change func()) {
	r.mu.Lock()
	change()
	r.mu.Unlock()
	r.wake.Send()
}

func (r *recorder) take() (commits []commit, last bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	commits = r.queue
	r.queue = nil
	return commits, r.closed
}

// run fails only if a later master has taken over. The commits that found it out are then neither shown nor acted on.
func (r *recorder) run(ctx context.Context, out Outlet) error {
	defer r.journal.Close()
	ends := newUnsavedEnds(out)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// While repaired is not nil, the journal belongs to the goroutine that will send on it.
	var repaired chan uint64
	var samplesDue <-chan time.Time
	start := time.Now()
	samplesPause := pause.Growing{Divisor: samplesDivisor, Shortest: samplesShortest, Longest: samplesLongest}
	nextSamples := func() <-chan time.Time { return time.After(samplesPause.At(time.Since(start))) }
	for last := false; !last; {
		var err error
		select {
		case <-r.wake:
			var commits []commit
			commits, last = r.take()
			err = r.record(ctx, commits, nil, repaired == nil)
			if errors.Is(err, journal.ErrReplaced) {
				return err
			}
			ends.carryOut(commits, repaired == nil && err == nil)
			// Not before the first commit, or a segment with no state would replace the last master's.
			if samplesDue == nil && len(commits) > 0 {
				samplesDue = nextSamples()
			}
		case <-samplesDue:
			samplesDue = nextSamples()
			if repaired == nil {
				err = r.record(ctx, nil, r.keeper.Unjournaled(), true)
			} else {
				ends.makeRoom(r.view.Since(0).GetState())
			}
		case revision := <-repaired:
			repaired = nil
			err = r.journal.Append(r.view.Since(revision).GetState())
			if err == nil {
				err = r.checkNewest(ctx)
			}
			if err == nil {
				r.log.Info("the journal is being saved again")
				r.view.update(func() { r.view.unsaved = nil })
				ends.markSaved()
			}
		}
		if errors.Is(err, journal.ErrReplaced) {
			return err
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
	return nil
}

// record saves commits and samples if the journal is usable, and then shows the commits.
func (r *recorder) record(ctx context.Context, commits []commit, usage []*pb.Usage, usable bool) (err error) {
	var changes []*pb.State
	for _, c := range commits {
		if c.change != nil {
			changes = append(changes, c.change)
			usage = append(usage, r.keeper.Observe(c.change)...)
		}
	}
	if usable {
		err = r.save(ctx, changes, usage)
		if err == nil && len(changes) > 0 {
			err = r.checkNewest(ctx)
		}
	}
	if errors.Is(err, journal.ErrReplaced) {
		return err
	}
	r.view.update(func() {
		for _, change := range changes {
			r.logChange(r.view.ledger, change)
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

func (r *recorder) save(ctx context.Context, changes []*pb.State, usage []*pb.Usage) error {
	if r.keeper.Overdue() { // the history's files are shared by all attempts
		if err := r.checkNewest(ctx); err != nil {
			return err
		}
	}
	if err := r.keeper.Archive(ctx); err != nil {
		r.log.Warn("cannot save the history", "error", err)
	}
	if len(usage) > 0 {
		changes = append([]*pb.State{{Usage: usage}}, changes...)
	}
	wasKeeping := r.keepForgotten
	r.keepForgotten = r.keeper.Overdue()
	// Only a new snapshot drops the forgotten instances that were kept.
	mustRoll := r.journal.ShouldRoll() || (wasKeeping && !r.keepForgotten)
	if len(changes) == 0 || (!mustRoll && r.append(changes) == nil) {
		return nil
	}
	next := appstate.NewLedger(0)
	next.Apply(r.view.Since(0).GetState())
	for _, change := range changes {
		next.Apply(change)
	}
	return r.roll(ctx, next.Snapshot())
}

func (r *recorder) append(changes []*pb.State) error {
	if !r.keepForgotten {
		return r.journal.Append(changes...)
	}
	kept := make([]*pb.State, len(changes))
	for i, change := range changes {
		kept[i] = proto.CloneOf(change)
		kept[i].Forgotten = nil
	}
	return r.journal.Append(kept...)
}

func (r *recorder) roll(ctx context.Context, snapshot *pb.State) error {
	return r.journal.Roll(ctx, r.keeper.Complete(snapshot))
}

// repair rolls the journal until that works or ctx ends, and then sends the revision that it saved.
func (r *recorder) repair(ctx context.Context, done chan<- uint64) {
	for {
		_ = pause.Sleep(ctx, repairEvery) // ctx is checked below
		if snapshot := r.view.Since(0); r.roll(ctx, snapshot.GetState()) == nil || ctx.Err() != nil {
			done <- snapshot.GetRevision()
			return
		}
	}
}

func (r *recorder) logChange(before *appstate.Ledger, change *pb.State) {
	if before.Application() == nil && change.GetApplication().GetAttempt() > 1 {
		return // a later attempt's first change repeats the whole state
	}
	for _, i := range change.GetInstances() {
		if r.logged == maxLogged || before.Instance(i.GetId()).GetState() == i.GetState() {
			continue
		}
		r.log.Info(i.GetId()+" "+appstate.StateName(i.GetState()),
			"container", i.GetContainer().GetId(), "node", i.GetContainer().GetNode(), "detail", i.GetExitMessage())
		r.logged++
		if r.logged == maxLogged {
			r.log.Info("further changes of instances are not logged here; yarnctl events has them")
		}
	}
}
