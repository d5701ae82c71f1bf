package supervisor

import (
	"cmp"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// This file is all that events do. None of them emits an action, ends an instance or creates one.

// news holds the facts that belong to no container or service, until the next round has dealt with them.
type news struct {
	grants []Granted
	// returned are containers that had been given up, and whose agents have come back.
	returned []string
	notices  []Notice
	tasks    []*pb.TaskReport
}

// lostWithMaster is the end of a container that ran inside an earlier master's own.
type lostWithMaster struct{}

func (e Granted) record(s *Supervisor) {
	if id := e.Container.GetId(); s.containers[id] == nil {
		s.containers[id] = &container{Container: e.Container, link: launching{}, run: idle{}, inquiry: inquiry{firstAt: s.after(slowProbe)}}
		s.news.grants = append(s.news.grants, e)
	}
}

func (e Inherited) record(s *Supervisor) {
	for _, id := range e.Containers {
		if s.containers[id] == nil {
			s.containers[id] = &container{Container: &pb.Container{Id: id}, link: silent{since: s.now, inherited: true}, run: idle{}}
			s.strays = append(s.strays, s.containers[id])
		}
	}
}

func (e TasksReported) record(s *Supervisor) { s.news.tasks = append(s.news.tasks, e.Report) }

func (e Attached) record(s *Supervisor) {
	if e.Tasks != nil {
		s.news.tasks = append(s.news.tasks, e.Tasks)
	}
	c := s.containers[e.Container]
	if c == nil {
		// It was given up for lost, and its replacement may be running by now.
		s.news.returned = append(s.news.returned, e.Container)
		return
	}
	s.recordStarted(c, e.Assignment, e.Started)
	c.link = &connected{since: s.now}
	c.inquiry.misses = 0
	c.inquiry.aliveSince = 0
	if i := c.holder; i != nil && i.GetState() == appstate.Localizing && i.GetLocalizedAt() == 0 {
		i.LocalizedAt = s.now // saved with its next change, which follows at once
		i.slot.outagesClaimed = 0
	}
}

func (e Detached) record(s *Supervisor) {
	if c := s.containers[e.Container]; c != nil && c.isConnected() {
		c.link = silent{since: s.now}
		c.inquiry.restart(s.after(firstProbe))
	}
}

func (e Reported) record(s *Supervisor) {
	c := s.containers[e.Container]
	if c == nil || c.holder == nil || c.holder.GetId() != e.Report.GetInstance() || c.holder.phase() == deferred || is[exited](c.run) {
		return
	}
	if i := c.holder; i.GetPlace() == nil && e.Report.GetPlace() != nil {
		i.Place = e.Report.GetPlace()
		s.markChanged(i)
	}
	if !e.Report.GetWaiting() {
		s.recordProgress(c.holder, e.Report)
		s.recordRun(c, e.Report)
	} else if is[idle](c.run) && e.Report.GetReach() != nil {
		c.run = idle{reach: e.Report.GetReach()}
	}
}

func (s *Supervisor) recordProgress(i *instance, report *pb.Report) {
	if appstate.Pending(i.Instance) && report.GetExit().GetLaunchError() == "" {
		i.State = appstate.Running
		i.StartedAt = s.now
		i.service.Started = true
		s.markChanged(i)
		if i.slot.GetOutputsLost() != nil {
			i.slot.OutputsLost = nil
			s.markSlotChanged(i.slot)
		}
	}
	if isRunning(i.Instance) && i.GetReadyAt() == 0 && (report.GetReady() || i.spec().Ready == nil) {
		i.ReadyAt = s.now
		s.markChanged(i)
	}
}

func (s *Supervisor) recordRun(c *container, report *pb.Report) {
	upload, _ := c.run.(saving)
	scriptEndedAt := cmp.Or(upload.since, s.now)
	switch exit := report.GetExit(); {
	case exit != nil:
		c.run = exited{exit: exit, at: s.now, scriptEndedAt: scriptEndedAt}
		c.inquiry.restart(s.after(firstProbe))
		c.holder.service.recordOutputs(exit.GetOutputsLeft())
		c.holder.LogSize = new(exit.GetTail().GetOffset() + int64(len(exit.GetTail().GetData())))
	case report.GetSaving():
		c.run = saving{since: scriptEndedAt}
	default:
		c.run = ordered{}
	}
}

func (e Completed) record(s *Supervisor) {
	c := s.containers[e.Container]
	if c == nil || c.gone != nil {
		return
	}
	c.gone = e
	if _, failed := c.failedDownload(); failed {
		c.run = idle{} // a new master has had to assume that it was ordered
	}
}

func (e LaunchFailed) record(s *Supervisor) {
	if c := s.containers[e.Container]; c != nil && c.gone == nil && !c.isConnected() {
		c.gone = e
	}
}

func (e Probed) record(s *Supervisor) {
	c := s.containers[e.Container]
	if c == nil || !c.inquiry.pending {
		return
	}
	c.inquiry.pending = false
	if c.isInDoubt() {
		c.inquiry.record(s.now, e.Finding)
	}
}

func (e Unhealthy) record(s *Supervisor) {
	for _, c := range s.containers {
		if c.GetNode() == e.Node {
			c.health = e.Report
		}
	}
}

func (e Notice) record(s *Supervisor) { s.news.notices = append(s.news.notices, e) }

func (e Rejected) record(s *Supervisor) {
	if shape := s.shape(e.Service, e.Shape); shape != nil {
		shape.rejection = cmp.Or(shape.rejection, e.Reason)
	}
}

func (e Shortage) record(s *Supervisor) {
	if shape := s.shape(e.Service, e.Shape); shape != nil {
		shape.shortage = e.Reason
	}
}

func (e FilesChecked) record(s *Supervisor) {
	svc := s.service(e.Service)
	if svc == nil || svc.files.phase != filesChecking {
		return
	}
	svc.files.record(s.now, e)
	for _, i := range svc.active {
		if i.awaitsFileCheck() {
			i.held.filesPassed = true
		}
	}
}
