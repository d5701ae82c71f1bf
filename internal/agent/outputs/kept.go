package outputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"strings"

	"github.com/cenkalti/backoff/v5"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/files/store"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// SaveTask saves a task's outputs. Those that yarnctl keeps get their folder's name only once a task that has succeeded has
// saved them all, so that nothing partial is gathered. Other folders get nothing of a task that has not succeeded.
func (s *Saver) SaveTask(ctx context.Context, order *pb.RunTask, succeeded bool) (matched []string, err error) {
	task := *s
	task.isTask = true
	task.replaces = false
	task.targets = map[string]string{}
	task.kept = order.GetKeptFolder() + appdir.FailedSuffix
	for key, folder := range order.GetOutputs() {
		if folder == order.GetKeptFolder() {
			task.targets[key] = task.kept
		} else if succeeded {
			task.targets[key] = folder
		}
	}
	return task.save(ctx, io.Discard, succeeded, func(stores *store.Stores, left bool) error {
		if !left || !succeeded {
			return nil
		}
		draft, err := stores.Find(ctx, task.kept)
		if err != nil {
			return err
		}
		return publish(ctx, draft)
	})
}

func publish(ctx context.Context, draft store.Place) error {
	const tries = 10
	name := strings.TrimSuffix(draft.Path, appdir.FailedSuffix)
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := draft.FS.Rename(ctx, draft.Path, name)
		// An answer may have been lost, or an earlier try of the same number may have succeeded unheard.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			_, err = draft.FS.Stat(ctx, name)
		}
		return struct{}{}, err
	}, backoff.WithMaxTries(tries))
	return err
}

// dropDraft removes what a try of the same number has left, if that was lost together with its master.
func (s *Saver) dropDraft(ctx context.Context, stores *store.Stores) {
	if draft, err := stores.Find(ctx, s.kept); err == nil {
		_ = draft.FS.RemoveAll(ctx, draft.Path) // if HDFS is down, the upload is the one to wait for it
	}
}

func (s *Saver) makeKeptFolder(ctx context.Context, stores *store.Stores) error {
	folder, err := stores.Find(ctx, s.kept)
	if err != nil {
		return err
	}
	return folder.FS.MkdirAll(ctx, folder.Path, vfs.Private)
}

// SaveKept uploads those of the kept outputs that have changed, while the script runs. It tries only once.
func (s *Saver) SaveKept(ctx context.Context) error {
	running := *s
	running.targets = maps.Clone(s.targets)
	maps.DeleteFunc(running.targets, func(_, folder string) bool { return folder != s.kept })
	_, err := running.Save(ctx, io.Discard, false)
	return err
}

// Restore copies what earlier instances of the rank have saved into the working directory.
func (s *Saver) Restore(ctx context.Context) error {
	return s.withStores(func(stores *store.Stores) error {
		folder, err := stores.Find(ctx, s.kept)
		if err == nil {
			_, err = folder.Stat(ctx)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil {
			err = store.Copy(ctx, folder, store.Local("."), store.CopyOptions{Parallel: 2})
		}
		if err != nil {
			return fmt.Errorf("fetching the outputs that its rank has saved so far: %w", err)
		}
		return nil
	})
}
