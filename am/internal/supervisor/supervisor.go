// Package supervisor makes every decision of the application master, as a state machine with no I/O, clock or
// goroutine. Events and requests go in; [Supervisor.Reconcile] compares what is wanted with what exists and
// returns the work to do.
//
//	s := supervisor.New(config, saved, now)
//	s.Handle(now, supervisor.Granted{Service: "worker", Container: container})
//	batch := s.Reconcile(now) // save batch.Change, then carry out batch.Actions
//
// An event only records a fact (facts.go), and a request only changes what is wanted (requests.go). Reconcile takes
// every other decision, in the fixed order of its steps, and a second call at the same instant returns nothing.
//
// A slot is what is wanted of one rank. An instance is one run of a template, and holds a slot.
// These words each have one meaning here:
//
//   - To stop an instance is to end it on purpose. It has ended once it is in a final state, for whatever reason.
//   - A failure is charged if it counts against max_restarts, and free if it does not.
//   - A gang is the services whose instances, its members, start and restart together. One member's crash brings
//     others, so their failures are deferred and then judged together, as an incident.
//   - When YARN gives notice on a container, a successor is started elsewhere to take over its instance's rank.
//   - A worker is an instance of a service with tasks. It runs them one after another, and each such run is a try.
//   - An update rolls services to new templates. Its instances are on trial until it has ended.
//   - A stray is a container of an earlier master's that the journal does not have.
//   - The application has a pending failure from when it is certain to fail until its verdict is written. It has an
//     outcome once its end is decided, and has finished when every instance has ended too.
package supervisor

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Config is what stays the same throughout an attempt.
type Config struct {
	// Spec must be resolved.
	Spec     *spec.Spec
	Manifest *pb.Manifest
	// Updates are the revisions that the saved state names, by their ids.
	Updates map[string]*revision.Revision
	// Root is the staging root.
	Root        string
	AppID       string
	User        string
	SubmittedAt time.Time
	// TokensEndAt is only passed on, for clients to see.
	TokensEndAt int64
	Attempt     int
	// Container is the master's own.
	Container *pb.Container
	// MaxAttempts is the number of attempts that the cluster will make.
	MaxAttempts int
	// Rand spreads restarts out in time.
	Rand *rand.Rand
}

// Batch is the work that a round of events leads to.
type Batch struct {
	// Change must be saved before any action that a next master would have to know of. It is nil if nothing changed.
	Change  *pb.State
	Actions []Action
	// Wake is when to reconcile again if no event comes first; zero for never.
	Wake time.Time
	// Pause is how long to let events pile up before the next round.
	Pause time.Duration
}

// A round looks at every active instance, so the pause between rounds grows with their number. That keeps
// reconciling to a few percent of a core.
const (
	pausePerInstance = 10 * time.Microsecond
	longestPause     = 200 * time.Millisecond
)

// Supervisor is the state of one application. It is not safe for concurrent use.
type Supervisor struct {
	config     Config
	app        *pb.Application
	services   []*service // by name
	instances  map[string]*instance
	containers map[string]*container
	ended      []*instance // oldest first
	peak       int         // the most instances that were ever active at once
	finished   bool        // Finish has been emitted
	calm       bool        // as in the last Calm
	gang       *gang
	news       news
	tries      tryLog
	// revision is the one in force, among revisions, which are by the update's id.
	revision  *revision.Revision
	revisions map[string]*revision.Revision
	// strays are the inherited containers that the journal lacks, until all have been heard.
	strays []*container

	// now is in Unix milliseconds, like the saved times that it is compared with.
	now       int64
	actions   []Action
	peerCache map[*service][]*pb.Peer // for this round only
	// changed and forgotten are the instances to save and to drop with the next change.
	changed      []*instance
	forgotten    []string
	changedSlots []*slot
	newTemplates []*pb.Template
	// savedApp is app as of the last change, to tell whether it must be saved again.
	savedApp *pb.Application
}

// New returns the supervisor of a new application, or, given the state that an earlier attempt saved, one that
// carries on from there. It takes ownership of saved.
func New(config Config, saved *pb.State, now time.Time) *Supervisor {
	s := &Supervisor{
		config:     config,
		now:        now.UnixMilli(),
		instances:  map[string]*instance{},
		containers: map[string]*container{},
		tries:      tryLog{byWorker: map[string]*loggedWorker{}, kinds: map[[2]string]int32{}},
		revision:   revision.New("", config.Spec, config.Manifest),
		app: &pb.Application{
			Id: config.AppID, Name: config.Spec.Name, User: config.User, SubmittedAt: config.SubmittedAt.UnixMilli(),
			TokensEndAt: config.TokensEndAt, Queue: config.Spec.Queue, Tags: config.Spec.Tags,
		},
	}
	s.gang = &gang{s: s}
	s.revisions = map[string]*revision.Revision{"": s.revision}
	maps.Copy(s.revisions, config.Updates)
	for _, name := range slices.Sorted(maps.Keys(s.revision.Services)) {
		s.addService(name, s.revision, 0)
	}
	if saved.GetApplication() == nil {
		s.eachService(s.populate)
		s.gang.deferForming()
	} else {
		s.restore(saved)
	}
	s.app.Attempt = int32(config.Attempt)
	s.app.Masters = append(s.app.Masters, config.Container)
	s.app.AttemptsStartedAt = append(s.app.AttemptsStartedAt, s.now)
	return s
}

// Reconcile works out what follows from the facts so far and from the time.
func (s *Supervisor) Reconcile(now time.Time) Batch {
	s.now = now.UnixMilli()
	s.peerCache = nil
	if !s.isHearingStrays() {
		s.settleStrays()
		s.releaseReturned()
		s.assignGrants()
		if !s.finished {
			s.decide()
		}
		s.news = news{}
	}
	for _, svc := range s.services {
		svc.active = slices.DeleteFunc(svc.active, func(i *instance) bool { return !i.steady && i.phase() == ended })
	}
	active := len(s.instances) - len(s.ended)
	change := s.takeChange()
	batch := Batch{Change: change, Actions: s.actions, Wake: s.nextWake(), Pause: min(time.Duration(active)*pausePerInstance, longestPause)}
	s.actions = nil
	return batch
}

// decide is the order of a round. No step may leave work for one that comes before it.
func (s *Supervisor) decide() {
	for _, svc := range s.services {
		for _, i := range svc.active {
			i.steady = i.isSteady()
		}
	}

	// What has happened.
	s.eachService(s.readFileCheck)
	s.gang.stopUnsavedStart()
	s.recordTries()
	s.concludeEnds()
	s.heedNotices()
	s.eachUnsteady(s.handOver)
	s.gang.resolveIncident()
	s.eachService(s.failIfFilesBroken)
	s.gang.resolveIncident() // broken files end its wait for reports
	s.eachService(s.failIfPending)
	s.roll()
	s.eachService(s.reviewTasks)
	s.advanceStages()
	s.eachService(s.markIfUp)

	// What that means for the application.
	s.decideOutcome()
	s.failIfOutputsLost()

	// What to do next.
	s.eachUnsteady(s.suspectAwaited)
	s.eachService(s.checkFiles)
	s.eachUnsteady(s.probe)
	s.gang.form()
	s.eachUnsteady(s.sendOrder)
	s.eachService(s.handOutTasks)
	s.eachService(s.ask)
	s.noteCalm()
	s.finishOnceEmpty()
}

// each visits the instances that have not ended, in a fixed order.
func (s *Supervisor) each(visit func(*instance)) {
	for _, svc := range s.services {
		for n := 0; n < len(svc.active); n++ { //nolint:intrange // a visit may add instances
			if i := svc.active[n]; !appstate.Ended(i.Instance) {
				visit(i)
			}
		}
	}
}

// eachUnsteady is each for the steps of a round, which can pass over the instances that simply run.
func (s *Supervisor) eachUnsteady(visit func(*instance)) {
	for _, svc := range s.services {
		for n := 0; n < len(svc.active); n++ { //nolint:intrange // a visit may add instances
			if i := svc.active[n]; !i.steady && !appstate.Ended(i.Instance) {
				visit(i)
			}
		}
	}
}

func (s *Supervisor) eachService(visit func(*service)) {
	for _, svc := range s.services {
		visit(svc)
	}
}

func (s *Supervisor) emit(action Action) { s.actions = append(s.actions, action) }
