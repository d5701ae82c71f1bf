package supervisor

import (
	"time"

	"github.com/yarnctl/yarnctl/internal/app/revision"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Action is work for the loop around the supervisor.
type Action interface{ isAction() }

// Ask states how many more containers of one shape a service needs. It replaces the earlier Ask for that shape.
type Ask struct {
	Service string
	// Shape numbers the service's kinds of container, from 0 for the spec's. Its Resources and Placement never change.
	Shape     int
	Resources spec.Resources
	Placement Placement
	Count     int
	// Avoid lists hosts to use only if no other has room; Exclude, hosts to use only if no other exists.
	Avoid, Exclude []string
}

// Placement is the fields of a service that say where it may run.
type Placement struct {
	NodeLabel     string
	Nodes, Racks  []string
	RelaxLocality bool
}

// PlacementOf returns a service's placement.
func PlacementOf(s spec.Service) Placement {
	return Placement{NodeLabel: s.NodeLabel, Nodes: s.Nodes, Racks: s.Racks, RelaxLocality: s.RelaxLocality}
}

// Launch starts an agent in a container, with the service's files in the manifest.
type Launch struct {
	Service   string
	Container *pb.Container
	Manifest  *pb.Manifest
}

// Prepare has a container's agent choose its instance's address and hold its ports, and try to reach Peer if that is set.
type Prepare struct {
	Container string
	Instance  *pb.Instance
	Peer      *pb.Peer
	Revision  *revision.Revision
}

// Run has a container's agent start an instance.
type Run struct {
	Container string
	Instance  *pb.Instance
	// Revision and Resources are those of its template.
	Revision  *revision.Revision
	Resources spec.Resources
	// Size is the service's number of ranks.
	Size int
	// Peers holds its gang and the services that it depends on, by service and rank. It must not be changed.
	Peers []*pb.Peer
}

// Assignment returns what the agent is to hand back in [Attached].
func (r Run) Assignment() *pb.Assignment {
	i := r.Instance
	return &pb.Assignment{Service: i.GetService(), Rank: i.GetRank(), Restarts: i.GetRestarts(), Container: i.GetContainer()}
}

// Stop has an agent stop its instance gracefully.
type Stop struct {
	Container string
	Instance  *pb.Instance
	Grace     time.Duration
	Script    string
}

// RunTask has a worker run a task or, without one, finish.
type RunTask struct {
	Container, Instance, Service string
	Revision                     *revision.Revision
	Task                         *pb.RunningTask
	// Try counts the task's earlier tries.
	Try int64
}

// TriesSaved tells a worker that the journal has its tries up to that one.
type TriesSaved struct {
	Container string
	Sequence  int64
}

// Release gives a container back to YARN, and dismisses its agent if there is one.
type Release struct{ Container string }

// Probe asks a container's node about it.
type Probe struct{ Container *pb.Container }

// CheckFiles asks whether a service's files are still present, unchanged and readable.
type CheckFiles struct {
	Service  string
	Manifest *pb.Manifest
}

// Calm says whether every container simply runs, so that the scheduler need seldom be asked for news.
type Calm bool

// Finish says that the outcome is decided and that nothing runs any more. It is the last action that matters.
type Finish struct{ Outcome *pb.Outcome }

func (Ask) isAction()        {}
func (Calm) isAction()       {}
func (Launch) isAction()     {}
func (Prepare) isAction()    {}
func (Run) isAction()        {}
func (RunTask) isAction()    {}
func (TriesSaved) isAction() {}
func (Stop) isAction()       {}
func (Release) isAction()    {}
func (Probe) isAction()      {}
func (CheckFiles) isAction() {}
func (Finish) isAction()     {}
