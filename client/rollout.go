package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Restart replaces a service's instances as [Application.Update] does, with the same version. A gang restarts as a whole.
func (a *Application) Restart(ctx context.Context, service string, options UpdateOptions) error {
	if err := a.Ambiguity(); err != nil {
		return err
	}
	if service == "" || options.DryRun {
		return errkind.Errorf(ErrInvalid, "a restart needs the name of a service, and has no dry run")
	}
	request := options.request()
	request.Restart = service
	return kinds.Classify(a.rollOut(ctx, request))
}

func (o UpdateOptions) request() *pb.UpdateRequest {
	return &pb.UpdateRequest{
		Id: rand.Text(), Parallel: int32(min(max(cmp.Or(o.Parallel, 1), -1), spec.MaxInstances)),
		SettleMs: cmp.Or(o.Settle, new(DefaultSettle)).Milliseconds(),
	}
}

// rollOut has the master begin, and follows the update to its end.
func (a *Application) rollOut(ctx context.Context, request *pb.UpdateRequest) error {
	err := a.call(ctx, request, idempotent, func(ctx context.Context, api masterAPI) error {
		_, err := api.Update(ctx, request)
		return err
	})
	if err != nil {
		return err
	}
	narrator := newNarrator(a)
	announced := map[string]bool{}
	for o, err := range a.watch(ctx) {
		if err != nil {
			return err
		}
		narrator.update(o, time.Now())
		updates := o.state.GetApplication().GetUpdates()
		if at := slices.IndexFunc(updates, func(u *pb.Update) bool { return u.GetId() == request.GetId() }); at >= 0 {
			a.announce(o.state, updates[at], announced)
			if updates[at].GetEndedAt() != 0 {
				return a.updateResult(updates[at])
			}
		}
	}
	return cmp.Or(ctx.Err(), a.updateResult(&pb.Update{Phase: appstate.UpdateAbandoned}))
}

// announce tells of each new instance once it is ready, and of a rollback.
func (a *Application) announce(state *pb.State, u *pb.Update, announced map[string]bool) {
	if u.GetVerdict() != nil && !announced[""] {
		announced[""] = true
		a.client.notify("rolling back")
	}
	for _, i := range state.GetInstances() {
		if i.GetCreatedAt() >= u.GetStartedAt() && appstate.Ready(i) && !announced[i.GetId()] {
			announced[i.GetId()] = true
			a.client.notify("%s is ready as rank %d, with version %d", i.GetId(), i.GetRank(), appstate.Version(i.GetUpdateNumber()))
		}
	}
}

func (a *Application) updateResult(u *pb.Update) error {
	switch v := u.GetVerdict(); u.GetPhase() {
	case appstate.UpdateDone:
		return nil
	case appstate.UpdateRolledBack:
		return &RolledBackError{Verdict: *toVerdict(v), text: verdict.OfRollback(a.id, v)}
	default:
		return errkind.Errorf(ErrEnded, "%s ended before the update did; yarnctl status says why", a.id)
	}
}
