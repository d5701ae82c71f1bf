package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// measure is one row of the table. It is run for each tool that it applies to.
type measure struct {
	name, unit string
	tools      []tool
	// once is set for a measure that is not repeated.
	once bool
	// more is set if a larger figure is the better.
	more bool
	// oursAs names an earlier measure whose results are yarnctl's in this one too.
	oursAs string
	run    func(ctx context.Context, t tool) (float64, error)
}

// A measure is repeated for the given rounds, unless it has had leastRounds and has taken longer than roundsWithin.
const (
	leastRounds  = 3
	roundsWithin = 30 * time.Second
)

// sample lets the tools take turns, so that none meets the cluster's JVMs colder than another does.
func (m measure) sample(ctx context.Context, tools []tool, rounds int) ([][]float64, error) {
	if m.once {
		rounds = 1
	}
	results := make([][]float64, len(tools))
	spent := make([]time.Duration, len(tools))
	for round := range rounds {
		for n, t := range tools {
			if round >= leastRounds && spent[n] >= roundsWithin {
				continue
			}
			start := time.Now()
			missHeartbeat()
			result, err := m.run(ctx, t)
			if err != nil {
				return nil, err
			}
			results[n] = append(results[n], result)
			slices.Sort(results[n])
			spent[n] += time.Since(start)
		}
	}
	return results, nil
}

// missHeartbeat keeps each run from meeting the same point of the second at which nodes take work.
func missHeartbeat() { time.Sleep(100*time.Millisecond + rand.N(time.Second)) }

// report prints a row, and adds yarnctl's results to ours.
func (m measure) report(ctx context.Context, rounds int, ours map[string][]float64) error {
	var results [][]float64
	if earlier := ours[m.oursAs]; earlier != nil {
		results = append(results, earlier)
	}
	fresh, err := m.sample(ctx, m.tools[len(results):], rounds)
	if err != nil {
		return err
	}
	results = append(results, fresh...)
	ours[m.name] = results[0]
	var other, lead string
	if len(m.tools) > 1 {
		other = m.tools[1].name() + ": " + m.describe(results[1])
		ratio := median(results[1]) / median(results[0])
		if m.more {
			ratio = 1 / ratio
		}
		lead = figure(ratio)
	}
	fmt.Printf("| %s | %s | %s | %s |\n", m.name, m.describe(results[0]), other, lead)
	return nil
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

func (m measure) describe(sorted []float64) string {
	text := figure(median(sorted)) + " " + m.unit
	if len(sorted) > 1 {
		text += fmt.Sprintf(" (%d runs, %s to %s)", len(sorted), figure(sorted[0]), figure(sorted[len(sorted)-1]))
	}
	return text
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
