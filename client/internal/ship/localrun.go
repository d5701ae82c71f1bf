package ship

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/internal/files/archive"
	"github.com/yarnctl/yarnctl/internal/files/cache"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// ForLocalRun lists files in the manifest of a local run, by their paths on this machine. It downloads those that are
// on S3 or the web into env.Scratch, which must therefore last as long as the run.
func ForLocalRun(ctx context.Context, env Env, uses []Use, manifest *pb.Manifest) findings.List {
	var found findings.List
	isInPlace := func(u Use) bool { return u.Role == pb.FileRole_FILE_ROLE_PYTHON_IN_PLACE }
	for _, u := range uses {
		if isInPlace(u) {
			prefix, _ := u.File.LocalPath()
			addUse(manifest, u, &pb.File{Path: prefix}, false)
		}
	}
	for _, r := range groupUses(env, slices.DeleteFunc(slices.Clone(uses), isInPlace)) {
		if err := addLocalCopy(ctx, r, manifest); err != nil {
			r.refuse(err.Error(), "")
		}
		found.Add(r.found)
	}
	return found
}

func addLocalCopy(ctx context.Context, r *request, manifest *pb.Manifest) error {
	local, err := r.source().localCopy(ctx, r)
	if err != nil || local == "" {
		return err
	}
	info := checkOnDisk(r, local)
	if info == nil {
		return nil
	}
	if info.IsDir() { // packed as for a cluster, so that its links arrive the same
		folder := local
		local, err = r.env.Scratch.create(filepath.Base(folder)+".tar.gz", func(w io.Writer) error { return archive.PackDir(ctx, folder, w) })
		if err != nil {
			return err
		}
	}
	file := &pb.File{Path: local, Size: info.Size(), ModifiedAt: info.ModTime().UnixMilli()}
	if original, _ := r.file.LocalPath(); local != original {
		item, err := cache.Describe(ctx, local, filepath.Base(local))
		if err != nil {
			return err
		}
		file.Digest = item.Sum
	}
	for _, u := range r.uses {
		addUse(manifest, u, proto.CloneOf(file), info.IsDir())
	}
	return nil
}
