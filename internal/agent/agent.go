// Package agent runs inside every container. It takes a script from the application master, runs and watches
// it, keeps its log, and reports its end. It outlives the master and finds the next one.
//
// This package holds the loop that takes the master's orders, the life of one script, and the link to the master.
// Package proc runs the processes, env prepares what a script sees, and outputs saves what it leaves.
package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/yarnctl/yarnctl/internal/agent/chans"
	"github.com/yarnctl/yarnctl/internal/agent/env"
	"github.com/yarnctl/yarnctl/internal/agent/outputs"
	"github.com/yarnctl/yarnctl/internal/agent/proc"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/container/network"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// reportTimeout is how long an interrupted agent stays for its report to reach the master.
	reportTimeout = 200 * time.Millisecond
	// startupLasts is how long after a script's start the memory that start-up needed is given back.
	startupLasts = 300 * time.Millisecond
	// gcPercent halves the 4 MB of garbage that Go would let even an idle agent gather.
	gcPercent = 50
)

type agent struct {
	container *bootstrap.Container
	// address is the one by which YARN knows this node.
	address string

	folder *env.Folder
	tree   *proc.Tree
	logs   *logStore
	link   *link
	gpus   env.GPUs

	reservation *portReservation // of the latest instance, until it ends
	current     *script          // the latest instance, ended or not
	exit        *pb.Exit
}

// Run is the agent's whole life. It returns the code for its container to end with.
func Run(ctx context.Context) (int, error) {
	// The agent's memory and CPU come out of the user's container.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(gcPercent)
	container, err := bootstrap.Load()
	if err != nil {
		return 0, err
	}
	// Until the tree takes them over, these would end the agent.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	if err := proc.StartWatchdog(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "yarnctl agent: if it is killed, processes that left its group will run on: %v\n", err)
	}

	a := &agent{container: container, logs: newLogStore(container.LogDir)}
	a.logs.copier = newLogCopier(container)
	a.folder, err = env.OpenFolder(container.GetKey())
	if err != nil {
		return 0, err
	}
	a.address = addressOf(ctx, container.Host)
	a.tree, err = proc.NewTree()
	if err != nil {
		return 0, err
	}
	a.link = newLink(container, a.logs)

	var tasks sync.WaitGroup
	defer tasks.Wait()
	reaping, stopReaping := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReaping()
	tasks.Go(func() { a.tree.Reap(reaping) })

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	tasks.Go(func() { cancel(a.link.run(ctx)) })
	tasks.Go(func() { a.link.meter.run(ctx) })
	tasks.Go(func() { a.logs.copier.Run(ctx) })

	err = a.serve(ctx)
	defer a.reservation.release()
	if a.current != nil && a.exit == nil {
		a.current.kill()
		a.exit = <-a.current.ended
	}
	if a.current != nil {
		a.copyLastLogs(ctx)
	}
	if chans.IsClosed(a.tree.Interrupted()) {
		return bootstrap.ExitTerminated, err
	}
	// A master that has not heard the report takes a container's 0 for work that is done and saved.
	if a.exit.GetCode() == 0 && !a.exit.GetStopped() && a.exit.GetOutputsError() == "" {
		return 0, err
	}
	if err != nil && a.exit.GetCode() != 0 {
		fmt.Fprint(os.Stderr, bootstrap.NoteScriptCode(a.exit.GetCode()))
	}
	return bootstrap.ExitFailed, err
}

// prepare reserves an instance's ports and reports that it waits to be run. If the order names a peer, the report
// comes once the connection to that peer has been tried.
func (a *agent) prepare(ctx context.Context, order *pb.Prepare) {
	if err := a.reserveFor(ctx, order); err != nil {
		a.link.report(&pb.Report{Instance: order.GetInstance(), Exit: launchFailure(err)})
		return
	}
	place := a.reservation.place
	report := func(reach *pb.Reach) {
		a.link.report(&pb.Report{Instance: order.GetInstance(), Place: place, Waiting: true, Reach: reach})
	}
	if peer := order.GetPeer(); peer != nil {
		a.reservation.checkPeer(ctx, peer, report)
	} else {
		report(nil)
	}
}

// reserveFor replaces the reservation, unless it is this instance's already.
func (a *agent) reserveFor(ctx context.Context, order *pb.Prepare) (err error) {
	if a.reservation == nil || a.reservation.instance != order.GetInstance() {
		a.reservation.release()
		a.reservation, err = reservePorts(ctx, order, a.address)
	}
	return err
}

// launchFailure is the exit of a script that could not be started.
func launchFailure(err error) *pb.Exit {
	_, noNetwork := errors.AsType[*network.MissingError](err)
	return &pb.Exit{Code: 1, LaunchError: err.Error(), NoNetwork: noNetwork, Unwritable: errors.Is(err, outputs.ErrUnwritable)}
}

func (a *agent) start(ctx context.Context, run *pb.Run) {
	restart := a.current != nil
	a.current = newScript(run.GetInstance(), a.tree, a.folder, a.link.report)
	a.exit = nil
	a.link.outbox.assign(run.GetAssignment())
	s := a.current
	if run.GetWorker() != nil {
		s.worker = newWorker(a.link.tries)
		a.link.tries.begin(run.GetWorker())
	}
	var log *logFile
	err := a.reserveFor(ctx, run.GetPrepare())
	if err == nil && restart {
		err = a.folder.Reset(ctx)
	}
	if err == nil {
		log, err = s.setUp(ctx, run, a)
	}
	if err != nil {
		s.ended <- launchFailure(err)
		return
	}
	// In a goroutine, since files take time and S3 may be slow to answer, and an order to stop must be heard meanwhile.
	go func() { s.ended <- s.run(run, log, a.link.setRunning) }()
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }
