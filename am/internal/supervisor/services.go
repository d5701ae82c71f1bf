package supervisor

import (
	"cmp"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

type service struct {
	*pb.Service
	saved *pb.Service // as of the last change
	// spec is that of its current template.
	spec      spec.Service
	group     group
	slots     []*slot     // by rank
	active    []*instance // oldest first; those that end stay until the round is over
	templates []*template // by version
	shapes    []*shape    // by number
	files     fileCheck
	// tasks is nil unless it has tasks.
	tasks *taskQueue
	// pendingFailure is set once it is certain to fail without the application, until failIfPending.
	pendingFailure *pb.PendingFailure
}

// addService adds a service that has no instances yet, as a revision gives it.
func (s *Supervisor) addService(name string, from *revision.Revision, updateNumber int32) *service {
	svc := &service{Service: &pb.Service{Name: name}}
	at, _ := slices.BinarySearchFunc(s.services, name, func(other *service, name string) int { return cmp.Compare(other.GetName(), name) })
	s.services = slices.Insert(s.services, at, svc)
	svc.makeCurrent(s.addTemplate(svc, from, updateNumber))
	svc.group = s.groupFor(svc)
	if count := from.TaskCount(name); count > 0 {
		svc.tasks = newTaskQueue(*svc.spec.Tasks, count, from.Manifest.GetEarlier().GetTasks()[name])
		svc.Tasks = svc.tasks.counts()
	}
	s.noteOutputFolders(svc)
	return svc
}

func (s *Supervisor) noteOutputFolders(svc *service) {
	for _, folder := range svc.spec.Outputs {
		if folder == spec.Kept {
			folder = appdir.OutputsURI(s.config.Root, s.config.AppID, svc.GetName())
		} else {
			folder += "/" + s.config.AppID
		}
		svc.OutputFolders = slices.Compact(slices.Sorted(slices.Values(append(svc.OutputFolders, folder))))
	}
}

// service returns the service with that name, or nil.
func (s *Supervisor) service(name string) *service {
	for _, svc := range s.services {
		if svc.GetName() == name {
			return svc
		}
	}
	return nil
}

// count returns how many of the service's active instances satisfy the test.
func (svc *service) count(test func(*pb.Instance) bool) int {
	n := 0
	for _, i := range svc.active {
		if test(i.Instance) {
			n++
		}
	}
	return n
}

// isBusy reports whether the service has an instance that has not ended.
func (svc *service) isBusy() bool {
	return slices.ContainsFunc(svc.active, func(i *instance) bool { return isActive(i.Instance) })
}
