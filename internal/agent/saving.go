package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/agent/chans"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// saveRegularly saves the kept outputs at an interval, unless that is 0, until stop is called.
func (s *script) saveRegularly(every time.Duration) (stop func()) {
	if every == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var saving sync.WaitGroup
	saving.Go(func() {
		for pause.Sleep(ctx, every) == nil {
			if err := s.outputs.SaveKept(ctx); err != nil && ctx.Err() == nil {
				fmt.Fprintf(os.Stderr, "yarnctl agent: cannot save the outputs for now: %s\n", s.mask.hide(err.Error()))
			}
		}
	})
	return func() {
		cancel()
		saving.Wait()
	}
}

// reportSaving has the master wait for the exit, even past a grace period.
func (s *script) reportSaving() {
	report := s.report()
	report.Saving = true
	s.sendReport(report)
}

func (s *script) saveOutputs(exit *pb.Exit, log *logFile, failed bool) {
	interrupted := s.tree.Interrupted()
	if exit.GetInterrupted() {
		interrupted = nil
	}
	ctx, cancel := s.untilEnded(interrupted)
	defer cancel()
	// A failed script's own last lines must stay the last in its log.
	notes := os.Stderr
	if exit.GetCode() == 0 {
		notes = log.input
	}
	var left []string
	var err error
	if s.worker != nil {
		succeeded := exit.GetCode() == 0 && !exit.GetStopped() && !exit.GetTimedOut() && exit.GetProbeFailure() == nil
		left, err = s.saveTaskOutputs(ctx, succeeded)
	} else {
		s.reportSaving()
		left, err = s.outputs.Save(ctx, notes, !failed) // retries would hold up the verdict, or the restart
	}
	exit.OutputsLeft = left
	if err != nil {
		// It may name any file, and a report can hold only UTF-8.
		exit.OutputsError = strings.ToValidUTF8(err.Error(), "\uFFFD")
		exit.Interrupted = chans.IsClosed(s.tree.Interrupted())
	}
}

// saveTaskOutputs gives an upload the grace period of an order to stop that comes meanwhile, and leaves the order for the worker.
func (s *script) saveTaskOutputs(ctx context.Context, succeeded bool) ([]string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	watching.Go(func() {
		select {
		case order := <-s.stops:
			s.stop(order)
			if pause.Sleep(ctx, millis(order.GetGraceMs())) == nil {
				s.stopped = true
				cancel(errors.New("it was stopped"))
			}
		case <-ctx.Done():
		}
	})
	return s.outputs.SaveTask(ctx, s.task, succeeded)
}
