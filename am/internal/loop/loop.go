// Package loop gives the supervisor its I/O. One goroutine feeds it events and the time; another saves each
// change and only then lets the actions that depend on it happen.
package loop

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/history"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// inboxSize also bounds a round, so that a flood of events cannot put off reconciling for ever.
	inboxSize = 4096
	// shortestPause is the least that is worth sleeping between rounds. A small application never reaches it.
	shortestPause = time.Millisecond
	// journalTimeout is how long a request waits for a journal that cannot be written.
	journalTimeout = 15 * time.Second
)

// ErrStopped means that the loop no longer takes requests.
var ErrStopped = errors.New("the application master is shutting down")

// Loop runs one supervisor.
type Loop struct {
	*View
	recorder *recorder
	inbox    chan message
	stopped  chan struct{}
}

type message struct {
	event supervisor.Event
	// A request is answered on reply, with the commit that holds its effects.
	request func(*supervisor.Supervisor, time.Time) error
	reply   chan result
}

type result struct {
	err    error
	commit uint64
}

// New returns a loop that saves to the journal and keeps the history. Events may be sent to it before it runs.
func New(dir appdir.Dir, keeper *history.Keeper, attempt int, log *slog.Logger) *Loop {
	view := newView(attempt)
	return &Loop{
		View: view, recorder: newRecorder(dir, attempt, keeper, view, log),
		inbox: make(chan message, inboxSize), stopped: make(chan struct{}),
	}
}

// Emit hands an event to the supervisor. It is dropped if the loop has stopped.
func (l *Loop) Emit(event supervisor.Event) {
	select {
	case l.inbox <- message{event: event}:
	case <-l.stopped:
	}
}

// Do runs a request on the supervisor, and returns once its effects can be seen. They have been saved too,
// unless the journal cannot be written.
func (l *Loop) Do(ctx context.Context, request func(*supervisor.Supervisor, time.Time) error) error {
	reply := make(chan result, 1)
	select {
	case l.inbox <- message{request: request, reply: reply}:
	case <-l.stopped:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case a := <-reply:
		if a.err != nil {
			return a.err
		}
		return l.await(ctx, func() bool { return l.commit >= a.commit })
	case <-l.stopped:
		return ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// UnsavedError means that the journal could not be written for as long as a request waited for it.
type UnsavedError struct {
	// Applied is set if the request took effect all the same.
	Applied bool
	Cause   error
}

func (e *UnsavedError) Error() string {
	if e.Applied {
		return "the change is in effect, but would not survive the loss of the master, which cannot save its state on HDFS: " + e.Cause.Error()
	}
	return "nothing was changed, because the master cannot save its state; try again when HDFS is back: " + e.Cause.Error()
}

// DoDurably is Do for a request that must not be acknowledged unsaved.
func (l *Loop) DoDurably(ctx context.Context, request func(*supervisor.Supervisor, time.Time) error) error {
	if err := l.awaitJournal(ctx, false); err != nil {
		return err
	}
	if err := l.Do(ctx, request); err != nil {
		return err
	}
	return l.awaitJournal(ctx, true)
}

func (l *Loop) awaitJournal(ctx context.Context, applied bool) error {
	held, cancel := context.WithTimeout(ctx, journalTimeout)
	defer cancel()
	var cause error
	err := l.await(held, func() bool {
		cause = l.unsaved
		return cause == nil
	})
	if err != nil && ctx.Err() == nil {
		return &UnsavedError{Applied: applied, Cause: cause}
	}
	return err
}

// Run drives the supervisor until the application has finished, a later master has taken over, or ctx ends.
func (l *Loop) Run(ctx context.Context, s *supervisor.Supervisor, out Outlet) (*pb.Outcome, error) {
	defer close(l.stopped)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer l.recorder.close()
	tasks.Go(func() { cancel(l.recorder.run(ctx, out)) })

	timer := time.NewTimer(0)
	defer timer.Stop()
	for number := uint64(1); ; number++ {
		asked := number == 1 // someone may wait for this round's commit
		select {
		case m := <-l.inbox:
			asked = m.deliver(s, number) || asked
		case <-timer.C:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		for range len(l.inbox) {
			asked = (<-l.inbox).deliver(s, number) || asked
		}

		batch := s.Reconcile(time.Now())
		next := commit{number: number, change: batch.Change}
		var outcome *pb.Outcome
		for _, action := range batch.Actions {
			switch action := action.(type) {
			case supervisor.Ask, supervisor.Calm, supervisor.Probe, supervisor.CheckFiles, supervisor.RunTask:
				out.Perform(action) // these need not wait for the journal: a new master would not need to know of them
			case supervisor.Finish:
				outcome = action.Outcome
			default:
				next.actions = append(next.actions, action)
			}
		}
		if next.change != nil || len(next.actions) > 0 || asked {
			l.recorder.add(next)
		}
		if outcome != nil {
			return outcome, nil
		}
		timer.Stop()
		if !batch.Wake.IsZero() {
			timer.Reset(time.Until(batch.Wake))
		}
		if batch.Pause >= shortestPause {
			time.Sleep(batch.Pause)
		}
	}
}

// deliver reports whether the message was a request.
func (m message) deliver(s *supervisor.Supervisor, commit uint64) bool {
	if m.request != nil {
		m.reply <- result{err: m.request(s, time.Now()), commit: commit}
	} else {
		s.Handle(time.Now(), m.event)
	}
	return m.request != nil
}
