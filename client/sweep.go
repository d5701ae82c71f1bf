package client

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/internal/appdir"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

const (
	// sweepFor is the most that tidying adds to a submission that finds dead applications. The next carries on.
	sweepFor = 2 * time.Second
	// unclaimedAfter is well past the time in which a submission reaches YARN, or a master closes its own folder.
	unclaimedAfter = 5 * handOverWithin
)

// sweep closes the staging directories that dead applications have left, and returns the ids of the others.
func (s staging) sweep(ctx context.Context, dryRun bool) (alive, dead []string, err error) {
	folders, err := s.folders(ctx, appdir.Apps(s.root.Path))
	if err != nil || len(folders) == 0 {
		return nil, nil, err
	}
	active, err := s.list(ctx, ListOptions{User: s.owner, States: []State{StateAccepted, StateRunning}})
	if err != nil {
		return nil, nil, err
	}
	for _, folder := range folders {
		var r *report
		isDead := false
		if !slices.ContainsFunc(active, func(r *report) bool { return r.ID == folder.Name() }) {
			if r, isDead, err = s.isDead(ctx, folder); err != nil {
				return nil, nil, err
			}
		}
		if !isDead {
			alive = append(alive, folder.Name())
			continue
		}
		if dead = append(dead, folder.Name()); !dryRun {
			if err := s.bury(ctx, s.dirOf(folder.Name()), r); err != nil {
				return nil, nil, err
			}
		}
	}
	return alive, dead, nil
}

// isDead also returns YARN's report, if it has one.
func (s staging) isDead(ctx context.Context, folder *hdfs.FileInfo) (*report, bool, error) {
	id, err := yarn.ParseApplicationID(folder.Name())
	var found *hadooppb.ApplicationReport
	if err == nil {
		found, err = s.cluster.ResourceManager().Report(ctx, id)
	}
	if err == nil {
		r := toReport(found)
		// A master that has finished is about to save a fuller history than we could.
		return r, r.State.Ended() && (r.State != StateFinished || time.Since(r.EndedAt) > unclaimedAfter), nil
	}
	if id != nil && !errors.Is(err, yarn.ErrApplicationNotFound) {
		return nil, false, err
	}
	if time.Since(folder.ModTime()) < unclaimedAfter {
		return nil, false, nil
	}
	// It is forgotten, unless it runs on another cluster that shares this HDFS.
	manifest, err := s.dirOf(folder.Name()).ReadManifest(ctx)
	ours := slices.ContainsFunc(managerAddresses(s.cluster.Config()), func(address string) bool {
		return slices.Contains(manifest.GetResourceManagers(), address)
	})
	return nil, ours || errors.Is(err, fs.ErrNotExist), nil
}

// bury saves what the journal says as the history, if YARN still knows the application, and removes the rest.
func (s staging) bury(ctx context.Context, dir appdir.Dir, r *report) error {
	if r != nil {
		// A journal that cannot be read must not keep the folder, and the key in it, for ever.
		if _, err := recordFromJournal(ctx, dir, r, nil, func(string, ...any) {}); ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return dir.FS.RemoveAll(ctx, dir.Staging())
}

func managerAddresses(settings *conf.Config) []string {
	managers, _ := settings.ResourceManagers() // the cluster was opened with them
	addresses := make([]string, len(managers))
	for i, manager := range managers {
		addresses[i] = manager.Address
	}
	return addresses
}
