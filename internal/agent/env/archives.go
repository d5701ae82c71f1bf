package env

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/yarnctl/yarnctl/internal/container/layer"
	"github.com/yarnctl/yarnctl/internal/files/archive"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// unpackedFolder holds what the agent has unpacked or assembled in place of the node's copy of an archive.
const unpackedFolder = ".yarnctl-unpacked"

// parallelLayers is how many layers are assembled at once.
const parallelLayers = 4

// Fetch downloads a file again.
type Fetch func(ctx context.Context, file *pb.File, to string) error

func isLayer(file *pb.File) bool { return strings.HasSuffix(file.GetPath(), layer.Ending) }

// open lists an archive. It falls back on HDFS if an earlier script has changed the copy that the node keeps.
func (f *Folder) open(ctx context.Context, file *pb.File, fetch Fetch) (*layer.Tree, error) {
	if content := file.GetContent(); content != nil {
		return f.unpack(ctx, file, func(_ context.Context, _ *pb.File, to string) error { return os.WriteFile(to, content, 0o600) })
	}
	dir := f.localized[file.GetName()]
	tree, err := layer.Open(dir, isLayer(file))
	if err == nil && file.GetKept() && !isLayer(file) && tree.ChangedSince(localizedAt(dir)) {
		err = layer.ErrSpoilt
	}
	if err == nil && (file.GetKept() || isLayer(file)) {
		err = tree.RestoreModes()
	}
	if !errors.Is(err, layer.ErrSpoilt) {
		return tree, err
	}
	fmt.Fprintf(os.Stderr, "yarnctl agent: fetching %s again: %v\n", file.GetSource(), err)
	return f.unpack(ctx, file, fetch)
}

// localizedAt returns when a node finished its copy, in Unix nanoseconds: its last step renames the folder around it.
func localizedAt(path string) int64 {
	var around unix.Stat_t
	_ = unix.Stat(filepath.Dir(path), &around) // failing that, the copy counts as changed
	return around.Ctim.Nano()
}

// unpack makes a copy that is this container's alone.
func (f *Folder) unpack(ctx context.Context, file *pb.File, fetch Fetch) (*layer.Tree, error) {
	own := filepath.Join(f.path, unpackedFolder, "fetched-"+file.GetName())
	packed := own + "-" + filepath.Base(file.GetPath())
	defer os.Remove(packed)
	err := errors.Join(remove(ctx, own), os.MkdirAll(own, 0o700))
	if err == nil {
		err = fetch(ctx, file, packed)
	}
	if err == nil {
		err = archive.Unpack(ctx, packed, own)
	}
	if err != nil {
		return nil, err
	}
	return layer.Open(own, isLayer(file))
}

// assemble fills a folder, unless it has done so for an earlier script.
func (f *Folder) assemble(ctx context.Context, folder string, parts []*pb.File, fetch Fetch) error {
	if len(parts) == 0 || f.assembled[folder] {
		return nil
	}
	if err := remove(ctx, folder); err != nil {
		return err
	}
	// The agent otherwise keeps to one core.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(min(len(parts), runtime.NumCPU(), parallelLayers)))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for _, part := range parts {
		group.Go(func() error {
			tree, err := f.open(ctx, part, fetch)
			if err != nil {
				return err
			}
			if part.GetRole() == pb.FileRole_FILE_ROLE_PYTHON {
				return tree.LinkTo(ctx, filepath.Join(folder, part.GetTarget()))
			}
			return tree.LinkTo(ctx, folder)
		})
	}
	err := group.Wait()
	f.assembled[folder] = err == nil
	return err
}

// folderFor returns the folder that a script gets for an archive under files, of which the node's copy is at source.
func (f *Folder) folderFor(ctx context.Context, file *pb.File, source string, fetch Fetch) (string, error) {
	// Docker mounts the node's copies read-only.
	access := unix.Access(source, unix.W_OK)
	needsShield := (file.GetKept() && !errors.Is(access, unix.EROFS)) || (f.ForTasks && access == nil)
	if !needsShield && !isLayer(file) && !layer.NeedsAssembly(source) {
		return source, nil
	}
	folder := filepath.Join(f.onDiskOf(source), unpackedFolder, "assembled", file.GetName())
	return folder, f.assemble(ctx, folder, []*pb.File{file}, fetch)
}

// onDiskOf returns a folder of this container's from which hard links can lead to a path. YARN gives a container one on
// each of the node's disks, and removes them all at its end.
func (f *Folder) onDiskOf(path string) string {
	var wanted, found unix.Stat_t
	if unix.Stat(path, &wanted) != nil {
		return f.path
	}
	candidates := []string{f.path}
	for ofApplication := range strings.SplitSeq(os.Getenv("LOCAL_DIRS"), ",") {
		candidates = append(candidates, filepath.Join(ofApplication, filepath.Base(f.path)))
	}
	for _, candidate := range candidates {
		if unix.Stat(candidate, &found) == nil && found.Dev == wanted.Dev && unix.Access(candidate, unix.W_OK) == nil {
			return candidate
		}
	}
	return f.path
}
