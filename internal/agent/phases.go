package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/yarnctl/yarnctl/internal/container/footprint"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// phase is what the agent is doing. Each has a method that lasts as long as the phase, and returns the next.
type phase int

const (
	// idle: no script runs, though an instance may have been prepared.
	idle phase = iota
	// running: the current script has yet to deliver its exit.
	running
	// leaving: the container has been interrupted, and no script runs.
	leaving
	// done: the agent has been dismissed, or no master is left.
	done
)

// serve carries out the master's orders until it dismisses the agent, or no master is left.
func (a *agent) serve(ctx context.Context) error {
	for next := idle; ; {
		switch next {
		case idle:
			next = a.whileIdle(ctx)
		case running:
			next = a.whileRunning(ctx)
		case leaving:
			return a.leave(ctx)
		case done:
			return whyDone(ctx)
		}
	}
}

func (a *agent) whileIdle(ctx context.Context) phase {
	for {
		select {
		case <-ctx.Done():
			return done
		case <-a.tree.Interrupted():
			return leaving
		case order := <-a.link.orders:
			if order.GetTask() == nil && !a.repeatReport(order) {
				return a.begin(ctx, order)
			}
		}
	}
}

// whileRunning leaves an interruption to the script, which ends by it.
func (a *agent) whileRunning(ctx context.Context) phase {
	started := time.After(startupLasts)
	for {
		select {
		case <-ctx.Done():
			return done
		case <-started:
			footprint.DropStartupPages()
		case exit := <-a.current.ended:
			return a.reportEnd(exit)
		case order := <-a.link.orders:
			if task := order.GetTask(); task != nil {
				a.current.worker.offer(task)
				continue
			}
			if stop := order.GetStop(); stop != nil && stop.GetInstance() == a.current.id() {
				a.current.stop(stop)
			}
			if a.repeatReport(order) {
				continue
			}
			// The last master started this script and could not save that. The new one has other plans.
			a.current.kill()
			if a.reportEnd(<-a.current.ended) == leaving {
				return leaving
			}
			return a.begin(ctx, order)
		}
	}
}

// leave gives the last report a moment to reach the master.
func (a *agent) leave(ctx context.Context) error {
	for quit := time.After(reportTimeout); ; {
		select {
		case <-ctx.Done():
			return whyDone(ctx)
		case <-a.link.orders: // too late, but a dismissal may be behind it
		case <-quit:
			if a.exit == nil {
				return errors.New("terminated before the script started")
			}
			return nil
		}
	}
}

func whyDone(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, errDismissed) {
		return cause
	}
	return nil
}

// repeatReport answers an order for an instance that has started or ended here already, and reports whether it was
// one. A new master takes no notice of an instance before it has made it again, so it may have passed the report over.
func (a *agent) repeatReport(order *pb.MasterMessage) bool {
	instance := instanceOf(order)
	if instance != a.current.id() && !a.link.outbox.hasExit(instance) {
		return false
	}
	a.link.outbox.repeat(instance)
	return true
}

// instanceOf returns the instance that an order is for, or nothing if the message is no order.
func instanceOf(order *pb.MasterMessage) string {
	return cmp.Or(order.GetRun().GetInstance(), order.GetPrepare().GetInstance(), order.GetStop().GetInstance(), order.GetTask().GetInstance())
}

// begin acts on an order for an instance that has not started.
func (a *agent) begin(ctx context.Context, order *pb.MasterMessage) phase {
	switch order := order.GetMessage().(type) {
	case *pb.MasterMessage_Run:
		a.start(ctx, order.Run)
		return running
	case *pb.MasterMessage_Prepare:
		a.prepare(ctx, order.Prepare)
	case *pb.MasterMessage_Stop: // the order to run it never arrived
		a.reservation.release()
		a.link.report(&pb.Report{Instance: order.Stop.GetInstance(), Exit: &pb.Exit{LaunchError: "it was stopped first"}})
	}
	return idle
}

func (a *agent) reportEnd(exit *pb.Exit) phase {
	a.exit = exit
	a.current.mask.hideIn(exit)
	a.link.setRunning(nil)
	a.reservation.release()
	report := a.current.report()
	report.Exit = exit
	a.link.report(report)
	if exit.GetInterrupted() {
		return leaving
	}
	return idle
}
