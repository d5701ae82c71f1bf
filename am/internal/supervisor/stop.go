package supervisor

import (
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// stop ends an instance on purpose: at once if its script cannot be running, else through its agent.
func (s *Supervisor) stop(i *instance, reason string) { s.beginStop(i, &pb.Stop{Reason: reason}) }

// beginStop is stop with all its options.
func (s *Supervisor) beginStop(i *instance, stop *pb.Stop) {
	switch i.phase() {
	case stopping, ended:
		return
	case deferred:
		s.setEnded(i, appstate.Failed, i.GetFailure().GetSummary())
		s.release(i)
		return
	case starting, running:
	}
	i.Stop = stop
	stop.Deadline = s.after(time.Duration(*i.spec().Stop.Grace))
	s.markChanged(i)
	if i.held == nil || is[idle](i.held.run) {
		s.conclude(i, account{usable: true})
	} else if is[exited](i.held.run) {
		s.conclude(i, s.accountOf(i, agentsWord))
	}
}

// stopOverdueAt is when to stop waiting for an agent to say that it has ended its script.
func (i *instance) stopOverdueAt() int64 {
	if i.GetStop() == nil || (is[saving](i.held.run) && i.held.isConnected()) {
		return never
	}
	overdueAt := i.GetStop().GetDeadline() + stopSlack.Milliseconds()
	switch link := i.held.link.(type) {
	case *connected:
		return max(overdueAt, link.since+stopSlack.Milliseconds())
	case silent:
		if link.inherited {
			return max(overdueAt, link.since+findMasterTimeout.Milliseconds())
		}
		return max(overdueAt, link.since+stopSlack.Milliseconds())
	}
	return overdueAt
}

// accountForStop notes the work that was lost in stopping an instance. The next instance of an open slot makes up for
// it, once it runs.
func (s *Supervisor) accountForStop(i *instance, a account) {
	headline := couldNotSave
	var failure *pb.Failure
	switch policy := i.spec(); {
	case i.GetWorker(): // its task is tried again, or shows as not done
	case a.unsaved != "":
		failure = verdict.OfOutputs(s.subject(i), a.unsaved)
	case a.unwitnessed && is[saving](i.held.run) && len(policy.Outputs) > 0:
		failure = verdict.OfOutputs(s.subject(i), "its container was lost during the upload")
	case a.unwitnessed && is[ordered](i.held.run):
		// While the application goes on, a missed stop script is no worse than the loss of the node would have been.
		failure = verdict.OfUnansweredStop(policy.Stop.Script != "" && s.isEnding(), len(policy.Outputs) > 0)
		headline = "could not be stopped in good order"
	}
	if failure == nil {
		return
	}
	i.ExitMessage += "; " + failure.GetSummary()
	if !i.slot.isOpen() || s.isEnding() {
		s.recordLostWork(i, headline, failure)
		return
	}
	i.slot.OutputsLost = lostWork(i, headline, failure)
	s.markSlotChanged(i.slot)
}
