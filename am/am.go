// Package am is the application master: the process in an application's first container, which keeps its
// services running. The yarnctl binary calls [Run] when a client starts it in that role.
package am

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/am/internal/agents"
	"github.com/yarnctl/yarnctl/am/internal/kv"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/container/network"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// maxThreads keeps the runtime's per-core memory small on a large node.
	maxThreads = 4
	// startTimeout and finishTimeout outlast the failover of a NameNode or a ResourceManager.
	startTimeout  = 5 * time.Minute
	finishTimeout = 5 * time.Minute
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
	backend(a *attempt) (backend, error)
	// newestAttempt returns the number of the latest master that has been asked for.
	newestAttempt(ctx context.Context) (int, error)
	// finish makes the outcome final.
	finish(ctx context.Context, outcome *pb.Outcome) error
	close()
}

// attempt is one run of the master. YARN starts another if this one dies.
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

	// These are set by load,
	manifest *pb.Manifest
	spec     *spec.Spec
	saved    *pb.State
	updates  map[string]*revision.Revision
	params   map[string]tasks.Table
	store    *kv.Store
	// and these by supervise.
	keeper *history.Keeper
	loop   *loop.Loop
	hub    *agents.Hub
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
	a.log, err = openLog(container.LogDir)
	if err != nil {
		return err
	}
	defer a.log.close()
	open := openYARN
	if container.GetLocal() {
		open = openLocal
	}
	err = open(ctx, a)
	if err == nil {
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
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var earlierOutcome *pb.Outcome
	steps, starting := errgroup.WithContext(starting)
	steps.Go(func() error { return a.platform.register(starting, a.port()) })
	steps.Go(func() (err error) {
		earlierOutcome, err = a.loadWithRetries(starting)
		return err
	})
	if err := steps.Wait(); err != nil {
		return err
	}
	if earlierOutcome != nil {
		return a.finish(ctx, earlierOutcome)
	}
	a.log.setLevel(a.spec.Master.LogLevel)
	a.log.Info("the master has started", "application", a.dir.ID, "attempt", a.number, "address", a.endpoint().GetAddress())
	return a.supervise(ctx)
}

func (a *attempt) finish(ctx context.Context, outcome *pb.Outcome) error {
	ctx, cancel := context.WithTimeout(ctx, finishTimeout)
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
