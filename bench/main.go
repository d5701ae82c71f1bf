// Command bench measures yarnctl and Skein side by side on one real two-node cluster with default scheduler
// settings, and prints the medians as a Markdown table. docs/performance.md defines the measures.
//
//	make bench
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/yarnctl/yarnctl/internal/testcluster"
)

// measure is one row of the table. It is run for each tool that it applies to.
type measure struct {
	name, unit string
	tools      []tool
	// once is set for a measure that takes too long to repeat.
	once bool
	run  func(ctx context.Context, t tool) (float64, error)
}

func main() {
	binary := flag.String("yarnctl", "bin/yarnctl", "the binary to measure")
	python := flag.String("python", "", "an interpreter that can import skein and yarnctl")
	rounds := flag.Int("rounds", 3, "runs of each measure")
	only := flag.String("only", "", "a regular expression for the measures to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *binary, *python, *rounds, *only)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary, python string, rounds int, only string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "yarnctl-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	stop, err := testcluster.Guard(dir)
	if err != nil {
		return err
	}
	defer stop() //nolint:errcheck // the results have been printed
	cluster, err := testcluster.Up(ctx, filepath.Join(dir, "cluster"), testcluster.Options{Nodes: 2})
	if err != nil {
		return err
	}
	b, err := newBench(ctx, cluster, dir, binary, python)
	if err != nil {
		return err
	}
	defer b.skein.stopDriver(context.WithoutCancel(ctx))

	fmt.Println("| Measure | yarnctl | Skein | Skein ÷ yarnctl |\n|---|---|---|---|")
	for _, m := range b.measures() {
		if !wanted.MatchString(m.name) {
			continue
		}
		if err := m.report(ctx, rounds); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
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

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
