package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const archiveSize = 500e6

// upload is the outcome of shipping one new archive in each way.
type upload struct{ first, firstMB, again, put float64 }

func (b *bench) dataMeasures() []measure {
	uploading, storing := kept(b.upload), kept(b.storeRates)
	ofUpload := func(name, unit string, pick func(upload) float64) measure {
		return measure{name: name, unit: unit, tools: []tool{b.yarnctl}, once: true, run: part(uploading, pick)}
	}
	ofStore := func(name, figure string) measure {
		return measure{name: name, unit: "/s", tools: []tool{b.yarnctl, b.skein}, once: true, more: true, run: func(ctx context.Context, t tool) (float64, error) {
			rates, err := storing(ctx, nil) // one run measures both tools
			return rates[t.name()][figure], err
		}}
	}
	return []measure{
		ofStore("store: reads", "reads_per_second"),
		ofStore("store: writes", "writes_per_second"),
		ofStore("store: writes from 16 threads", "writes_per_second_16_threads"),
		ofUpload("upload: submit with a new 500 MB archive", "s", func(u upload) float64 { return u.first }),
		ofUpload("upload: `hdfs dfs -put` of the same", "s", func(u upload) float64 { return u.put }),
		ofUpload("upload: the client's peak memory", "MB", func(u upload) float64 { return u.firstMB }),
		ofUpload("upload: submit again, unchanged", "s", func(u upload) float64 { return u.again }),
	}
}

// storeRates returns the figures of kv.py, by tool and name.
func (b *bench) storeRates(ctx context.Context, _ tool) (rates map[string]map[string]float64, err error) {
	out, err := b.run(ctx, b.skein.python, filepath.Join("bench", "kv.py"))
	if err == nil {
		err = json.Unmarshal([]byte(out), &rates)
	}
	return rates, err
}

func (b *bench) upload(ctx context.Context, _ tool) (upload, error) {
	var u upload
	archive := filepath.Join(b.dir, "environment.tar.gz")
	file, err := os.Create(archive)
	if err != nil {
		return u, err
	}
	_, err = io.CopyN(file, rand.Reader, archiveSize)
	spec := archive + ".yaml"
	// No instance, so that nothing unpacks the archive while the second submission is timed.
	text := "services: {idle: {instances: 0, script: x, resources: {memory: 32, vcores: 1}, files: {environment: environment.tar.gz}}}"
	err = errors.Join(err, file.Sync(), file.Close(), os.WriteFile(spec, []byte(text), 0o600))
	if err != nil {
		return u, err
	}
	// As old as an archive is that was packed before the command was typed.
	if err := os.Chtimes(archive, time.Time{}, time.Now().Add(-time.Minute)); err != nil {
		return u, err
	}

	// Hadoop goes first on a file of its own, or whichever came first would pay for warming the DataNode up.
	hdfs := filepath.Join(b.cluster.Dir(), "bin", "hdfs")
	if _, err := b.run(ctx, hdfs, "dfs", "-put", archive, "/tmp/warm-up"); err != nil {
		return u, err
	}
	u.first, u.firstMB, err = b.timeSubmit(ctx, spec)
	if err != nil {
		return u, err
	}
	u.again, _, err = b.timeSubmit(ctx, spec)
	if err != nil {
		return u, err
	}
	u.put, err = timed(func() error {
		_, err := b.run(ctx, hdfs, "dfs", "-put", archive, "/tmp/timed")
		return err
	})
	return u, err
}

func (b *bench) timeSubmit(ctx context.Context, spec string) (seconds, memoryMB float64, err error) {
	var out []byte
	cmd := b.command(ctx, b.yarnctl.binary, "submit", spec)
	seconds, err = timed(func() (err error) {
		out, err = cmd.Output()
		return err
	})
	if err != nil {
		return 0, 0, fmt.Errorf("submitting %s: %w", spec, err)
	}
	app := strings.TrimSpace(string(out))
	return seconds, peakMB(cmd), errors.Join(b.yarnctl.kill(ctx, app), b.awaitQuiet(ctx, app))
}
