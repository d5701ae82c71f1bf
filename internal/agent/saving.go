package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/pause"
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
