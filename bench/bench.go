package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

type bench struct {
	shell
	cluster  *testcluster.Cluster
	dir      string
	yarnctl  *yarnctl
	skein    *skein
	jobs     int
	masterMB map[tool]float64
	// secure is nil until a measure needs it.
	secure *bench
}

func newBench(ctx context.Context, cluster *testcluster.Cluster, dir, binary, python string) (*bench, error) {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return nil, err
	}
	env, err := shell{env: os.Environ()}.run(ctx, "bash", "-c", `. "$0" && env -0`, filepath.Join(cluster.Dir(), "env"))
	if err != nil {
		return nil, err
	}
	sh := shell{env: append(strings.Split(strings.Trim(env, "\x00"), "\x00"),
		"SKEIN_CONFIG="+filepath.Join(dir, "skein"), "XDG_CACHE_HOME="+filepath.Join(dir, "cache"),
		"XDG_STATE_HOME="+filepath.Join(dir, "state"), "YARNCTL_BINARY="+binary)}
	b := &bench{shell: sh, cluster: cluster, dir: dir, yarnctl: &yarnctl{sh, binary}, skein: &skein{sh, python}, masterMB: map[tool]float64{}}
	// One job each first, so that neither pays for the daemons' own warming up.
	for _, t := range []tool{b.yarnctl, b.skein} {
		if _, err := b.wholeJob(ctx, t); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func (b *bench) measures() []measure {
	both, ours := []tool{b.yarnctl, b.skein}, []tool{b.yarnctl}
	return slices.Concat([]measure{
		{name: "YARN's floor: one container with no files", unit: "s", tools: ours, run: b.floor},
		{name: "start", unit: "s", tools: both, run: func(ctx context.Context, t tool) (float64, error) { return b.start(ctx, t, true) }},
		{name: "start, with no Skein driver running", unit: "s", tools: both, oursAs: "start", run: func(ctx context.Context, t tool) (float64, error) { return b.start(ctx, t, false) }},
		{name: "whole job", unit: "s", tools: both, run: b.wholeJob},
		{name: "fail fast", unit: "s", tools: both, run: b.failFast},
		{name: "scale to 50, beside the floor", unit: "s", tools: []tool{b.yarnctl, rival{label: "bare containers"}}, run: b.scaleTime},
		{name: "scale to 50", unit: "s", tools: both, oursAs: "scale to 50, beside the floor", run: b.scaleTime},
		{name: "master's memory after scale to 50", unit: "MB", tools: both, once: true, run: b.scaledMemory},
		{name: "list", unit: "s", tools: both, run: b.list},
		{name: "scale works after kill -9 of the master", unit: "s", tools: ours, run: b.recovery},
		{name: "launch interval of endless restarts, max_delay 2 s", unit: "s", tools: ours, once: true, run: b.settledInterval},
	}, b.idleMeasures(), b.taskMeasures(), b.dataMeasures(), b.logMeasures(), b.environmentMeasures(), []measure{
		{name: "start, under Kerberos and the Linux container executor", unit: "s", tools: both, run: b.secureStart},
		b.historyMeasure(),
	})
}

func (b *bench) stopDrivers(ctx context.Context) {
	b.skein.stopDriver(ctx)
	if b.secure != nil {
		b.secure.skein.stopDriver(ctx)
	}
}
