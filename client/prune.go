package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/files/cache"
)

// prune adds to pruned whatever it removes.
func (y *onYARN) prune(ctx context.Context, root staging.Root, options PruneOptions, pruned *Pruned) error {
	contents, err := y.readCache(ctx, root)
	if err != nil {
		return err
	}
	kept, err := pruneHistories(ctx, contents, options, pruned)
	if err != nil {
		return err
	}
	forReruns, err := root.NeededToRerun(ctx, kept)
	if err != nil {
		return err
	}
	contents.folders = slices.DeleteFunc(contents.folders, func(folder cache.Folder) bool { return len(forReruns[folder.Sum]) > 0 })
	if err := pruneEntries(ctx, contents, options, pruned); err != nil {
		return err
	}
	dead := contents.dead
	if !options.DryRun {
		// Dead applications come last, since saving their histories may need the room that has just been made.
		_, dead, err = y.sweep(ctx, root, false)
		_ = y.cancelTokensOfEnded(ctx, root) // the next prune or submission tries again
		y.sweepKeys(ctx, root.Owner)
		err = errors.Join(err, root.Dir("").Forget(ctx, pruned.Histories))
	}
	pruned.StagingDirs = append(pruned.StagingDirs, dead...)
	return err
}

func (o PruneOptions) isOld(t time.Time) bool { return o.OlderThan == 0 || time.Since(t) > o.OlderThan }

func pruneEntries(ctx context.Context, contents cacheContents, options PruneOptions, pruned *Pruned) error {
	for _, folder := range contents.folders {
		if len(contents.usedBy[folder.Sum]) > 0 || !options.isOld(folder.LastUsed) {
			continue
		}
		if !options.DryRun {
			removed, err := contents.root.Cache().Remove(ctx, folder)
			if err != nil {
				return err
			}
			if !removed { // it has been used since it was listed
				continue
			}
		}
		pruned.Entries = append(pruned.Entries, contents.entry(folder))
	}
	return nil
}

// pruneHistories spares every application that still has a staging directory. It returns the ids of those that are
// kept for their age.
func pruneHistories(ctx context.Context, contents cacheContents, options PruneOptions, pruned *Pruned) (kept []string, err error) {
	root := contents.root
	histories, err := applicationFolders(ctx, root, appdir.Histories(root.Location.Path))
	for _, history := range histories {
		id := history.Name()
		if slices.Contains(contents.alive, id) {
			continue
		}
		isDead := slices.Contains(contents.dead, id)
		if !options.isOld(history.ModTime()) || (isDead && options.OlderThan > 0) {
			kept = append(kept, id)
			continue
		}
		if isDead {
			continue
		}
		if !options.DryRun {
			if err := root.FS.RemoveAll(ctx, root.Dir(id).History()); err != nil {
				return nil, err
			}
		}
		pruned.Histories = append(pruned.Histories, id)
	}
	return kept, err
}

// pruneOutputs finds every application before it removes the first one's.
func (c *Client) pruneOutputs(ctx context.Context, options PruneOptions, pruned *Pruned) error {
	var dirs []appdir.Dir
	for _, ref := range options.Outputs {
		app, err := c.find(ctx, ref)
		if err != nil {
			return err
		}
		r, err := app.platform.report(ctx, app.id)
		if err != nil {
			return err
		}
		if !r.State.Ended() {
			return errkind.Errorf(ErrInvalid, "%s has not ended, so its outputs stay", app.id)
		}
		dir, err := app.platform.dir(r)
		if err != nil {
			return err
		}
		dirs = append(dirs, dir)
	}
	if err := checkNoHeirs(ctx, dirs); err != nil {
		return err
	}
	for _, dir := range dirs {
		if !options.DryRun {
			if err := dir.FS.RemoveAll(ctx, dir.Outputs()); err != nil {
				return err
			}
		}
		pruned.Outputs = append(pruned.Outputs, dir.ID)
	}
	return nil
}

// checkNoHeirs refuses to remove outputs that are part of those of a run that stays.
func checkNoHeirs(ctx context.Context, dirs []appdir.Dir) error {
	for _, dir := range dirs {
		heirs, err := dir.Heirs(ctx)
		if err != nil {
			return err
		}
		for _, heir := range heirs {
			if !slices.ContainsFunc(dirs, func(other appdir.Dir) bool { return other.ID == heir }) {
				return errkind.Errorf(ErrInvalid, "the outputs of %s are part of those of %s, which completed it; to remove both, add --outputs %[2]s", dir.ID, heir)
			}
		}
	}
	return nil
}
