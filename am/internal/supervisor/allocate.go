package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/base/words"
)

// askLead is how long before the end of its delay an instance asks for a container, since getting one takes
// about a node heartbeat.
const askLead = time.Second

// ask requests a container for each of a service's instances that may have one now, and withdraws the others' requests.
func (s *Supervisor) ask(svc *service) {
	blocker := s.blocker(svc)
	svc.Obstacle = blocker
	for _, shape := range svc.shapes {
		obstacle := s.askFor(svc, shape, blocker != "")
		svc.Obstacle = cmp.Or(svc.GetObstacle(), obstacle)
	}
}

// askFor is ask for one shape. It returns why its instances get no container, if that is known.
func (s *Supervisor) askFor(svc *service, shape *shape, blocked bool) (obstacle string) {
	want := Ask{Service: svc.GetName(), Shape: shape.number, Resources: shape.resources, Placement: shape.placement}
	// The master's memory limits how many containers it can hold. Each service may ask for all that are left, so
	// that a large one cannot starve a small one.
	size := s.config.Spec.Master.Resources.Memory
	room := capacity.MasterHolds(size) - len(s.containers)
	full := false
	shape.requested = nil
	for _, i := range svc.active {
		if i.held != nil || i.phase() != starting || i.template().shape != shape {
			continue
		}
		may := !blocked && s.due(i.askAt())
		if may && want.Count >= room {
			may = false
			full = true
		}
		if may && i.GetState() == appstate.Waiting {
			i.State = appstate.Requested
			i.RequestedAt = s.now
			s.markChanged(i)
		} else if !may && i.GetState() == appstate.Requested {
			i.State = appstate.Waiting
			s.markChanged(i)
		}
		if may {
			want.Count++
			shape.requested = append(shape.requested, i)
			if host := i.GetAvoidHost(); host != "" && !slices.Contains(want.Avoid, host) && !s.due(i.avoidUntil()) {
				want.Avoid = append(want.Avoid, host)
			}
		}
	}
	if want.Count > 0 {
		want.Exclude = s.excluded(svc)
	} else {
		shape.shortage = ""
	}
	obstacle = shape.shortage
	if full && want.Count == 0 {
		obstacle = fmt.Sprintf("a master of %s looks after %d containers at once; for more, submit again with a larger master.resources.memory",
			size, capacity.MasterHolds(size))
	}
	same := want.Count == shape.asked.Count && slices.Equal(want.Avoid, shape.asked.Avoid) && slices.Equal(want.Exclude, shape.asked.Exclude)
	if !same || shape.repeatAsk {
		shape.asked = want
		shape.repeatAsk = false
		s.emit(want)
	}
	return obstacle
}

func (i *instance) askAt() int64 { return i.GetNotBefore() - askLead.Milliseconds() }

// avoidUntil is when a requested instance stops preferring other hosts to the one where its rank failed.
func (i *instance) avoidUntil() int64 {
	if i.GetAvoidHost() == "" || i.GetState() != appstate.Requested {
		return never
	}
	return i.GetRequestedAt() + avoidFor.Milliseconds()
}

// blocker says why a service may not ask for containers now, if it may not.
func (s *Supervisor) blocker(svc *service) string {
	switch {
	case s.isEnding():
		return "the application is ending"
	case svc.GetRemoved():
		return ""
	case svc.GetFileProblem() != nil:
		return svc.GetFileProblem().GetMessage()
	case svc.files.outage != "":
		return "HDFS is away, and has " + words.Span(outageAtMost) + " to come back: " + svc.files.outage
	case svc.files.isSuspect():
		return "checking its files, which could not be localized"
	}
	var missing []string
	for _, name := range svc.spec.Depends {
		dependency := s.service(name)
		if !dependency.GetUp() {
			if dependency.count(isActive) == 0 {
				name += " (which has no instances: scale it up)"
			} else if dependency.count(appstate.Pending) == 0 {
				name += " (which is not ready yet)"
			}
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return "depends on " + strings.Join(missing, ", ")
	}
	return ""
}

// markIfUp lets a service's dependants start, once its first instances have all become ready or ended for good.
// It is never undone.
func (s *Supervisor) markIfUp(svc *service) {
	if svc.GetUp() || s.isEnding() || (!svc.GetStarted() && !svc.GetRankFinished()) || svc.hasFailed() {
		return
	}
	for _, i := range slices.Backward(svc.active) { // the newest is the likeliest to be still coming
		if appstate.Starting(i.Instance) {
			return
		}
	}
	svc.Up = true
}

func (s *Supervisor) releaseReturned() {
	for _, id := range s.news.returned {
		s.emit(Release{id})
	}
}

// assignGrants launches each new container for an instance that has asked for one, or else gives it back.
func (s *Supervisor) assignGrants() {
	for _, grant := range s.news.grants {
		id := grant.Container.GetId()
		var i *instance
		if shape := s.shape(grant.Service, grant.Shape); shape != nil {
			shape.repeatAsk = true
			i = shape.nextRequested(appstate.Host(grant.Container.GetNode()))
		}
		if i == nil {
			delete(s.containers, id)
			s.emit(Release{id})
			continue
		}
		i.State = appstate.Localizing
		i.Container = grant.Container
		i.GrantedAt = s.now
		s.markChanged(i)
		s.hold(i, s.containers[id])
		s.emit(Launch{Service: grant.Service, Container: grant.Container, Manifest: i.template().revision.Manifest})
	}
}

// nextRequested returns the oldest requested instance, preferring one that is not avoiding the host.
func (shape *shape) nextRequested(host string) *instance {
	for len(shape.requested) > 0 && shape.requested[0].GetState() != appstate.Requested {
		shape.requested = shape.requested[1:]
	}
	var fallback *instance
	for _, i := range shape.requested {
		if i.GetState() != appstate.Requested {
			continue
		}
		if i.GetAvoidHost() != host {
			return i
		}
		if fallback == nil {
			fallback = i
		}
	}
	return fallback
}
