package supervisor

import (
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Event is something that happened outside. Any event may be repeated, late, or about an unknown container.
type Event interface{ record(s *Supervisor) }

// Handle takes in one event. Its consequences come out of the next Reconcile.
func (s *Supervisor) Handle(now time.Time, event Event) {
	s.now = now.UnixMilli()
	event.record(s)
}

// Granted is a container for one of a service's requested instances.
type Granted struct {
	Service   string
	Shape     int
	Container *pb.Container
}

// Inherited lists containers that an earlier attempt started and that YARN still counts as running.
type Inherited struct{ Containers []string }

// LaunchFailed says that a node did not start a container.
type LaunchFailed struct {
	Container string
	Reason    string
	// Blameless is set when the node could not be reached, or the grant had gone stale.
	Blameless bool
}

// Completed is YARN's report of a container's end.
type Completed struct {
	Container   string
	Status      int32
	Diagnostics string
}

// Attached says that a container's agent has connected.
type Attached struct {
	Container string
	// Assignment, Started and Tasks are as in [pb.Hello].
	Assignment *pb.Assignment
	Started    []string
	Tasks      *pb.TaskReport
}

// TasksReported brings the results of a worker's tries.
type TasksReported struct{ Report *pb.TaskReport }

// Detached says that an agent's connection has ended.
type Detached struct{ Container string }

// Reported is an agent's account of its latest instance.
type Reported struct {
	Container string
	Report    *pb.Report
}

// Probed answers a [Probe], unless the container had ended: then the answer is [Completed].
type Probed struct {
	Container string
	Finding   Finding
}

// Finding is what came of asking a node about a container.
type Finding int

// The findings of a probe.
const (
	// Alive: the node is running the container.
	Alive Finding = iota
	// Unknown: the node has no such container.
	Unknown
	// Unreachable: the node does not answer, although the ResourceManager does.
	Unreachable
	// Isolated: nothing answers, so the fault is probably the master's own.
	Isolated
	// Refused: the node takes our token no longer. Either it has restarted and forgotten us, or the token is days old.
	Refused
)

// FilesChecked answers [CheckFiles]. With no problem and no outage, every file is fine or nothing could be learnt.
type FilesChecked struct {
	Service string
	Problem *pb.FileProblem
	// Outage says which part of HDFS is away, if no file is known to have a problem.
	Outage string
}

// Notice warns that containers will be taken away: those on Node, or the one named.
type Notice struct {
	Node      string
	Container string
	// Within is the time left, or 0 if that is not known.
	Within time.Duration
}

// Unhealthy says that YARN has taken a node out of service, and why. It comes before the ends of its containers.
type Unhealthy struct{ Node, Report string }

// Shortage says why the asks for a shape are not granted. An empty reason takes that back.
type Shortage struct {
	Service string
	Shape   int
	Reason  string
}

// Rejected says that the cluster will never grant the asks for a shape.
type Rejected struct {
	Service, Reason string
	Shape           int
}
