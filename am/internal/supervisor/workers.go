package supervisor

import (
	"cmp"
	"slices"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const reasonNoWork = "no task is left for it"

// runsTasks reports whether the service has tasks that are being worked through.
func (s *Supervisor) runsTasks(svc *service) bool {
	return svc.tasks != nil && svc.GetStage().GetPhase() == appstate.StageBegun && svc.GetFailure() == nil && !s.isEnding()
}

// reviewTasks ends a service whose tasks are over or hopeless, and otherwise gives it as many workers as it can use.
func (s *Supervisor) reviewTasks(svc *service) {
	if !s.runsTasks(svc) {
		return
	}
	q := svc.tasks
	s.suspectHosts(svc)
	svc.Succeeded = q.inState[taskSucceeded] > 0
	if why := q.whyStop(); why != "" {
		s.failService(svc, s.tasksVerdict(svc, why))
		return
	}
	s.fitWorkers(svc)
	if !q.isFinished() {
		return
	}
	svc.RankFinished = true
	svc.Suspended = false
	if q.inState[taskFailed] > 0 && !svc.isBusy() {
		s.failService(svc, s.tasksVerdict(svc, ""))
	}
}

// fitWorkers opens and closes slots. A worker in the middle of a task is never taken: it finishes that first.
func (s *Supervisor) fitWorkers(svc *service) {
	excess := -min(int(svc.GetSize()), svc.tasks.left())
	for _, slot := range svc.slots {
		if slot.isWorking() {
			excess++
		}
	}
	for rank := int32(0); excess < 0; rank++ {
		if slot := svc.slot(rank); !slot.isOpen() && len(slot.instances) == 0 {
			s.open(slot, nil)
			excess++
		}
	}
	if excess > 0 {
		s.dismissWorkers(svc, excess)
	}
	s.enlargeWorker(svc)
}

// isWorking reports whether the slot of a service with tasks has a worker that may take more, or will have one.
func (slot *slot) isWorking() bool {
	return slot.isOpen() && (slot.newest().held == nil || !slot.newest().held.work.finishing)
}

// dismissWorkers lets up to count go, those first that are of least use.
func (s *Supervisor) dismissWorkers(svc *service, count int) {
	use := func(slot *slot) int {
		switch i := slot.newest(); {
		case i.held != nil && svc.tasks.hosts.suspects[i.host()] != nil:
			return 0
		case i.template().GetBase() != i.GetTemplate():
			return int(appstate.Running) + 1 // some task may need its memory
		default:
			return int(i.GetState())
		}
	}
	free := slices.DeleteFunc(slices.Clone(svc.slots), func(slot *slot) bool {
		return !slot.isWorking() || slices.ContainsFunc(slot.instances, (*instance).mayHaveTask)
	})
	slices.SortFunc(free, func(a, b *slot) int {
		return cmp.Or(cmp.Compare(use(a), use(b)), cmp.Compare(b.GetRank(), a.GetRank()))
	})
	for _, slot := range free[:min(count, len(free))] {
		if i := slot.newest(); i.phase() == running && len(slot.instances) == 1 {
			i.held.work.finishing = true
		} else {
			s.close(slot, slotVacant, reasonNoWork)
		}
	}
}

func (i *instance) mayHaveTask() bool {
	return i.held != nil && (i.held.work.task != nil || i.held.mayHaveUnknownWork())
}

// mayHaveUnknownWork reports whether it may have work of an earlier master's that this one does not know of.
func (c *container) mayHaveUnknownWork() bool {
	link, _ := c.link.(silent)
	return link.inherited && is[ordered](c.run)
}

// reattachOverdueAt is when to give up a worker that has not found this master, since all the others wait for its word.
func (i *instance) reattachOverdueAt() int64 {
	if !i.GetWorker() || !i.held.mayHaveUnknownWork() {
		return never
	}
	return i.held.silentSince() + findMasterTimeout.Milliseconds()
}

// enlargeWorker replaces an idle worker if a task needs more memory than any has.
func (s *Supervisor) enlargeWorker(svc *service) {
	need := svc.tasks.largestNeed()
	if need == 0 || slices.ContainsFunc(svc.slots, func(slot *slot) bool { return slot.isWorking() && slot.template().spec.Resources.Memory >= need }) {
		return
	}
	for _, slot := range svc.slots {
		if slot.isWorking() && !slot.newest().mayHaveTask() {
			slot.Template = s.enlarged(svc, slot.template(), need).GetVersion()
			s.markSlotChanged(slot)
			s.beginStop(slot.newest(), &pb.Stop{Reason: "a task needs a larger container", Replace: true})
			return
		}
	}
}

// handOutTasks gives each idle worker its next task, and repeats the orders that a new connection has not had.
func (s *Supervisor) handOutTasks(svc *service) {
	if svc.tasks == nil {
		return
	}
	mayStart := s.runsTasks(svc) && !slices.ContainsFunc(svc.active, func(i *instance) bool { return i.held != nil && i.held.mayHaveUnknownWork() })
	for _, i := range svc.active {
		if i.phase() != running || !i.held.isConnected() || !is[ordered](i.held.run) {
			continue
		}
		w := &i.held.work
		free := w.task == nil && !w.finishing && i.GetSuccessor() == "" && svc.tasks.hosts.suspects[i.host()] == nil
		if mayStart && free && svc.tasks.inState[taskRunning] < int(svc.GetSize()) {
			s.giveTask(i)
		}
		s.sendTask(i)
	}
}

func (s *Supervisor) giveTask(i *instance) {
	q, w := i.service.tasks, &i.held.work
	n, found := q.take(s.now, i.spec().Resources.Memory)
	if !found {
		return
	}
	q.set(n, taskRunning)
	q.startedAt = cmp.Or(q.startedAt, s.now)
	w.sequence++
	w.task = &pb.RunningTask{Task: n, Sequence: w.sequence, StartedAt: s.now, LogStart: w.logEnd + int64(len(tasks.Header(n)))}
	s.scheduleTriesSave()
}

func (s *Supervisor) sendTask(i *instance) {
	w := &i.held.work
	link, _ := i.held.link.(*connected)
	order := RunTask{Container: i.held.GetId(), Instance: i.GetId(), Service: i.GetService(), Revision: i.template().revision}
	switch {
	case w.task != nil && link.sentTask < w.sequence:
		link.sentTask = w.sequence
		order.Task = w.task
		order.Try = int64(i.service.tasks.tasks[w.task.GetTask()].tries)
		s.emit(order)
	case w.finishing && link.sentTask != never:
		link.sentTask = never
		s.emit(order)
	}
}
