package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

func (b *bench) start(ctx context.Context, t tool, warm bool) (float64, error) {
	if err := t.setWarm(ctx, warm); err != nil {
		return 0, err
	}
	return sleeping(ctx, b, t, func(j job, started time.Time) (float64, error) { return started.Sub(j.submittedAt).Seconds(), nil })
}

func (b *bench) wholeJob(ctx context.Context, t tool) (float64, error) {
	j, end, err := b.toTheEnd(ctx, t, "true", "")
	if err == nil {
		_, err = j.launch(ctx, 1)
	}
	return end.Sub(j.submittedAt).Seconds(), err
}

func (b *bench) failFast(ctx context.Context, t tool) (float64, error) {
	j, end, err := b.toTheEnd(ctx, t, "exit 1", "max_restarts: 3")
	if err != nil {
		return 0, err
	}
	if _, err := j.launch(ctx, 4); err != nil {
		return 0, err
	}
	first, err := j.launch(ctx, 1)
	return end.Sub(first).Seconds(), err
}

func (b *bench) list(ctx context.Context, t tool) (float64, error) {
	if err := t.setWarm(ctx, true); err != nil {
		return 0, err
	}
	return timed(func() error { return t.list(ctx) })
}

func (b *bench) recovery(ctx context.Context, t tool) (float64, error) {
	return sleeping(ctx, b, t, func(j job, _ time.Time) (float64, error) {
		pid, err := b.master(t, j.app)
		if err != nil {
			return 0, err
		}
		return timed(func() error { return errors.Join(syscall.Kill(pid, syscall.SIGKILL), t.scale(ctx, j.app, 2)) })
	})
}

// settledInterval is the mean time between launches 7 and 13, by when the delay has reached its limit.
func (b *bench) settledInterval(ctx context.Context, t tool) (float64, error) {
	j, err := b.submit(ctx, t, "exit 1", "max_restarts: -1\n    restart: {max_delay: 2s}")
	if err != nil {
		return 0, err
	}
	from, fromErr := j.launch(ctx, 7)
	to, toErr := j.launch(ctx, 13)
	return to.Sub(from).Seconds() / 6, errors.Join(fromErr, toErr, t.kill(ctx, j.app))
}

const scaleTo = 50

// scaled is how long 50 instances took to start, and what their master then had resident.
type scaled struct{ seconds, masterMB float64 }

func (b *bench) scaleUp(ctx context.Context, t tool) (scaled, error) {
	if err := t.setWarm(ctx, true); err != nil {
		return scaled{}, err
	}
	return sleeping(ctx, b, t, func(j job, _ time.Time) (scaled, error) {
		start := time.Now()
		if err := t.scale(ctx, j.app, scaleTo); err != nil {
			return scaled{}, err
		}
		last, err := j.launch(ctx, scaleTo)
		pid, masterErr := b.master(t, j.app)
		status, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, resident, _ := strings.Cut(string(status), "VmRSS:")
		var kib int64
		_, scanErr := fmt.Sscan(resident, &kib)
		return scaled{last.Sub(start).Seconds(), megabytes(kib)}, cmp.Or(err, masterErr, readErr, scanErr)
	})
}

func (b *bench) scaleTime(ctx context.Context, t tool) (float64, error) {
	if _, isFloor := t.(rival); isFloor {
		return b.scaleFloor(ctx)
	}
	s, err := b.scaleUp(ctx, t)
	b.masterMB[t] = s.masterMB
	return s.seconds, err
}

// scaledMemory takes what the last scaling left, if there was one.
func (b *bench) scaledMemory(ctx context.Context, t tool) (_ float64, err error) {
	if b.masterMB[t] == 0 {
		_, err = b.scaleTime(ctx, t)
	}
	return b.masterMB[t], err
}
