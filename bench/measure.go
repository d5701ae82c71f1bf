package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// measure is one row of the table. It is run for each tool that it applies to.
type measure struct {
	name, unit string
	tools      []tool
	// once is set for a measure that takes too long to repeat.
	once bool
	run  func(ctx context.Context, t tool) (float64, error)
}

func (m measure) report(ctx context.Context, rounds int) error {
	if m.once {
		rounds = 1
	}
	cells, medians := []string{"", "", ""}, []float64{}
	for n, t := range m.tools {
		var results []float64
		for range rounds {
			result, err := m.run(ctx, t)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
		slices.Sort(results)
		medians = append(medians, results[len(results)/2])
		cells[n] = figure(medians[n]) + " " + m.unit
	}
	if len(medians) == 2 {
		cells[2] = figure(medians[1] / medians[0])
	}
	fmt.Printf("| %s | %s | %s | %s |\n", m.name, cells[0], cells[1], cells[2])
	return nil
}

// kept runs an experiment once for each tool, for the measures that each report one part of its outcome.
func kept[T any](experiment func(context.Context, tool) (T, error)) func(context.Context, tool) (T, error) {
	outcomes := map[tool]T{}
	return func(ctx context.Context, t tool) (T, error) {
		if outcome, done := outcomes[t]; done {
			return outcome, nil
		}
		outcome, err := experiment(ctx, t)
		if err == nil {
			outcomes[t] = outcome
		}
		return outcome, err
	}
}

// part makes a measure of one figure of an experiment's outcome.
func part[T any](experiment func(context.Context, tool) (T, error), pick func(T) float64) func(context.Context, tool) (float64, error) {
	return func(ctx context.Context, t tool) (float64, error) {
		outcome, err := experiment(ctx, t)
		return pick(outcome), err
	}
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func timed(do func() error) (float64, error) {
	start := time.Now()
	err := do()
	return time.Since(start).Seconds(), err
}

func megabytes(kib int64) float64 { return float64(kib) * 1024 / 1e6 }

// peakMB is the most memory that a command had resident. It must have ended.
func peakMB(cmd *exec.Cmd) float64 {
	return megabytes(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}
