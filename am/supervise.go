package am

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/am/internal/agents"
	"github.com/yarnctl/yarnctl/am/internal/api"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/am/internal/skein"
	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/journal"
	"github.com/yarnctl/yarnctl/internal/app/page"
	"github.com/yarnctl/yarnctl/internal/container/footprint"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// recordTimeout bounds saving the history. It is short, because the outcome is held back from YARN meanwhile.
const recordTimeout = 30 * time.Second

// supervise runs the application to its end. The API and the page answer until the outcome is final.
func (a *attempt) supervise(ctx context.Context) error {
	a.keeper = history.NewKeeper(a.dir, a.saved)
	a.loop = loop.New(a.dir, a.keeper, a.number, a.log.Logger)
	a.hub = agents.NewHub(agents.Orders{
		AppID: a.dir.ID, Attempt: a.number, Root: a.container.GetRoot(), Framework: a.spec.Framework, Network: a.spec.Network,
		Params: a.params, Env: a.scriptEnv, AdapterEnv: skein.Variables(a.dir.ID, a.endpoint().GetAddress()),
	}, a.loop.Emit, a.keeper.Add)
	containers, err := a.platform.backend(a)
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	links := page.Links(a.loop.Links)
	inherited := slices.Clone(a.saved.GetApplication().GetLinks()) // before the supervisor changes them
	tasks.Go(func() error { return a.watchAuthority(ctx) })
	tasks.Go(func() error { return a.serveAPI(ctx, links, inherited) })
	tasks.Go(func() error {
		a.servePage(ctx, links)
		return nil
	})
	tasks.Go(func() error {
		defer stop()
		outcome, err := a.awaitOutcome(ctx, containers)
		if err != nil {
			return err
		}
		return a.conclude(ctx, outcome)
	})
	return tasks.Wait()
}

func (a *attempt) serveAPI(ctx context.Context, links http.Handler, inherited []*pb.Link) error {
	return api.Serve(ctx, a.listener, api.Config{
		Key: a.container.GetKey(), Dir: a.dir, Access: a.spec.Access,
		Loop: a.loop, Hub: a.hub, Store: a.store, Keeper: a.keeper, Links: links, LoadUpdate: a.loadUpdate, Log: a.log.Logger,
		Register: func(services *connect.Server) {
			skein.Register(services, skein.Config{
				Loop: a.loop, Store: a.store, Spec: a.spec, Manifest: a.manifest, Dir: a.dir, Root: a.container.GetRoot(),
				Pages: a.pageAddresses, Inherited: inherited, Log: a.log.Logger,
			})
		},
	})
}

// awaitOutcome runs the supervisor, the back end and the store, and returns once all three have stopped.
func (a *attempt) awaitOutcome(ctx context.Context, containers backend) (*pb.Outcome, error) {
	s := supervisor.New(supervisor.Config{
		Spec: a.spec, Manifest: a.manifest, Updates: a.updates, Root: a.container.GetRoot(),
		AppID: a.dir.ID, User: a.container.GetUser(), SubmittedAt: time.UnixMilli(a.manifest.GetSubmittedAt()),
		Attempt: a.number, MaxAttempts: int(a.manifest.GetMaxAttempts()), Container: a.own, TokensEndAt: a.manifest.GetTokensEndAt(),
		Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}, a.saved, time.Now())
	a.saved = nil // or it would keep its samples, and instances long forgotten, in memory

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return containers.Run(ctx) })
	tasks.Go(func() error {
		a.store.Run(ctx, a.loop.View)
		return nil
	})
	dropStartupPages := sync.OnceFunc(footprint.DropProgramPages)
	outcome, err := a.loop.Run(ctx, s, loop.Outlet{Saved: a.hub.Saved, Perform: func(action supervisor.Action) {
		if _, isRun := action.(supervisor.Run); isRun {
			dropStartupPages() // much of the binary was needed only to get this far
		}
		a.hub.Perform(action)
		containers.Perform(action)
	}})
	stop()
	return outcome, cmp.Or(tasks.Wait(), err)
}

// conclude saves the history and removes the staging directory before it tells YARN, so that whoever sees
// the application finished finds both done.
func (a *attempt) conclude(ctx context.Context, outcome *pb.Outcome) error {
	if outcome.GetRetry() {
		return fmt.Errorf("attempt %d of %d failed, and the next starts from scratch: %s", a.number, a.manifest.GetMaxAttempts(), outcome.GetDiagnostics())
	}
	a.log.Info("the application has ended", "status", appstate.StatusName(outcome.GetStatus()))
	err := a.saveHistory(ctx, outcome)
	if errors.Is(err, journal.ErrReplaced) {
		return err
	}
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		a.log.Warn("cannot save the history; the next client to look at the application will", "error", err)
	}
	return a.finish(ctx, outcome)
}

// saveHistory writes and removes nothing unless it has seen that this master is the newest.
func (a *attempt) saveHistory(ctx context.Context, outcome *pb.Outcome) error {
	last := a.loop.Since(0).GetState()
	record := &pb.Record{State: appstate.Conclude(last, outcome), Tails: a.hub.Tails()}
	record.State.Tries = last.GetTries()
	saving, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if err := journal.Confirm(saving, a.dir, a.number); err != nil {
		return err
	}
	// The tables first, so that whoever finds the record finds them too.
	if err := a.keeper.Finish(saving, record.GetState()); err != nil {
		a.log.Warn("cannot save the events, the usage and the tries by themselves; the record will hold them", "error", err)
		whole := a.keeper.Complete(record.GetState())
		record.State = appstate.Conclude(whole, outcome)
		record.State.Usage = whole.GetUsage()
		record.State.Tries = whole.GetTries()
	} else {
		record.State.Tries = nil
	}
	err := a.dir.Close(saving, record)
	if err == nil || a.loop.Saved() {
		return err
	}
	// A client would make a false history of the journal, which lacks the last changes.
	a.log.Warn("cannot write the record; keeping it without the ends of the logs", "error", err)
	saving, cancel = context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if err := journal.Confirm(saving, a.dir, a.number); err != nil {
		return err
	}
	return a.dir.CloseWithoutSpace(saving, record)
}
