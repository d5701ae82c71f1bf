package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
)

// Each round of "pip install" takes another release, so that what it installs is new to the cache.
var tqdmReleases = []string{"4.66.1", "4.66.2", "4.66.3", "4.66.4", "4.66.5"}

// editRounds is more than for other measures, since a ratio of two short times is wanted.
const editRounds = 15

// The ways to give a job its environment.
const (
	bare    = ""
	layers  = "workdir: project\n    python: env"
	oneFile = "files: {environment: env.tar.gz, train.py: project/train.py}"
)

// iterations is the times of a day's work with one environment, in seconds.
type iterations struct{ bare, first, firstAsArchive, edit, install, installMB, firstPeakMB float64 }

func (b *bench) environmentMeasures() []measure {
	both, ours := []tool{b.yarnctl, b.skein}, []tool{b.yarnctl}
	working := kept(b.iterate)
	of := func(name, unit string, tools []tool, pick func(iterations) float64) measure {
		return measure{name: "environment: " + name, unit: unit, tools: tools, once: true, run: part(working, pick)}
	}
	return []measure{
		of("a job with no files", "s", ours, func(i iterations) float64 { return i.bare }),
		of("edit the code and run again", "s", both, func(i iterations) float64 { return i.edit }),
		of("`pip install tqdm` and run again", "s", both, func(i iterations) float64 { return i.install }),
		of("what that uploads", "MB", both, func(i iterations) float64 { return i.installMB }),
		of("the first run ever", "s", both, func(i iterations) float64 { return i.first }),
		of("`pack` and the first run of that archive", "s", ours, func(i iterations) float64 { return i.firstAsArchive }),
		of("the client's peak memory in the first run", "MB", ours, func(i iterations) float64 { return i.firstPeakMB }),
		{name: "environment: edit and run again, under the Linux container executor", unit: "s", tools: ours, once: true, run: b.editUnderLinuxExecutor},
		{name: "environment: the client's peak memory at ten times the size", unit: "MB", tools: ours, once: true, run: b.tenTimes},
	}
}

// inDir runs shell commands in the bench's folder.
func (b *bench) inDir(ctx context.Context, commands string, args ...string) error {
	_, err := shell{env: os.Environ()}.run(ctx, append([]string{"env", "--chdir", b.dir, "bash", "-ec", commands, "bash"}, args...)...)
	return err
}

func (b *bench) makeEnvironment(ctx context.Context) error {
	return b.inDir(ctx, `[ -d env ] || { /usr/bin/python3 -m venv env; env/bin/pip install --quiet numpy pandas scikit-learn pyarrow; }
		mkdir -p project; echo 'import pandas, pyarrow, sklearn' > project/train.py; sync`)
}

func (b *bench) pack(ctx context.Context) (float64, error) {
	return timed(func() error { return b.inDir(ctx, `"$1" pack env -o env.tar.gz`, b.yarnctl.binary) })
}

// firstLine returns the time from the command to the script's first line.
func (b *bench) firstLine(ctx context.Context, t tool, fields string) (float64, error) {
	missHeartbeat()
	j, err := b.submit(ctx, t, "exec sleep 1000", fields)
	if err != nil {
		return 0, err
	}
	started, err := j.launch(ctx, 1)
	return started.Sub(j.submittedAt).Seconds(), errors.Join(err, t.kill(ctx, j.app), b.awaitQuiet(ctx, j.app))
}

// afterAnEdit changes the code first.
func (b *bench) afterAnEdit(ctx context.Context, t tool, fields string) (float64, error) {
	if err := b.inDir(ctx, `echo "# $RANDOM" >> project/train.py`); err != nil {
		return 0, err
	}
	return b.firstLine(ctx, t, fields)
}

// runOnEachNode also shows that the environment works.
func (b *bench) runOnEachNode(ctx context.Context, y *yarnctl, cluster *testcluster.Cluster) error {
	for _, node := range cluster.Nodes() {
		err := y.do(ctx, "run", "--workdir", filepath.Join(b.dir, "project"), "--python", filepath.Join(b.dir, "env"),
			"--set", "services.main.nodes=["+node.Host+"]", "--", "python", "train.py")
		if err != nil {
			return err
		}
	}
	return nil
}

// samples gathers the results of measures that take turns, and the first error.
type samples struct {
	results map[string][]float64
	err     error
}

func (s *samples) take(name string, measure func() (float64, error)) {
	if s.err != nil {
		return
	}
	var result float64
	result, s.err = measure()
	s.results[name] = append(s.results[name], result)
}

func (s *samples) do(step func() error) {
	s.take("", func() (float64, error) { return 0, step() })
}

func (s *samples) median(name string) float64 {
	if len(s.results[name]) == 0 {
		return 0
	}
	return median(slices.Sorted(slices.Values(s.results[name])))
}

func (b *bench) iterate(ctx context.Context, t tool) (iterations, error) {
	s := &samples{results: map[string][]float64{}}
	s.do(func() error { return errors.Join(b.makeEnvironment(ctx), t.setWarm(ctx, true)) })
	if t == tool(b.skein) {
		b.iterateWithAnArchive(ctx, s)
	} else {
		b.iterateWithLayers(ctx, s)
	}
	return iterations{
		bare: s.median("bare"), first: s.median("first"), firstAsArchive: s.median("archive"), edit: s.median("edit"),
		install: s.median("install"), installMB: s.median("uploaded"), firstPeakMB: s.median("peak"),
	}, s.err
}

func (b *bench) packAndRun(ctx context.Context, t tool) (float64, error) {
	packing, err := b.pack(ctx)
	if err != nil {
		return 0, err
	}
	running, err := b.firstLine(ctx, t, oneFile)
	return packing + running, err
}

func (b *bench) install(ctx context.Context, release string) error {
	return b.inDir(ctx, `env/bin/pip install --quiet "tqdm==$1"`, release)
}

func (b *bench) iterateWithLayers(ctx context.Context, s *samples) {
	s.take("first", func() (float64, error) { return b.firstLine(ctx, b.yarnctl, layers) })
	s.take("archive", func() (float64, error) { return b.packAndRun(ctx, b.yarnctl) })
	s.take("peak", func() (float64, error) { return b.peakOfFirstSubmission(ctx, "env") })
	s.do(func() error { return b.runOnEachNode(ctx, b.yarnctl, b.cluster) })
	for range editRounds {
		s.take("bare", func() (float64, error) { return b.afterAnEdit(ctx, b.yarnctl, bare) })
		s.take("edit", func() (float64, error) { return b.afterAnEdit(ctx, b.yarnctl, layers) })
	}
	for _, release := range tqdmReleases {
		var before float64
		s.do(func() (err error) {
			before, err = b.cachedMB(ctx)
			return errors.Join(err, b.install(ctx, release))
		})
		s.take("install", func() (float64, error) { return b.firstLine(ctx, b.yarnctl, layers) })
		s.take("uploaded", func() (float64, error) {
			after, err := b.cachedMB(ctx)
			return after - before, err
		})
	}
}

// iterateWithAnArchive is Skein's way. It uploads the archive for every application.
func (b *bench) iterateWithAnArchive(ctx context.Context, s *samples) {
	s.take("first", func() (float64, error) { return b.packAndRun(ctx, b.skein) })
	for _, release := range tqdmReleases[:3] {
		s.take("edit", func() (float64, error) { return b.afterAnEdit(ctx, b.skein, oneFile) })
		s.do(func() error { return b.install(ctx, release) })
		s.take("install", func() (float64, error) { return b.packAndRun(ctx, b.skein) })
	}
	s.take("uploaded", func() (float64, error) {
		info, err := os.Stat(filepath.Join(b.dir, "env.tar.gz"))
		if err != nil {
			return 0, err
		}
		return float64(info.Size()) / 1e6, nil
	})
}

func (b *bench) cachedMB(ctx context.Context) (total float64, err error) {
	var entries []client.CacheEntry
	listing, err := b.run(ctx, b.yarnctl.binary, "cache", "ls", "--json")
	if err == nil {
		err = json.Unmarshal([]byte(listing), &entries)
	}
	for _, entry := range entries {
		total += float64(entry.Size) / 1e6
	}
	return total, err
}

// peakOfFirstSubmission uses a cache of its own, and starts no instance.
func (b *bench) peakOfFirstSubmission(ctx context.Context, environment string) (float64, error) {
	spec := filepath.Join(b.dir, environment+".yaml")
	text := fmt.Sprintf("staging_dir: /tmp/staging-%d\nservices: {idle: {instances: 0, script: x, resources: {memory: 32, vcores: 1}, python: %s}}", time.Now().UnixNano(), environment)
	if err := os.WriteFile(spec, []byte(text), 0o600); err != nil {
		return 0, err
	}
	_, peak, err := b.timeSubmit(ctx, spec)
	return peak, err
}

// tenTimes has each package ten times, under other names.
func (b *bench) tenTimes(ctx context.Context, _ tool) (float64, error) {
	const multiply = `cp -al env large; cd large/lib/python*/site-packages
		for n in 1 2 3 4 5 6 7 8 9; do
			cp -al "$OLDPWD"/env/lib/python*/site-packages copy$n
			for record in copy$n/*.dist-info; do mv "$record" "copy$n/copy${n}_${record#*/}"; done
		done`
	if err := errors.Join(b.makeEnvironment(ctx), b.inDir(ctx, multiply)); err != nil {
		return 0, err
	}
	return b.peakOfFirstSubmission(ctx, "large")
}

func (b *bench) editUnderLinuxExecutor(ctx context.Context, _ tool) (float64, error) {
	there, err := b.onSecureCluster(ctx)
	if err := errors.Join(err, b.makeEnvironment(ctx)); err != nil {
		return 0, err
	}
	s := &samples{results: map[string][]float64{}}
	s.do(func() error { return b.runOnEachNode(ctx, there.yarnctl, there.cluster) })
	for range editRounds {
		s.take("edit", func() (float64, error) { return there.afterAnEdit(ctx, there.yarnctl, layers) })
	}
	return s.median("edit"), s.err
}
