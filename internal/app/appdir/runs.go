package appdir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// A run id is claimed by publishing the next file in runs/HASH/, which only one submission can do. Each file names an
// application. A later one is made only after the last has failed, or never reached YARN.

const claimVersion = 1

// Run is the claims on one run id.
type Run struct {
	root   Dir
	folder string
}

func (d Dir) runs() string { return path.Join(d.Root, "runs") }

// Run returns the claims on a run id under d's root.
func (d Dir) Run(id string) Run {
	return Run{root: d, folder: path.Join(d.runs(), fmt.Sprintf("%.16x", sha256.Sum256([]byte(id))))}
}

func (r Run) file(number int) string { return path.Join(r.folder, fmt.Sprintf("%06d", number)) }

// Claim is one submission under a run id.
type Claim struct {
	*pb.Claim
	// Number counts the claims from 1.
	Number int
	At     time.Time
}

// Latest returns the zero claim if there is none.
func (r Run) Latest(ctx context.Context) (Claim, error) {
	entries, err := r.root.FS.List(ctx, r.folder)
	var latest Claim
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name); err == nil && number > latest.Number && entry.Name == path.Base(r.file(number)) {
			latest = Claim{Claim: &pb.Claim{}, Number: number, At: entry.Modified}
		}
	}
	if err == nil && latest.Number > 0 {
		err = cmp.Or(r.root.read(ctx, r.file(latest.Number), latest.Claim), checkVersion(r.folder, latest.GetVersion(), claimVersion))
	}
	if errors.Is(err, fs.ErrNotExist) && latest.Number > 0 { // it has just been released
		return r.Latest(ctx)
	} else if errors.Is(err, fs.ErrNotExist) {
		return Claim{}, nil
	}
	return latest, err
}

// Claim fails with [fs.ErrExist] if another submission has taken the number.
func (r Run) Claim(ctx context.Context, number int, appID, fingerprint string) error {
	return r.root.publishMessage(ctx, r.file(number), &pb.Claim{Version: claimVersion, AppId: appID, Fingerprint: fingerprint})
}

// Release gives up a claim whose submission has failed.
func (r Run) Release(ctx context.Context, number int) error {
	return r.root.FS.RemoveAll(ctx, r.file(number))
}

// Forget removes what points to histories that have been removed: their entries in the index, and their run ids.
func (d Dir) Forget(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	gone := map[string]bool{}
	for _, id := range ids {
		gone[id] = true
	}
	var problems []error
	entries, _ := vfs.Names(ctx, d.FS, Index(d.Root)) // there may be none
	for _, name := range entries {
		if gone[ParseIndexEntry(name).GetId()] {
			problems = append(problems, d.FS.RemoveAll(ctx, path.Join(Index(d.Root), name)))
		}
	}
	runs, _ := vfs.Names(ctx, d.FS, d.runs())
	for _, name := range runs {
		run := Run{root: d, folder: path.Join(d.runs(), name)}
		if claim, err := run.Latest(ctx); err == nil && gone[claim.GetAppId()] {
			problems = append(problems, d.FS.RemoveAll(ctx, run.folder))
		}
	}
	return errors.Join(problems...)
}
