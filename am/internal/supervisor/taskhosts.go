package supervisor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/tasks"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// A node that fails every task at once would swallow a whole sweep. But a run of bad rows looks just the same, so it takes
// an experiment to tell them apart: the node gets no more tasks while one of its failures is tried on another.

// suspectAfter is how many tries in a row must fail on a host, in a way that has been seen on no other.
const suspectAfter = 5

type hostRecord struct {
	// streaks has the tasks that have failed on each host since its last success, while all failed in one way.
	streaks map[string]*streak
	// failedOn has the one host where each kind of failure has been seen, or "" if there are several.
	failedOn map[string]string
	suspects map[string]*streak
}

type streak struct {
	kind string
	// tries has one for each task. That of the first is the experiment.
	tries []*pb.Try
}

func newHostRecord() hostRecord {
	return hostRecord{streaks: map[string]*streak{}, failedOn: map[string]string{}, suspects: map[string]*streak{}}
}

func (h *hostRecord) forget(host string) {
	delete(h.streaks, host)
	delete(h.suspects, host)
}

func (h *hostRecord) noteFailure(host, kind string, try *pb.Try) {
	if only, seen := h.failedOn[kind]; seen && only != host {
		h.failedOn[kind] = ""
	} else if len(h.failedOn) < maxKinds {
		h.failedOn[kind] = host
	}
	for suspect, s := range h.suspects {
		if suspect != host && (s.kind == kind || s.tries[0].GetTask() == try.GetTask()) {
			h.forget(suspect)
		}
	}
	s := cmp.Or(h.suspects[host], h.streaks[host])
	if s == nil || (s.kind != kind && h.suspects[host] == nil) {
		s = &streak{kind: kind}
		h.streaks[host] = s
	}
	repeated := slices.ContainsFunc(s.tries, func(other *pb.Try) bool { return other.GetTask() == try.GetTask() })
	if !repeated && (len(s.tries) < suspectAfter || h.suspects[host] != nil) {
		s.tries = append(s.tries, try)
	}
}

// noteTaskSuccess clears the host where task n succeeded. If that was an experiment, the host where it had failed is left.
func (s *Supervisor) noteTaskSuccess(svc *service, host string, n int32) {
	h := &svc.tasks.hosts
	h.forget(host)
	for _, suspect := range slices.Sorted(maps.Keys(h.suspects)) {
		if tries := h.suspects[suspect].tries; tries[0].GetTask() == n {
			h.forget(suspect)
			s.leaveHost(svc, suspect, tries[1:])
		}
	}
}

func (s *Supervisor) leaveHost(svc *service, host string, failed []*pb.Try) {
	for _, try := range failed {
		s.refund(svc, try)
	}
	record := s.recordHostFailure(svc, host)
	record.SuspectedAt = cmp.Or(record.GetSuspectedAt(), s.now)
	for _, i := range slices.Clone(svc.active) {
		if i.held != nil && i.host() == host {
			s.beginStop(i, &pb.Stop{Reason: "tasks fail only on its node", Replace: true})
		}
	}
}

// refund lets a task that has not succeeded start afresh.
func (s *Supervisor) refund(svc *service, try *pb.Try) {
	if state := svc.tasks.tasks[try.GetTask()].state; state != taskSucceeded && state != taskRunning {
		s.logTry(svc, &pb.Try{Worker: try.GetWorker(), Task: try.GetTask(), End: tasks.Refunded})
		svc.tasks.enqueue(try.GetTask(), 0)
	}
}

// suspectHosts begins the experiments that are due, and calls off those that no other host is left for.
func (s *Supervisor) suspectHosts(svc *service) {
	h := &svc.tasks.hosts
	for _, host := range slices.Sorted(maps.Keys(h.streaks)) {
		found := h.streaks[host]
		if len(found.tries) < suspectAfter || h.failedOn[found.kind] != host {
			continue
		}
		elsewhere := slices.ContainsFunc(svc.active, func(i *instance) bool {
			return i.held != nil && i.GetStop() == nil && i.host() != host && h.suspects[i.host()] == nil
		})
		if !elsewhere {
			delete(h.suspects, host)
		} else if h.suspects[host] == nil {
			s.beginExperiment(svc, host, found)
		}
	}
}

// beginExperiment has one of a host's failed tasks tried elsewhere: one that is not running, and has not succeeded since.
func (s *Supervisor) beginExperiment(svc *service, host string, found *streak) {
	at := slices.IndexFunc(found.tries, func(try *pb.Try) bool {
		state := svc.tasks.tasks[try.GetTask()].state
		return state != taskRunning && state != taskSucceeded
	})
	if at >= 0 {
		found.tries[0], found.tries[at] = found.tries[at], found.tries[0]
		svc.tasks.hosts.suspects[host] = found
		s.refund(svc, found.tries[0])
	}
}
