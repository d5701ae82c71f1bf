package outputs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/files/store"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
)

// The pause between tries doubles, so that a thousand agents do not keep a store down.
const (
	firstRetryPause   = time.Second
	longestRetryPause = 15 * time.Second
	// longestOutage is how long a task waits for HDFS, as the master does. Giving up sooner would only fail the next task too.
	longestOutage = 30 * time.Minute
)

// batch is the outputs that go to one folder.
type batch struct {
	target      string
	keys, paths []string
	// saved has a key for the path of each file that need not be sent again.
	saved sync.Map
	// versions has each file's version from before its upload.
	versions sync.Map
}

// upload saves batches, and tries again until it has failed for retryFor without saving a file.
type upload struct {
	stores         *store.Stores
	notes          io.Writer
	retryFor       time.Duration
	outlastsOutage bool
	// earlier has the version of each file that an earlier upload saved. It may be nil.
	earlier *sync.Map

	mu sync.Mutex
	// failingSince is the time of the first failure since a file was last saved.
	failingSince time.Time
}

func (u *upload) run(ctx context.Context, batches map[string]*batch) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstRetryPause, Multiplier: 2, MaxInterval: longestRetryPause}
	for {
		var first error
		for _, target := range slices.Sorted(maps.Keys(batches)) {
			err := u.try(ctx, batches[target])
			if err == nil {
				delete(batches, target)
			}
			first = cmp.Or(first, err)
		}
		if first == nil || ctx.Err() != nil {
			return first
		}
		limit := u.retryFor
		if u.outlastsOutage && hdfs.IsOutage(first) {
			limit = max(limit, longestOutage)
		}
		left := limit - u.noteFailure()
		if left <= 0 {
			return first
		}
		fmt.Fprintf(u.notes, "yarnctl: the upload failed; trying again for up to %s: %v\n", left.Round(time.Second), first)
		if pause.Sleep(ctx, min(pauses.NextBackOff(), left)) != nil {
			return first
		}
	}
}

// noteFailure records a failure, and returns the time since the first one that no saved file has followed.
func (u *upload) noteFailure() time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.failingSince.IsZero() {
		u.failingSince = time.Now()
	}
	return time.Since(u.failingSince)
}

func (u *upload) noteSaved() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.failingSince = time.Time{}
}

// isUnchanged reports whether an earlier upload has saved the file as it is now.
func (u *upload) isUnchanged(b *batch, file store.Place) bool {
	if u.earlier == nil {
		return false
	}
	info, err := os.Stat(file.Path)
	if err != nil {
		return false
	}
	version := fmt.Sprint(info.Size(), info.ModTime())
	b.versions.Store(file.Path, version)
	earlier, _ := u.earlier.Load([2]string{b.target, file.Path})
	return earlier == version
}

func (u *upload) noteVersion(b *batch, file store.Place) {
	if version, known := b.versions.Load(file.Path); known {
		u.earlier.Store([2]string{b.target, file.Path}, version)
	}
}

func (u *upload) try(ctx context.Context, b *batch) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(store.StallLimit, func() { cancel(fmt.Errorf("the upload to %s stood still for %s", b.target, store.StallLimit)) })
	defer stall.Stop()
	to, err := u.stores.Find(ctx, b.target)
	if err != nil {
		return err
	}
	err = store.CopyPaths(ctx, store.Local("."), b.paths, to, store.CopyOptions{
		Parallel: 2,
		Progress: func(store.Place, int64, int64) { stall.Reset(store.StallLimit) },
		Skipped: func(p store.Place) {
			fmt.Fprintf(u.notes, "yarnctl: left out %s, which is neither a file nor a folder, or leads in a circle\n", p)
		},
		Have: func(file store.Place) bool {
			stall.Reset(store.StallLimit)
			_, saved := b.saved.Load(file.Path)
			return saved || u.isUnchanged(b, file)
		},
		Done: func(file store.Place, err error) {
			if err == nil {
				b.saved.Store(file.Path, nil)
				u.noteSaved()
				u.noteVersion(b, file)
			} else if u.noteFailure() > max(u.retryFor, store.StallLimit) {
				cancel(err) // or a dead store would be waited for once for each file
			}
		},
	})
	if err == nil {
		fmt.Fprintf(u.notes, "yarnctl: saved %s to %s\n", strings.Join(b.keys, ", "), to)
	}
	return err
}
