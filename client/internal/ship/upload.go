package ship

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/container/layer"
	"github.com/yarnctl/yarnctl/internal/files/store"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// parallelRecords is above [ParallelFiles], since recording a use moves no data.
const parallelRecords = 4 * ParallelFiles

// largestKeptArchive leaves out data sets, of whose files each container would make a link.
const largestKeptArchive = 2 << 30

// Stored is files that are all where the nodes can fetch them.
type Stored []File

// Upload puts into the cache whatever it lacks. The files must have been resolved without a problem.
func Upload(ctx context.Context, env Env, files Files) (Stored, error) {
	stored := Stored(slices.Clone(files))
	missing := stored.missing()
	for _, f := range missing {
		if f.unpacked != nil {
			env.Reporter.Progress(f.Source, 0, f.weight()) // so that one bar has the whole from the start
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(ParallelFiles)
	for _, f := range missing {
		group.Go(func() error {
			if err := f.upload(groupCtx, env); err != nil {
				return fmt.Errorf("uploading %s: %w", strings.TrimPrefix(f.Source, "file://"), err)
			}
			return nil
		})
	}
	err := group.Wait()
	if err != nil && ctx.Err() != nil && len(missing) > 1 {
		// No count, since an upload can be in the cache before its answer has come.
		env.Reporter.Notify("the uploads that have finished are kept, and the next run goes on from there")
	}
	return stored, err
}

// missing returns the files that the cache lacks, the largest first, so that no upload is left to go on alone.
func (stored Stored) missing() []*File {
	var missing []*File
	for i := range stored {
		if stored[i].entry.Stored == nil {
			missing = append(missing, &stored[i])
		}
	}
	slices.SortStableFunc(missing, func(a, b *File) int { return cmp.Compare(b.weight(), a.weight()) })
	return missing
}

func (f *File) weight() int64 {
	if f.unpacked != nil {
		return f.uses[0].layer.content.Size()
	}
	return f.item.Size
}

func (f *File) upload(ctx context.Context, env Env) (err error) {
	if f.unpacked != nil {
		return f.packAndUpload(ctx, env)
	}
	f.entry, err = env.Cache.Put(ctx, f.item, f.entry.Path, env.Reporter.startTransfer("uploading", f.item.Name, f.item.Size))
	return err
}

// AddTo lists each use of each file in the manifest of an application that starts with so many instances.
// One that has not been uploaded yet has only its path.
func (stored Stored) AddTo(manifest *pb.Manifest, instances int) {
	manifest.Runtimes = &pb.Files{}
	for _, f := range stored {
		content := f.inline(max(instances, len(f.uses)))
		for _, u := range f.uses {
			file := proto.CloneOf(cmp.Or(f.entry.Stored, &pb.File{Path: f.entry.Path}))
			file.Content = content
			file.Visibility = string(u.File.Visibility)
			if f.Action != ActionDirect && u.File.Visibility == spec.VisibilityPublic {
				file.Visibility = string(spec.VisibilityPrivate) // YARN wants a public file readable by all, and the cache is not
			}
			file.Kept = f.Action != ActionDirect && f.canBeShielded(u)
			addUse(manifest, u, file, f.folder)
		}
	}
}

// canBeShielded reports whether it costs an agent little to keep a script from the node's copy.
func (f File) canBeShielded(u Use) bool {
	if f.folder || u.File.Type == spec.TypeArchive {
		return f.Size() <= largestKeptArchive
	}
	return f.Size() <= layer.LargestCopy && !u.isBinary()
}

// addUse fills in what a use says of a file, and appends the file to its list in the manifest.
func addUse(manifest *pb.Manifest, u Use, file *pb.File, folder bool) {
	file.Name = u.Name
	file.Source = store.Redact(u.File.Source)
	file.Archive = folder || u.File.Type == spec.TypeArchive
	list := manifest.GetRuntimes()
	if !u.isBinary() {
		if manifest.GetFiles()[u.Service] == nil {
			manifest.Files[u.Service] = &pb.Files{}
		}
		list = manifest.GetFiles()[u.Service]
	}
	if u.byAgent || u.Role != pb.FileRole_FILE_ROLE_UNSPECIFIED {
		file.Name = fmt.Sprint(".yarnctl-file-", len(list.GetFiles()))
		file.Role = u.Role
		file.Target = u.Name
	}
	list.Files = append(list.Files, file)
}

// RecordUse marks every cached file as used now, and fails if a prune has removed one since it was looked up.
// Call it after the manifest is written: from then on a prune spares the files, so none can go unnoticed.
func (stored Stored) RecordUse(ctx context.Context, env Env) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRecords)
	for _, f := range stored {
		if f.Action == ActionDirect {
			continue
		}
		group.Go(func() error {
			// Any other failure, such as a full quota, only makes the entry look older.
			if env.Cache.RecordUse(ctx, f.item) != nil && env.Cache.IsGone(ctx, f.entry.Path) {
				return fmt.Errorf("%s was pruned from the cache during the submission; submit again", f.item.Name)
			}
			return nil
		})
	}
	return group.Wait()
}
