// Package am is the application master: the process in an application's first container, which keeps its
// services running. The yarnctl binary calls [Run] when a client starts it in that role.
package am

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"connectrpc.com/connect/v2"
	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/am/internal/api"
	"github.com/yarnctl/yarnctl/am/internal/kv"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/appdir"
	"github.com/yarnctl/yarnctl/internal/appstate"
	"github.com/yarnctl/yarnctl/internal/bootstrap"
	"github.com/yarnctl/yarnctl/internal/history"
	"github.com/yarnctl/yarnctl/internal/journal"
	"github.com/yarnctl/yarnctl/internal/network"
	"github.com/yarnctl/yarnctl/internal/page"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// maxThreads keeps the runtime's per-core memory small on a large node.
	maxThreads = 4
	// startWithin and finishWithin outlast the failover of a NameNode or a ResourceManager.
	startWithin  = 5 * time.Minute
	finishWithin = 5 * time.Minute
	// recordWithin is shorter, because the outcome is held back from YARN meanwhile.
	recordWithin = 30 * time.Second
	// storeShare is the part of the master's memory that the store may fill. The rest covers the changes kept
	// for watchers, the copies in transit, and garbage.
	storeShare = 8
	// uncounted is what YARN counts and Go's memory limit does not: the binary's pages, and a burst's overshoot.
	uncounted = 48 << 20
	// leastHeapLimit keeps the collector of a tiny master from running without pause.
	leastHeapLimit = 64 << 20
)

// backend carries out the supervisor's actions on containers.
type backend interface {
	// Perform must not block.
	Perform(action supervisor.Action)
	// Run works until ctx ends. An error ends the attempt.
	Run(ctx context.Context) error
}

// platform is what differs between a run on YARN and a local one.
type platform interface {
	// register makes the master's port known to clients and agents.
	register(ctx context.Context, port int) error
	backend(a *attempt, l *loop.Loop, hub *api.Hub) (backend, error)
	// finish makes the outcome final.
	finish(ctx context.Context, outcome *pb.Outcome) error
	close()
}

// attempt is one life of the master.
type attempt struct {
	platform  platform
	container *bootstrap.Container
	log       *masterLog
	number    int
	own       *pb.Container
	dir       appdir.Dir
	listener  net.Listener
	// web is nil if the page has no port. pageAddresses are where people find it; each ends in a slash.
	web           *webPort
	pageAddresses []string
	// scriptEnv is what the platform adds to every script's variables.
	scriptEnv map[string]string

	manifest *pb.Manifest
	spec     *spec.Spec
	saved    *pb.State
	store    *kv.Store
}

// Run is one attempt of the master. It reads what to do from its container, and returns nil once the
// application's outcome, good or bad, is final. After an error, or when ctx ends, containers are left running
// for the next attempt.
func Run(ctx context.Context) error {
	runtime.GOMAXPROCS(min(runtime.NumCPU(), maxThreads))
	container, err := bootstrap.Load()
	if err != nil {
		return err
	}
	a := &attempt{container: container}
	if a.log, err = openLog(container.LogDir); err != nil {
		return err
	}
	defer a.log.close()
	open := openYARN
	if container.GetLocal() {
		open = openLocal
	}
	if err = open(ctx, a); err == nil {
		defer a.platform.close()
		defer a.listener.Close()
		if a.web != nil {
			defer a.web.Close()
		}
		err = a.run(ctx)
	}
	if err != nil {
		a.log.Error("this attempt ends", "error", err)
	}
	return err
}

func (a *attempt) run(ctx context.Context) error {
	starting, cancel := context.WithTimeout(ctx, startWithin)
	defer cancel()
	var over *pb.Outcome
	steps, starting := errgroup.WithContext(starting)
	steps.Go(func() error { return a.platform.register(starting, a.port()) })
	steps.Go(func() (err error) {
		over, err = a.loadPatiently(starting)
		return err
	})
	if err := steps.Wait(); err != nil {
		return err
	}
	if over != nil {
		return a.platform.finish(ctx, over)
	}
	a.log.setLevel(a.spec.Master.LogLevel)
	a.log.Info("the master has started", "application", a.dir.ID, "attempt", a.number, "address", a.endpoint().GetAddress())
	return a.supervise(ctx)
}

// load reads the staging directory. If an earlier attempt got as far as removing it, load returns its outcome.
func (a *attempt) load(ctx context.Context) (*pb.Outcome, error) {
	var err error
	if a.manifest, err = a.dir.ReadManifest(ctx); errors.Is(err, fs.ErrNotExist) {
		if record, err := a.dir.ReadRecord(ctx); err == nil {
			return record.GetState().GetApplication().GetOutcome(), nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the submitted application: %w", err)
	}
	if err := json.Unmarshal(a.manifest.GetSpecJson(), &a.spec); err != nil {
		return nil, fmt.Errorf("reading the submitted spec: %w", err)
	}
	memory := int64(a.spec.Master.Resources.Memory) << 20
	debug.SetMemoryLimit(max(memory/2-uncounted, leastHeapLimit))
	storeJournal := journal.NewStore(a.dir, a.number)
	a.store = kv.New(storeJournal, int(memory/storeShare))
	if a.number == 1 {
		return nil, nil
	}
	if a.saved, err = journal.Load(ctx, a.dir.FS, a.dir.Journal()); err != nil {
		return nil, err
	}
	if a.saved.GetApplication().GetOutcome().GetRetry() {
		return nil, storeJournal.Discard(ctx)
	}
	snapshot, changes, err := storeJournal.Load(ctx)
	a.store.Restore(snapshot, changes)
	return nil, err
}

func (a *attempt) supervise(ctx context.Context) error {
	keeper := history.NewKeeper(a.dir, a.saved)
	l := loop.New(journal.NewWriter(a.dir.FS, a.dir.Journal(), a.number), keeper, a.number, a.log.Logger)
	hub := api.NewHub(api.Orders{
		AppID: a.dir.ID, Attempt: a.number, Address: a.endpoint().GetAddress(), Services: appstate.Services(a.spec), Env: a.scriptEnv,
		Access: a.spec.Access, Framework: a.spec.Framework, Network: a.spec.Network,
	}, l.Emit)
	hub.OnUsage = keeper.Add
	containers, err := a.platform.backend(a, l, hub)
	if err != nil {
		return err
	}
	s := supervisor.New(supervisor.Config{
		Spec: a.spec, AppID: a.dir.ID, User: a.container.GetUser(), SubmittedAt: time.UnixMilli(a.manifest.GetSubmittedAt()),
		Attempt: a.number, MaxAttempts: int(a.manifest.GetMaxAttempts()), Container: a.own, TokensEndAt: a.manifest.GetTokensEndAt(),
		Rand: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}, a.saved, time.Now())
	a.saved = nil // or it would keep its samples, and instances long forgotten, in memory

	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	tasks, serving := errgroup.WithContext(serving)
	working, stopWorking := context.WithCancel(serving)
	defer stopWorking()
	var workers sync.WaitGroup
	workers.Add(2)
	links := page.Links(l.Links)
	if a.web != nil {
		tasks.Go(func() error {
			a.servePage(serving, l.View, keeper, links)
			return nil
		})
	}
	tasks.Go(func() error {
		return api.Serve(serving, a.listener, a.container.GetKey(), l, hub, a.store, a.log.Logger, func(services *connect.Server, mux *http.ServeMux) {
			api.RegisterPage(services, l, keeper)
			mux.Handle(page.LinkPrefix+"/", links) // for yarnctl ui, whose machine need not reach the targets
			a.registerSkein(services, l)
		})
	})
	tasks.Go(func() error {
		defer workers.Done()
		return containers.Run(working)
	})
	tasks.Go(func() error {
		defer workers.Done()
		a.store.Run(working, l.View)
		return nil
	})
	tasks.Go(func() error {
		defer stopServing()
		outcome, err := l.Run(serving, s, func(action supervisor.Action) {
			hub.Perform(action)
			containers.Perform(action)
		})
		if err != nil {
			return err
		}
		stopWorking()
		workers.Wait()
		return a.conclude(serving, outcome, keeper, &pb.Record{State: appstate.Conclude(l.Since(0).GetState(), outcome), Tails: hub.Tails()})
	})
	return tasks.Wait()
}

// conclude saves the history and removes the staging directory before it tells YARN, so that whoever sees
// the application finished finds both done.
func (a *attempt) conclude(ctx context.Context, outcome *pb.Outcome, keeper *history.Keeper, record *pb.Record) error {
	if outcome.GetRetry() {
		return fmt.Errorf("attempt %d of %d failed, and the next starts from scratch: %s", a.number, a.manifest.GetMaxAttempts(), outcome.GetDiagnostics())
	}
	a.log.Info("the application has ended", slog.String("status", appstate.StatusName(outcome.GetStatus())))
	saving, cancel := context.WithTimeout(ctx, recordWithin)
	defer cancel()
	// The tables first, so that whoever finds the record finds them too.
	if err := keeper.Finish(saving, record.GetState()); err != nil {
		a.log.Warn("cannot save the events and the usage as tables; the record will hold them", "error", err)
		record.State.Usage = keeper.Usage()
	}
	if err := a.dir.Close(saving, record); err != nil {
		a.log.Warn("cannot save the history; the next client to look at the application will", "error", err)
	}
	ctx, cancel = context.WithTimeout(ctx, finishWithin)
	defer cancel()
	return a.platform.finish(ctx, outcome)
}

// listen opens a port within network.port_range. An empty host is every interface.
func (a *attempt) listen(ctx context.Context, host string) (net.Listener, error) {
	ports := network.Range{First: int(a.container.GetFirstPort()), Last: int(a.container.GetLastPort())}
	listener, err := ports.Listen(ctx, host)
	if err != nil {
		return nil, fmt.Errorf("opening the master's port: %w", err)
	}
	return listener, nil
}

func (a *attempt) port() int {
	address, _ := a.listener.Addr().(*net.TCPAddr)
	return address.Port
}

func (a *attempt) endpoint() *pb.Endpoint {
	return &pb.Endpoint{Address: net.JoinHostPort(a.container.Host, fmt.Sprint(a.port())), Attempt: int32(a.number)}
}
