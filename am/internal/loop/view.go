package loop

import (
	"context"
	"sync"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// attemptShift puts every revision of an attempt above all those of the attempts before it, so that a client
// that follows the state across a new master is sent all of it.
const attemptShift = 40

// View is the state as far as it has been recorded. Reading it never waits for the supervisor.
type View struct {
	mu      sync.Mutex
	ledger  *appstate.Ledger
	commit  uint64 // the number of the latest that can be seen
	unsaved error  // why the journal cannot be written
	changed wake.Broadcast
}

func newView(attempt int) *View {
	return &View{ledger: appstate.NewLedger(uint64(attempt) << attemptShift)}
}

func (v *View) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	v.changed.Send()
}

// await returns once the condition holds. It is tested under the view's lock.
func (v *View) await(ctx context.Context, condition func() bool) error {
	for {
		v.mu.Lock()
		holds, changed := condition(), v.changed.Next()
		v.mu.Unlock()
		if holds {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// AwaitRevision returns once there is a state, and it is newer than the given revision.
func (v *View) AwaitRevision(ctx context.Context, after uint64) error {
	return v.await(ctx, func() bool { return v.commit > 0 && v.ledger.Revision() > after })
}

// Since returns what has changed after a revision; everything, for 0.
func (v *View) Since(revision uint64) *pb.GetStateResponse {
	v.mu.Lock()
	defer v.mu.Unlock()
	response := &pb.GetStateResponse{State: v.ledger.Since(revision), Revision: v.ledger.Revision()}
	if v.unsaved != nil {
		response.Warnings = []string{"the master cannot save its state on HDFS, so it would not survive a restart: " + v.unsaved.Error()}
	}
	return response
}

// Shown is [View.Since] without what only a next master needs, or what has a call of its own.
func (v *View) Shown(revision uint64) *pb.GetStateResponse {
	response := v.Since(revision)
	response.State.Slots = nil
	response.State.Templates = nil
	response.State.Tries = nil
	return response
}

// Saved reports whether the journal has all that the view shows.
func (v *View) Saved() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.unsaved == nil
}

// Instance returns the instance with that id, or nil.
func (v *View) Instance(id string) *pb.Instance {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ledger.Instance(id)
}

// Revision returns the revision of the latest change.
func (v *View) Revision() uint64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ledger.Revision()
}

// Links returns the links that scripts have registered.
func (v *View) Links() []*pb.Link {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ledger.Application().GetLinks()
}

// Outcome returns nil until the application's end is decided.
func (v *View) Outcome() *pb.Outcome {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ledger.Application().GetOutcome()
}

// Progress returns how far the application says it has come.
func (v *View) Progress() float32 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ledger.Application().GetProgress()
}
