package supervisor

import (
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// firstProbe gives a broken connection a moment to come back, and YARN time to finish a kill.
	firstProbe = 400 * time.Millisecond
	// quickProbe separates the probes that decide whether a container is lost.
	quickProbe = time.Second
	// slowProbe separates the probes of a container whose agent is not connected, but whose node says that it runs.
	slowProbe = 10 * time.Second
	// After maxFailedProbes in a row a container counts as lost. A single one could be a NodeManager's restart.
	maxFailedProbes = 3
	// signalReasonTimeout bounds the wait for YARN to say why it signalled a container.
	signalReasonTimeout = 10 * time.Second
	// stopSlack is the time past a grace period for an agent to kill its script and say so.
	stopSlack = 5 * time.Second
)

// The exit codes of a script that was killed from outside.
const (
	codeSIGKILL = 137
	codeSIGTERM = 143
)

// container is what the supervisor knows of a container beyond what it saves.
type container struct {
	*pb.Container
	holder  *instance // nil until the round after its grant, and in a stray
	link    link
	run     run
	inquiry inquiry
	work    work
	// gone is the first word that it has ended: a [Completed], a [LaunchFailed] or a [lostWithMaster].
	gone any
	// health is its node's report, if YARN has taken that out of service.
	health string
	// filesPassed is set if its download failed, and the check that followed found nothing wrong.
	filesPassed bool
	// unusable is set once it is about to go, so that no replacement restarts in it.
	unusable bool
	// started lists what its agent has started after the holder, on the orders of an earlier master, and assignment
	// is that of the last.
	started    []string
	assignment *pb.Assignment
}

// link is the phase of a container's connection to its agent.
type link interface{ isLink() }

type (
	// launching: its agent has yet to connect for the first time.
	launching struct{}
	// connected holds what has been sent on this connection. A new one is told again.
	connected struct {
		since   int64
		sent    order
		prepare *Prepare
		// sentTask is the sequence number of the latest task, or never once there has been an order to finish.
		sentTask int64
	}
	// silent: its agent's connection was lost, or was to an earlier master.
	silent struct {
		since     int64
		inherited bool
	}
)

func (launching) isLink()  {}
func (*connected) isLink() {}
func (silent) isLink()     {}

type order int

const (
	noOrder order = iota
	runOrder
	stopOrder
)

// run is the phase of the holder's script.
type run interface{ isRun() }

type (
	// idle: it cannot have started. reach is the latest result of an order to reach a peer.
	idle struct{ reach *pb.Reach }
	// ordered: it may have started, whether or not that has been reported.
	ordered struct{}
	// saving: it has ended, and the agent uploads its outputs, which it bounds itself.
	saving struct{ since int64 }
	// exited: the agent has said how it ended.
	exited struct {
		exit *pb.Exit
		at   int64
		// scriptEndedAt is earlier than at if outputs were saved in between.
		scriptEndedAt int64
		// askableAt is later than at if strays were being heard.
		askableAt int64
	}
)

func (idle) isRun()    {}
func (ordered) isRun() {}
func (saving) isRun()  {}
func (exited) isRun()  {}

// is reports whether a link or a run is in the phase P.
func is[P any](phase any) bool {
	_, ok := phase.(P)
	return ok
}

func (c *container) isConnected() bool { return is[*connected](c.link) }

// silentSince returns 0 unless its link is silent.
func (c *container) silentSince() int64 {
	link, _ := c.link.(silent)
	return link.since
}

// reach returns nil unless its run is idle.
func (c *container) reach() *pb.Reach {
	run, _ := c.run.(idle)
	return run.reach
}

// isInDoubt reports whether only YARN can say what has become of it.
func (c *container) isInDoubt() bool { return !c.isConnected() || is[exited](c.run) }

// needsReason reports whether the script was signalled. It may turn out that YARN killed the container or that the
// node went down, which changes the failure's cause and whether it is charged. A node that is going down may kill
// the script a moment before the agent.
func (e exited) needsReason() bool {
	signalled := e.exit.GetInterrupted() || e.exit.GetCode() == codeSIGKILL || e.exit.GetCode() == codeSIGTERM
	return signalled && e.exit.GetProbeFailure() == nil
}

// reasonOverdueAt is when to stop waiting for YARN to say why the script was signalled.
func (c *container) reasonOverdueAt() int64 {
	if run, ok := c.run.(exited); ok && c.inquiry.misses == 0 {
		return max(run.at, run.askableAt) + signalReasonTimeout.Milliseconds()
	}
	return never
}

// hold gives a container to an instance.
func (s *Supervisor) hold(i *instance, c *container) {
	i.held = c
	c.holder = i
	s.containers[c.GetId()] = c
}

// release lets go of an instance's container, if it has one.
func (s *Supervisor) release(i *instance) {
	if c := i.held; c != nil {
		i.held = nil
		delete(s.containers, c.GetId())
		s.emit(Release{c.GetId()})
	}
}
