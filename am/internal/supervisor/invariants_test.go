package supervisor

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// check tests the state's invariants after every step.
func (w *world) check(t *rapid.T) {
	state := w.view.Snapshot()
	deciding := len(w.s.strays) == 0
	for _, service := range state.GetServices() {
		name := service.GetName()
		budget := int64(service.GetMaxRestarts())
		var charged, inferred, requested int64
		ranks := map[int32]bool{}
		blamedFor := map[string]bool{}
		for _, i := range state.GetInstances() {
			if i.GetService() != name {
				continue
			}
			if i.GetFailure().GetCharged() {
				charged++
				// These two are inferred from silence and losses, which the cluster causes here as well.
				if i.GetFailure().GetCause() == verdict.Node || wasTakenForFrozen(i) {
					inferred++
					if blamedFor[i.GetContainer().GetId()] {
						t.Fatalf("the loss of %s was charged twice", i.GetContainer().GetId())
					}
					blamedFor[i.GetContainer().GetId()] = true
				}
			}
			gang := state.GetApplication().GetGang()
			if gang != nil && !gang.GetStarted() && i.GetState() == appstate.Running && i.GetStop() == nil && i.GetFailure() == nil && deciding {
				t.Fatalf("%s runs in a gang that has not started", i.GetId())
			}
			if i.GetState() == appstate.Requested {
				requested++
			}
			if appstate.Wanted(i) && ranks[i.GetRank()] {
				t.Fatalf("two instances of %s hold rank %d", name, i.GetRank())
			}
			ranks[i.GetRank()] = ranks[i.GetRank()] || appstate.Wanted(i)
		}
		if service.GetFailures() != charged || charged-inferred > w.faults[name] {
			t.Fatalf("%s has %d failures, %d charged instances and %d real faults", name, service.GetFailures(), charged, w.faults[name])
		}
		ending := state.GetApplication().GetPendingFailure() != nil || state.GetApplication().GetOutcome() != nil
		if budget >= 0 && charged > budget && !ending && !w.config.Spec.Services[name].AllowFailures {
			t.Fatalf("%s goes on after %d failures with max_restarts %d", name, charged, budget)
		}
		if int64(w.asks[name]) != requested && deciding {
			t.Fatalf("%s asks for %d containers for %d requested instances", name, w.asks[name], requested)
		}
	}
}

func wasTakenForFrozen(i *pb.Instance) bool {
	return strings.Contains(i.GetFailure().GetSummary(), "has not answered")
}

// checkIdle checks that a round with no new event has nothing to do before the time at which it asked to be woken.
func (w *world) checkIdle(at time.Time) {
	if again := w.s.Reconcile(at); again.Change != nil || len(again.Actions) > 0 || !again.Wake.Equal(w.wake) {
		w.t.Fatalf("a round asked to be woken at %v, but one at %v returns %+v", w.wake, at, again)
	}
}

func (w *world) checkChange(change *pb.State) {
	for _, i := range change.GetInstances() {
		before := w.view.Instance(i.GetId())
		if appstate.Ended(before) && !proto.Equal(before, i) {
			w.t.Fatalf("an instance ended twice: %v, then %v", before, i)
		}
		if i.GetState() == appstate.Succeeded {
			if r := w.scriptOf(i); !r.succeeded() || r.exit.GetOutputsError() != "" {
				w.t.Fatalf("%s is said to have succeeded, after %+v", i.GetId(), r)
			}
		}
		if before != nil && wasTakenForFrozen(i) && !wasTakenForFrozen(before) {
			if w.realContainer(i.GetContainer().GetId()).master == w.s || w.config.Spec.Services[i.GetService()].Live == nil {
				w.t.Fatalf("%s is taken for frozen, though it is connected or has no probe", i.GetId())
			}
		}
	}
}

// scriptOf returns how an instance really ran, or nil if it never did.
func (w *world) scriptOf(i *pb.Instance) *realScript {
	if i.GetContainer() == nil {
		return nil
	}
	return w.realContainer(i.GetContainer().GetId()).script(i.GetId())
}

// checkRun checks that a script that starts is its rank's only one, and that the rank is not done.
func (w *world) checkRun(run Run) {
	i := run.Instance
	sameRank := func(other *pb.Instance) bool {
		return other.GetService() == i.GetService() && other.GetRank() == i.GetRank()
	}
	for _, b := range w.containers {
		if b.running() && sameRank(b.latest().Instance) {
			w.t.Fatalf("%s starts while %s has its rank", i.GetId(), b.latest().GetId())
		}
	}
	if w.config.Spec.Services[i.GetService()].Gang {
		w.checkPeers(run)
		return
	}
	for _, b := range w.containers {
		for _, r := range b.scripts {
			if !sameRank(r.Instance) || !r.succeeded() || !maps.Equal(r.GetEnv(), i.GetEnv()) || r.redone {
				continue
			}
			if !w.successIsLost(b, r) {
				w.t.Fatalf("%s runs though %s has done its rank", i.GetId(), r.GetId())
			}
			r.redone = true
		}
	}
	for _, slot := range w.view.Snapshot().GetSlots() {
		if slot.GetService() == i.GetService() && slot.GetRank() == i.GetRank() && !maps.Equal(slot.GetEnv(), i.GetEnv()) {
			w.t.Fatalf("%s runs with %v in the slot %v", i.GetId(), i.GetEnv(), slot)
		}
	}
}

// successIsLost reports whether a master may fail to know of a script's success: it went with the agent that knew of
// it, or a new master had given the script's name to another before it heard.
func (w *world) successIsLost(b *realContainer, r *realScript) bool {
	known := w.view.Instance(r.GetId())
	if known != nil && known.GetContainer().GetId() != b.GetId() {
		return known.GetRank() != r.GetRank() || known.GetContainer() != nil || appstate.Ended(known)
	}
	return known.GetState() != appstate.Succeeded && (b.nodeLost || b.ended || b.givenUp)
}

// checkPeers checks that a member of a gang is told of every rank, and never runs beside a script that it was not told of.
func (w *world) checkPeers(run Run) {
	services := w.config.Spec.Services
	if len(run.Peers) != *services["a"].Instances+*services["b"].Instances || slices.ContainsFunc(run.Peers, func(p *pb.Peer) bool { return p.GetPlace() == nil }) {
		w.t.Fatalf("%s was told of %v", run.Instance.GetId(), run.Peers)
	}
	for _, b := range w.containers {
		if b.running() && !slices.ContainsFunc(run.Peers, func(p *pb.Peer) bool { return p.GetInstance() == b.report.GetInstance() }) {
			w.t.Fatalf("%s starts while %s still runs", run.Instance.GetId(), b.report.GetInstance())
		}
	}
}

// checkOutcome checks that an outcome is final, and that a success means that the work ended well and was saved.
func (w *world) checkOutcome(outcome *pb.Outcome) {
	if w.outcome != nil && !w.forgetful && !proto.Equal(w.outcome, outcome) {
		w.t.Fatalf("the outcome changed from %v to %v", w.outcome, outcome)
	}
	if outcome.GetStatus() != pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		return
	}
	type rank struct {
		service string
		rank    int32
	}
	last := map[rank]*pb.Instance{}
	succeeded := map[string]bool{}
	for _, i := range w.view.Snapshot().GetInstances() {
		// The instance that finishes a rank may be older than a successor that was called off.
		calledOff := strings.HasPrefix(i.GetExitMessage(), "no longer needed") || w.view.Instance(i.GetPredecessor()).GetState() == appstate.Succeeded
		if key := (rank{i.GetService(), i.GetRank()}); !calledOff {
			last[key] = i
		}
		succeeded[i.GetService()] = succeeded[i.GetService()] || i.GetState() == appstate.Succeeded
	}
	for _, i := range last {
		service := w.config.Spec.Services[i.GetService()]
		cutShort := w.stopRequested || (w.config.Spec.SucceedWith != "" && i.GetService() != w.config.Spec.SucceedWith)
		r := w.scriptOf(i)
		mustSave := r != nil && len(service.Outputs) > 0 && (i.GetState() == appstate.Killed || r.succeeded() && i.GetExitCode() == 0 && i.ExitCode != nil)
		if mustSave && !w.forgetful && (r.exit == nil || r.exit.GetOutputsError() != "") {
			w.t.Fatalf("it succeeded without the outputs of %v", i)
		}
		excused := i.GetStop().GetReason() == "scaled down" || (i.GetStop().GetReason() == "killed on request" && succeeded[i.GetService()]) ||
			(i.GetFailure().GetCharged() && service.AllowFailures)
		if !cutShort && !excused && i.GetState() != appstate.Succeeded {
			w.t.Fatalf("it succeeded, but the last of a rank is %v", i)
		}
	}
}
