package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/yarnctl/yarnctl/internal/testcluster"
)

const service = "worker"

type bench struct {
	shell
	cluster *testcluster.Cluster
	dir     string
	yarnctl yarnctl
	skein   skein
	jobs    int
	// masterMB holds what each tool's master had resident when it was last scaled to 50.
	masterMB map[bool]float64
}

func newBench(ctx context.Context, cluster *testcluster.Cluster, dir, binary, python string) (*bench, error) {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return nil, err
	}
	env, err := shell{os.Environ()}.run(ctx, "bash", "-c", `. "$0" && env -0`, filepath.Join(cluster.Dir(), "env"))
	if err != nil {
		return nil, err
	}
	sh := shell{append(strings.Split(strings.Trim(env, "\x00"), "\x00"),
		"SKEIN_CONFIG="+filepath.Join(dir, "skein"), "XDG_CACHE_HOME="+filepath.Join(dir, "cache"), "YARNCTL_BINARY="+binary)}
	b := &bench{shell: sh, cluster: cluster, dir: dir, yarnctl: yarnctl{sh, binary}, skein: skein{sh, python}, masterMB: map[bool]float64{}}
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
		{name: "start, cold", unit: "s", tools: both, run: func(ctx context.Context, t tool) (float64, error) { return b.start(ctx, t, false) }},
		{name: "start, warm", unit: "s", tools: both, run: func(ctx context.Context, t tool) (float64, error) { return b.start(ctx, t, true) }},
		{name: "whole job", unit: "s", tools: both, run: b.wholeJob},
		{name: "fail fast", unit: "s", tools: both, run: b.failFast},
		{name: "scale to 50", unit: "s", tools: both, once: true, run: b.scaleUp},
		{name: "master's memory after scale to 50", unit: "MB", tools: both, once: true, run: b.masterMemory},
		{name: "list", unit: "s", tools: both, run: b.list},
		{name: "scale works after kill -9 of the master", unit: "s", tools: ours, run: b.recovery},
		{name: "launch interval of endless restarts, max_delay 2 s", unit: "s", tools: ours, once: true, run: b.settledInterval},
	}, b.idleMeasures(), b.dataMeasures(), b.logMeasures())
}

// job is a submitted application whose scripts each note when they started.
type job struct {
	app, stamps string
	submittedAt time.Time
}

func (b *bench) submit(ctx context.Context, t tool, script, fields string) (job, error) {
	b.jobs++
	j := job{stamps: filepath.Join(b.dir, fmt.Sprint("stamps", b.jobs))}
	spec := j.stamps + ".yaml"
	text := fmt.Sprintf("services:\n  %s:\n    resources: {memory: 32 MiB, vcores: 1}\n    script: date +%%s%%N >> %s; %s\n    %s\n", service, j.stamps, script, fields)
	err := os.WriteFile(spec, []byte(text), 0o600)
	if err == nil {
		j.submittedAt = time.Now()
		j.app, err = t.submit(ctx, spec)
	}
	return j, err
}

func parseStamp(text string) (time.Time, error) {
	nanos, err := strconv.ParseInt(text, 10, 64)
	return time.Unix(0, nanos), err
}

// launch waits for the nth script to start, counted from 1, and returns when it did.
func (j job) launch(ctx context.Context, n int) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, commandWithin)
	defer cancel()
	for ctx.Err() == nil {
		content, _ := os.ReadFile(j.stamps)
		if stamps := strings.Fields(string(content)); len(stamps) >= n {
			return parseStamp(stamps[n-1])
		}
		time.Sleep(50 * time.Millisecond)
	}
	return time.Time{}, fmt.Errorf("%s never started script %d: %w", j.app, n, ctx.Err())
}

// sleeping submits a service that stays, and calls then once its first script has started.
func (b *bench) sleeping(ctx context.Context, t tool, fields string, then func(j job, started time.Time) (float64, error)) (float64, error) {
	j, err := b.submit(ctx, t, "exec sleep 1000", fields)
	if err != nil {
		return 0, err
	}
	var result float64
	started, err := j.launch(ctx, 1)
	if err == nil {
		result, err = then(j, started)
	}
	return result, errors.Join(err, t.kill(ctx, j.app), b.awaitQuiet(ctx, j.app))
}

// awaitQuiet keeps one application's end out of the next one's measure.
func (b *bench) awaitQuiet(ctx context.Context, app string) error {
	ctx, cancel := context.WithTimeout(ctx, commandWithin)
	defer cancel()
	for len(b.cluster.Processes(app)) > 0 && ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
	}
	return ctx.Err()
}

func (b *bench) start(ctx context.Context, t tool, warm bool) (float64, error) {
	if err := t.setWarm(ctx, warm); err != nil {
		return 0, err
	}
	return b.sleeping(ctx, t, "", func(j job, started time.Time) (float64, error) { return started.Sub(j.submittedAt).Seconds(), nil })
}

func (b *bench) toTheEnd(ctx context.Context, t tool, script, fields string) (job, time.Time, error) {
	if err := t.setWarm(ctx, true); err != nil {
		return job{}, time.Time{}, err
	}
	j, err := b.submit(ctx, t, script, fields)
	if err != nil {
		return j, time.Time{}, err
	}
	end, err := t.ended(ctx, j.app)
	return j, end, errors.Join(err, b.awaitQuiet(ctx, j.app))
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

func (b *bench) master(t tool, app string) (int, error) {
	for _, pid := range b.cluster.Processes(app) {
		if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); t.isMaster(string(command)) {
			return pid, nil
		}
	}
	return 0, fmt.Errorf("%s has no master", app)
}

func (b *bench) scaleUp(ctx context.Context, t tool) (float64, error) {
	if err := t.setWarm(ctx, true); err != nil {
		return 0, err
	}
	return b.sleeping(ctx, t, "", func(j job, _ time.Time) (float64, error) {
		start := time.Now()
		if err := t.scale(ctx, j.app, 50); err != nil {
			return 0, err
		}
		last, err := j.launch(ctx, 50)
		pid, masterErr := b.master(t, j.app)
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if match := regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status); match != nil {
			kib, _ := strconv.ParseFloat(string(match[1]), 64)
			b.masterMB[isOurs(t)] = kib * 1024 / 1e6
		}
		return last.Sub(start).Seconds(), errors.Join(err, masterErr)
	})
}

func isOurs(t tool) bool {
	_, ours := t.(yarnctl)
	return ours
}

func (b *bench) masterMemory(ctx context.Context, t tool) (size float64, err error) {
	if b.masterMB[isOurs(t)] == 0 {
		_, err = b.scaleUp(ctx, t)
	}
	return b.masterMB[isOurs(t)], err
}

func timed(do func() error) (float64, error) {
	start := time.Now()
	err := do()
	return time.Since(start).Seconds(), err
}

func (b *bench) list(ctx context.Context, t tool) (float64, error) {
	if err := t.setWarm(ctx, true); err != nil {
		return 0, err
	}
	return timed(func() error { return t.list(ctx) })
}

func (b *bench) recovery(ctx context.Context, t tool) (float64, error) {
	return b.sleeping(ctx, t, "", func(j job, _ time.Time) (float64, error) {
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
