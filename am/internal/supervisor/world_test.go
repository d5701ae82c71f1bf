package supervisor

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// world is a cluster that grants, loses and reports containers in any order, around a master that may die at any
// point. It also plays the master's loop and the agents.
type world struct {
	t         *rapid.T
	config    Config
	s         *Supervisor
	now, wake time.Time
	outcome   *pb.Outcome
	// replaced is an earlier master that has not found that out yet, or nil.
	replaced *Supervisor

	// view has every change of this master, and journal lacks the unsaved ones.
	view, journal *appstate.Ledger
	unsaved       []*pb.State
	journalDown   bool
	// away is the outage that a check of the files finds.
	away string
	// forgetful is set once a master has died with changes unsaved.
	forgetful bool
	// busy has events pile up for one round.
	busy          bool
	stopRequested bool

	asks       map[string]int
	containers []*realContainer
	// inFlight holds reports from YARN that are on their way. They may be delivered in any order, and twice.
	inFlight []Event
	// faults counts, by service, the failures that really were the user's.
	faults map[string]int64
}

// realContainer is a container as it really is.
type realContainer struct {
	*pb.Container
	service                                     string
	launched, released, ended, nodeLost, frozen bool
	// master is the one that its agent is connected to, or nil.
	master *Supervisor
	// releaseHeld is set while its release waits for the journal.
	releaseHeld bool
	// givenUp is set if it was released by a master that its agent was not connected to, or that no longer wanted its rank.
	givenUp bool
	status  int32
	// report is its agent's latest, and outbox holds the earlier exits that are not known to be saved.
	report     *pb.Report
	outbox     []*pb.Report
	scripts    []*realScript
	assignment *pb.Assignment
}

// realScript is one run of a script as it really went.
type realScript struct {
	*pb.Instance
	exit    *pb.Exit // nil if it has not ended, or went with its container
	stopped bool     // its agent had an order to stop it before it ended
	redone  bool     // a master that could not know of its success has run its rank again
}

func (r *realScript) succeeded() bool {
	return r != nil && r.exit != nil && r.exit.GetCode() == 0 && !r.exit.GetInterrupted() && !r.stopped
}

func (b *realContainer) alive() bool { return b.launched && !b.released && !b.ended && !b.nodeLost }

// awake reports whether anything in it can act.
func (b *realContainer) awake() bool { return b.alive() && !b.frozen }

func (b *realContainer) running() bool {
	return b.alive() && b.report != nil && b.report.GetExit() == nil && !b.report.GetWaiting()
}

func (b *realContainer) working() bool { return b.running() && !b.frozen }

func (b *realContainer) latest() *realScript { return b.scripts[len(b.scripts)-1] }

// script returns the run of that instance, or nil.
func (b *realContainer) script(instance string) *realScript {
	for _, r := range slices.Backward(b.scripts) {
		if r.GetId() == instance {
			return r
		}
	}
	return nil
}

func (b *realContainer) probe() Event {
	switch {
	case b.nodeLost:
		return Probed{b.GetId(), Unreachable}
	case b.ended:
		return Completed{Container: b.GetId(), Status: b.status}
	case b.alive():
		return Probed{b.GetId(), Alive}
	}
	return Probed{b.GetId(), Unknown}
}

func (w *world) realContainer(id string) *realContainer {
	return w.containers[slices.IndexFunc(w.containers, func(b *realContainer) bool { return b.GetId() == id })]
}

func (w *world) startMaster() {
	w.config.Attempt++
	w.asks = map[string]int{}
	w.forgetful = w.forgetful || len(w.unsaved) > 0
	w.unsaved = nil
	w.journalDown = false
	w.busy = false
	w.replaced = nil
	w.view = appstate.NewLedger(0)
	w.s = New(w.config, proto.CloneOf(w.journal.Snapshot()), w.now)
	if w.journal.Application().GetOutcome() == nil {
		w.outcome = nil
	}
	var inherited Inherited
	for _, b := range w.containers {
		b.releaseHeld = false
		if !b.released && !b.ended {
			inherited.Containers = append(inherited.Containers, b.GetId())
		}
	}
	w.handle(inherited)
}

// handle gives events to the master, and has it take a round unless it is busy.
func (w *world) handle(events ...Event) {
	for _, event := range events {
		w.s.Handle(w.now, event)
	}
	if w.busy {
		return
	}
	batch := w.s.Reconcile(w.now)
	w.wake = batch.Wake
	w.checkIdle(w.now)
	w.commit(batch.Change)
	var answers []Event
	for _, action := range batch.Actions {
		answers = append(answers, w.perform(w.s, action)...)
	}
	if len(answers) > 0 {
		w.handle(answers...)
	}
}

// handleReplaced is handle for the replaced master. Its first try to save tells it that it must go.
func (w *world) handleReplaced(events ...Event) {
	old := w.replaced
	for _, event := range events {
		old.Handle(w.now, event)
	}
	batch := old.Reconcile(w.now)
	if batch.Change != nil {
		w.replaced = nil
		return
	}
	var answers []Event
	for _, action := range batch.Actions {
		switch action.(type) {
		case Prepare, Run, Stop: // YARN no longer listens to it
			answers = append(answers, w.perform(old, action)...)
		}
	}
	if len(answers) > 0 {
		w.handleReplaced(answers...)
	}
}

// tell sends an agent's event to the master that it is connected to.
func (w *world) tell(master *Supervisor, events ...Event) {
	if master == w.s {
		w.handle(events...)
	} else if master != nil && master == w.replaced {
		w.handleReplaced(events...)
	}
}

func (w *world) commit(change *pb.State) {
	if change != nil {
		w.checkChange(change)
		w.view.Apply(change)
		w.unsaved = append(w.unsaved, change)
	}
	if w.journalDown {
		return
	}
	for _, change := range w.unsaved {
		w.journal.Apply(change)
	}
	w.unsaved = nil
	for _, b := range w.containers {
		b.released = b.released || b.releaseHeld
		b.outbox = slices.DeleteFunc(b.outbox, func(r *pb.Report) bool { return appstate.Ended(w.journal.Instance(r.GetInstance())) })
	}
}

func (w *world) perform(from *Supervisor, action Action) []Event {
	switch a := action.(type) {
	case Ask:
		w.asks[a.Service] = a.Count
	case Launch:
		w.realContainer(a.Container.GetId()).launched = true
	case Release:
		// While the journal lacks a script's success, only its agent could tell the next master.
		b := w.realContainer(a.Container)
		b.releaseHeld = w.journalDown && len(b.scripts) > 0 && b.latest().succeeded()
		b.released = b.released || !b.releaseHeld
		b.givenUp = b.givenUp || b.master != from || (len(b.scripts) > 0 && w.isUnwanted(b.latest().Instance))
	case Prepare:
		return w.order(from, a.Container, a.Instance, func(b *realContainer) *pb.Report {
			return &pb.Report{Waiting: true, Place: &pb.Place{Address: b.GetId()}, Reach: &pb.Reach{Peer: a.Peer}}
		})
	case Run:
		return w.order(from, a.Container, a.Instance, func(b *realContainer) *pb.Report {
			w.checkRun(a)
			b.scripts = append(b.scripts, &realScript{Instance: a.Instance})
			b.assignment = a.Assignment()
			return &pb.Report{Place: &pb.Place{Address: b.GetId()}}
		})
	case Stop: // a script that runs takes its time
		if b := w.realContainer(a.Container); b.working() && b.master == from && b.report.GetInstance() == a.Instance.GetId() {
			b.latest().stopped = b.latest().stopped || !b.report.GetSaving()
		}
		return w.order(from, a.Container, a.Instance, func(*realContainer) *pb.Report {
			return &pb.Report{Exit: &pb.Exit{LaunchError: "it was stopped first"}}
		})
	case Probe:
		return []Event{w.realContainer(a.Container.GetId()).probe()}
	case CheckFiles:
		return []Event{FilesChecked{Service: a.Service, Outage: w.away}}
	case Finish:
		w.checkOutcome(a.Outcome)
		w.outcome = a.Outcome
	}
	return nil
}

func (w *world) isUnwanted(i *pb.Instance) bool {
	phase := w.s.service(i.GetService()).slot(i.GetRank()).GetPhase()
	return phase == slotVacant || phase == slotKilled
}

// order has an agent act on an order, or repeat its report if it has started that instance already.
func (w *world) order(from *Supervisor, container string, i *pb.Instance, act func(*realContainer) *pb.Report) []Event {
	b := w.realContainer(container)
	if !b.awake() || b.master != from {
		return nil
	}
	for _, report := range b.reports() {
		if report.GetInstance() == i.GetId() && !report.GetWaiting() {
			return []Event{Reported{container, report}}
		}
	}
	if b.running() && !w.forgetful {
		w.t.Fatalf("%s got an order beside %s", i.GetId(), b.report.GetInstance())
	}
	if b.report.GetExit() != nil {
		b.outbox = append(b.outbox, b.report)
	}
	b.report = nil // an agent kills a script that its master does not know of
	b.report = act(b)
	b.report.Instance = i.GetId()
	return []Event{Reported{container, b.report}}
}

func (b *realContainer) reports() []*pb.Report {
	if b.report == nil {
		return nil
	}
	return append(slices.Clone(b.outbox), b.report)
}

func (w *world) connect(b *realContainer) {
	w.disconnect(b)
	b.master = w.s
	hello := Attached{Container: b.GetId(), Assignment: b.assignment}
	var reports []Event
	for _, report := range b.reports() {
		reports = append(reports, Reported{b.GetId(), report})
		if !report.GetWaiting() {
			hello.Started = append(hello.Started, report.GetInstance())
		}
	}
	w.handle(append([]Event{hello}, reports...)...)
}

func (w *world) disconnect(b *realContainer) {
	master := b.master
	b.master = nil
	w.tell(master, Detached{b.GetId()})
}

func (w *world) report(b *realContainer, report *pb.Report) {
	report.Instance = b.report.GetInstance()
	report.Place = b.report.GetPlace()
	b.report = report
	w.tell(b.master, Reported{b.GetId(), report})
}

func (w *world) endScript(b *realContainer, exit *pb.Exit) {
	exit.Stopped = b.latest().stopped
	b.latest().exit = exit
	w.report(b, &pb.Report{Exit: exit})
}

func (w *world) complete(b *realContainer, status int32) {
	b.ended = true
	b.status = status
	w.inFlight = append(w.inFlight, Completed{Container: b.GetId(), Status: status})
	w.disconnect(b)
}

// pass lets time go by, and reconciles only when the supervisor has asked to be woken.
func (w *world) pass(d time.Duration) {
	w.catchUp()
	end := w.now.Add(d)
	for !w.wake.IsZero() && !w.wake.After(end) {
		w.checkIdle(w.wake.Add(-time.Millisecond))
		w.now = w.wake
		w.handle()
	}
	w.now = end
	w.checkIdle(end)
	if w.replaced != nil {
		w.handleReplaced()
	}
}

func (w *world) catchUp() {
	w.busy = false
	w.handle()
}
