package supervisor

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// evidence is what shows that an instance has ended.
type evidence int

const (
	noEvidence evidence = iota
	agentsWord          // its agent has reported the exit, and YARN has nothing to add
	containerGone
	nodeSilent // its node does not answer, or no longer knows the container
	stopUnanswered
	frozen
	peerUnreachable
	notReattached // it is a worker, and has not found the new master
)

// evidenceOf weighs the facts about an instance that has a container.
func (s *Supervisor) evidenceOf(i *instance) evidence {
	c := i.held
	run, hasExited := c.run.(exited)
	completed, hasCompleted := c.gone.(Completed)
	switch {
	case hasExited && (!run.needsReason() || i.phase() == stopping):
		return agentsWord
	case hasExited && hasCompleted && completed.Status >= 0 && c.health == "":
		return agentsWord
	case i.awaitsFileCheck():
		return noEvidence
	case c.gone != nil:
		return containerGone
	case c.inquiry.misses >= maxFailedProbes:
		return nodeSilent
	case hasExited && c.isConnected() && c.inquiry.aliveSince != 0 && !run.exit.GetInterrupted():
		return agentsWord // the container lives on, so the signal was for the script alone
	case s.due(c.reasonOverdueAt()):
		return agentsWord
	case s.due(i.stopOverdueAt()):
		return stopUnanswered
	case c.inquiry.answeredAt >= c.frozenAt():
		return frozen
	case s.unreachedPeer(i) != nil:
		return peerUnreachable
	case s.due(i.reattachOverdueAt()):
		return notReattached
	}
	return noEvidence
}

// unreachedPeer returns the peer that an instance could not connect to, if that is still there to be reached: it
// may have failed or moved since.
func (s *Supervisor) unreachedPeer(i *instance) *instance {
	reach := i.held.reach()
	if reach.GetError() == "" || i.phase() != starting {
		return nil
	}
	peer := s.instances[reach.GetPeer().GetInstance()]
	if peer == nil || peer.phase() != starting || !proto.Equal(peer.GetPlace(), reach.GetPeer().GetPlace()) {
		return nil
	}
	return peer
}

// account is how an instance ended, as far as the evidence tells.
type account struct {
	exitCode *int32
	// failure is nil if the script succeeded.
	failure *pb.Failure
	// finished is set if the script ran to its end and exited with 0, even if an order to stop it came afterwards.
	finished bool
	// unsaved is why its outputs could not be uploaded.
	unsaved string
	// unwitnessed is set if its agent never said how the script ended.
	unwitnessed bool
	// usable is set if its container can take another script.
	usable bool
}

func (s *Supervisor) accountOf(i *instance, how evidence) account {
	c := i.held
	run, _ := c.run.(exited)
	lost := account{unwitnessed: true}
	switch how {
	case agentsWord:
		return s.accountOfExit(i, run.exit)
	case containerGone:
		switch gone := c.gone.(type) {
		case Completed:
			if gone.Status == 0 && isRunning(i.Instance) && run.exit == nil {
				return account{exitCode: &gone.Status, finished: true} // an agent leaves with 0 only then
			}
			lost.exitCode = &gone.Status
			lost.failure = verdict.OfContainer(s.subject(i), gone.Status, gone.Diagnostics, isRunning(i.Instance), run.exit)
		case LaunchFailed:
			lost.failure = verdict.OfRefusal(s.subject(i), gone.Reason)
			if gone.Blameless && !lost.failure.GetNodeSuspect() {
				lost.failure = verdict.OfLoss("its node could not start the container: " + lost.failure.GetExcerpt())
			}
		case lostWithMaster:
			lost.failure = verdict.OfLoss("the application master was lost")
		}
	case nodeSilent:
		lost.failure = verdict.OfNodeLoss("its node was lost")
		if c.inquiry.finding == Unknown {
			lost.failure = verdict.OfNodeLoss("its node no longer has the container")
		}
	case frozen:
		lost.failure = verdict.OfFrozen(s.subject(i), time.Duration(s.now-c.silentSince())*time.Millisecond)
	case peerUnreachable:
		lost.failure = verdict.OfUnreachable(i.Instance, s.unreachedPeer(i).Instance, c.reach().GetError())
	case notReattached:
		lost.failure = verdict.OfLoss("it did not find the new master")
	case stopUnanswered, noEvidence:
	}
	// YARN ends the containers of an unhealthy node with an ordinary signal, so the node's own report says more.
	if cause := lost.failure.GetCause(); c.health != "" && (cause == verdict.Lost || cause == verdict.Exit) {
		lost.failure = verdict.OfUnhealthyNode(s.subject(i), c.health, isRunning(i.Instance))
	}
	return lost
}

func (s *Supervisor) accountOfExit(i *instance, exit *pb.Exit) account {
	// After an interruption the agent leaves, and the container goes with it.
	a := account{unsaved: exit.GetOutputsError(), usable: i.held.isConnected() && !exit.GetInterrupted()}
	if exit.GetLaunchError() == "" {
		a.exitCode = new(exit.GetCode())
	}
	a.finished = a.exitCode != nil && exit.GetCode() == 0 && exit.GetProbeFailure() == nil && !exit.GetInterrupted() && !exit.GetStopped()
	switch {
	case a.finished, i.phase() == stopping:
	case exit.GetStopped():
		a.failure = verdict.OfLoss("it was stopped by a master that could not save why")
	default:
		a.failure = verdict.OfScript(s.subject(i), exit)
	}
	return a
}
