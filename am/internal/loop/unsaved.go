package loop

import (
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// holdWhileNeeded is how long a finished instance keeps its container while other instances wait for one. A journal
// that stays unwritable, as under a full quota, must not stop an application that runs in waves.
const holdWhileNeeded = time.Minute

// Outlet is where the loop's decisions go. Neither function may block.
type Outlet struct {
	Perform func(supervisor.Action)
	// Saved tells a container's agent that the journal has the end of an instance.
	Saved func(container, instance string)
}

// unsavedEnds follows the instances whose end the journal lacks. Until it has it, only their agents could tell the next
// master, so the container of a script that finished its work is not released.
type unsavedEnds struct {
	out         Outlet
	byContainer map[string]*unsavedEnd
	// tries has the latest acknowledgement for each worker, until the journal has those tries.
	tries map[string]supervisor.TriesSaved
}

type unsavedEnd struct {
	instance *pb.Instance
	// heldSince is when its container's release was held back, or zero.
	heldSince time.Time
}

func newUnsavedEnds(out Outlet) *unsavedEnds {
	return &unsavedEnds{out: out, byContainer: map[string]*unsavedEnd{}, tries: map[string]supervisor.TriesSaved{}}
}

// carryOut performs the actions of commits, as far as they can be before they are saved.
func (u *unsavedEnds) carryOut(commits []commit, saved bool) {
	for _, c := range commits {
		u.note(c.change)
		for _, action := range c.actions {
			if tries, ok := action.(supervisor.TriesSaved); ok {
				u.tries[tries.Container] = tries
			} else if release, ok := action.(supervisor.Release); !ok || !u.hold(release.Container, saved) {
				u.out.Perform(action)
			}
		}
	}
	if saved {
		u.markSaved()
	}
}

func (u *unsavedEnds) note(change *pb.State) {
	for _, i := range change.GetInstances() {
		container := i.GetContainer().GetId()
		if container == "" || !appstate.Ended(i) {
			continue
		}
		if end := u.byContainer[container]; end == nil {
			u.byContainer[container] = &unsavedEnd{instance: i}
		} else if i.GetNumber() >= end.instance.GetNumber() {
			end.instance = i
		}
	}
}

// hold reports whether a container's release must wait. If not, its agent is dismissed and needs no other answer.
func (u *unsavedEnds) hold(container string, saved bool) bool {
	end := u.byContainer[container]
	if end == nil {
		return false
	}
	if saved || !finishedItsWork(end.instance) {
		delete(u.byContainer, container)
		return false
	}
	if end.heldSince.IsZero() {
		end.heldSince = time.Now()
	}
	return true
}

// finishedItsWork is also true if only the outputs failed, since that script is not run again either. A worker may
// have finished tasks however it ended.
func finishedItsWork(i *pb.Instance) bool {
	return i.ExitCode != nil && (i.GetWorker() || (i.GetState() != appstate.Killed && i.GetExitCode() == 0))
}

// markSaved is called when the journal has every change so far.
func (u *unsavedEnds) markSaved() {
	for container, end := range u.byContainer {
		if end.heldSince.IsZero() {
			u.out.Saved(container, end.instance.GetId())
		} else {
			u.out.Perform(supervisor.Release{Container: container})
		}
	}
	clear(u.byContainer)
	for _, tries := range u.tries {
		u.out.Perform(tries)
	}
	clear(u.tries)
}

// makeRoom releases the containers that have been held for long enough, if an instance is waiting for one. A worker
// stays, since all its unsaved tasks would run again.
func (u *unsavedEnds) makeRoom(state *pb.State) {
	if !slices.ContainsFunc(state.GetInstances(), func(i *pb.Instance) bool { return i.GetState() == appstate.Requested }) {
		return
	}
	for container, end := range u.byContainer {
		if !end.heldSince.IsZero() && !end.instance.GetWorker() && time.Since(end.heldSince) >= holdWhileNeeded {
			delete(u.byContainer, container)
			u.out.Perform(supervisor.Release{Container: container})
		}
	}
}
