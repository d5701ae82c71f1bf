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

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

func main() {
	binary := flag.String("yarnctl", "bin/yarnctl", "the binary to measure")
	python := flag.String("python", "", "an interpreter that can import skein, pyspark and yarnctl")
	rounds := flag.Int("rounds", 15, "the most runs of each measure")
	only := flag.String("only", "", "a regular expression for the measures to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *binary, *python, *rounds, *only)
	stop()
	if err != nil {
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
	defer b.stopDrivers(context.WithoutCancel(ctx))

	fmt.Println("| Measure | yarnctl | The other | Times better |\n|---|---|---|---|")
	ours := map[string][]float64{}
	for _, m := range b.measures() {
		if !wanted.MatchString(m.name) {
			continue
		}
		if err := m.report(ctx, rounds, ours); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}
