package supervisor

import (
	"cmp"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const awaitsGang = "the rest of its gang is not there yet"

// gang is the group of the services whose instances start and restart together. It may have none.
type gang struct {
	s        *Supervisor
	services []*service // by name
}

type gangPhase int

const (
	noGang       gangPhase = iota
	gangStopping           // the members of its last start are still being stopped
	gangForming
	gangStarted
)

// phase says how far the gang has come. An incident can be open in any phase, and holds it there.
func (g *gang) phase() gangPhase {
	switch state := g.state(); {
	case state == nil:
		return noGang
	case state.GetStarted():
		return gangStarted
	case state.GetFormingSince() == 0:
		return gangStopping
	}
	return gangForming
}

func (g *gang) state() *pb.Gang { return g.s.app.GetGang() }

func (g *gang) inIncident() bool { return g.state().GetIncidentAt() != 0 }

func (g *gang) includes(svc *service) bool { return slices.Contains(g.services, svc) }

func (g *gang) together(*service) []*service { return g.services }

// isIdle reports whether the gang waits for its stage, or is not to run at all.
func (g *gang) isIdle() bool {
	return slices.ContainsFunc(g.services, func(svc *service) bool {
		return svc.GetStage().GetPhase() != appstate.StageBegun || svc.GetFailure() != nil
	})
}

// deferForming keeps the wait for its stage out of the start_timeout.
func (g *gang) deferForming() {
	if g.isIdle() {
		g.state().FormingSince = 0
	}
}

func (g *gang) checkScalable(svc *service) error {
	return errkind.Errorf(ErrInvalid, "%s is part of a gang, whose size is fixed; submit it again with other instances", svc.GetName())
}

func (g *gang) awaits(svc *service) string {
	if g.phase() == gangStarted {
		return ""
	}
	return cmp.Or(g.s.absentDependency(svc), awaitsGang)
}

func (g *gang) mayHaveRun(i *instance) bool { return g.phase() == gangStarted || i.GetStop() != nil }

// adopts is false, since nothing says which members were told of each other. The gang starts again instead.
func (g *gang) adopts() bool { return false }

// stopUnsavedStart replaces the members that an earlier master started, if it could not save that the gang was whole.
func (g *gang) stopUnsavedStart() {
	if phase := g.phase(); phase == noGang || phase == gangStarted {
		return
	}
	for _, i := range g.members() {
		if i.phase() == running {
			g.s.beginStop(i, &pb.Stop{Reason: "its gang restarts, because the master that started it could not save that", Replace: true})
		}
	}
}

// listed returns a gang that has started whole.
func (g *gang) listed(svc *service) []*instance {
	if g.phase() == gangStarted {
		return g.latestByRank(svc)
	}
	return svc.ready()
}

func (g *gang) move(i *instance, _ time.Duration) {
	i.held.unusable = true
	g.replaceMember(i, "must leave its node")
}

func (g *gang) kill(i *instance, _ pb.SlotPhase) { g.replaceMember(i, "was "+reasonKilled) }

// replaceMember replaces one member while the gang is forming, and all of them once it has started.
func (g *gang) replaceMember(i *instance, why string) {
	why = i.GetId() + " " + why
	if g.phase() == gangStarted {
		g.restart(why)
	} else if i.phase() != deferred {
		g.s.beginStop(i, &pb.Stop{Reason: why, Replace: true})
	}
}

// restart replaces every member that has been told to run, and brings back the ranks that were done.
func (g *gang) restart(why string) {
	if g.s.isEnding() || g.inIncident() || g.phase() != gangStarted || g.isIdle() {
		return
	}
	g.s.app.Gang = &pb.Gang{Restarts: g.state().GetRestarts() + 1}
	for _, svc := range g.services {
		for _, slot := range svc.slots {
			if !slot.isOpen() {
				g.s.setPhase(slot, slotOpen)
				slot.Restarts = g.state().GetRestarts()
				g.s.add(slot)
			}
		}
		svc.RankFinished = false
		svc.Succeeded = false
		svc.OutputsLost = nil
	}
	for _, i := range g.members() {
		if i.GetPlace() != nil {
			g.s.beginStop(i, &pb.Stop{Reason: "its gang restarts, because " + why, Replace: true})
		}
	}
}

// reset is for an application that is retried from scratch.
func (g *gang) reset() {
	if g.phase() != noGang {
		g.s.app.Gang = &pb.Gang{}
	}
}

// members returns the gang's instances that have not ended, by service and rank.
func (g *gang) members() []*instance {
	var members []*instance
	for _, svc := range g.services {
		from := len(members)
		for _, i := range svc.active {
			if !appstate.Ended(i.Instance) {
				members = append(members, i)
			}
		}
		slices.SortFunc(members[from:], func(a, b *instance) int { return cmp.Compare(a.GetRank(), b.GetRank()) })
	}
	return members
}

// latestByRank returns the latest instance of each rank of a service of the gang, ended or not, unless it is forgotten.
func (g *gang) latestByRank(svc *service) []*instance {
	latest := make([]*instance, svc.GetSize())
	for _, i := range slices.Concat(g.s.ended, svc.active) {
		if i.service == svc && i.GetNumber() >= svc.GetFirstNumber() {
			if old := latest[i.GetRank()]; old == nil || old.GetNumber() < i.GetNumber() {
				latest[i.GetRank()] = i
			}
		}
	}
	return slices.DeleteFunc(latest, func(i *instance) bool { return i == nil })
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}
