package appdir

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const manifestName = "manifest"

// manifestIn returns the path of an update's manifest, or for "" of the submitted one.
func manifestIn(folder, update string) string {
	return path.Join(folder, strings.TrimSuffix(manifestName+"."+update, "."))
}

// WriteManifest creates the staging directory, and gives the history its copy and the tasks' parameters, which may be nil.
func (d Dir) WriteManifest(ctx context.Context, manifest *pb.Manifest, params *pb.Parameters) error {
	if err := d.FS.MkdirAll(ctx, d.Journal(), vfs.Private); err != nil {
		return err
	}
	var both errgroup.Group
	both.Go(func() error { return d.WriteUpdate(ctx, "", manifest) })
	both.Go(func() error { return d.writeParams(ctx, params) })
	return both.Wait()
}

// WriteUpdate stages the manifest of an update, and gives the history its copy.
func (d Dir) WriteUpdate(ctx context.Context, update string, manifest *pb.Manifest) error {
	manifest.Version = manifestVersion
	var both errgroup.Group
	both.Go(func() error { return d.write(ctx, manifestIn(d.Staging(), update), manifest) })
	both.Go(func() error {
		if err := d.FS.MkdirAll(ctx, d.History(), vfs.Private); err != nil {
			return err
		}
		return d.write(ctx, manifestIn(d.History(), update), forHistory(manifest))
	})
	return both.Wait()
}

// RemoveUpdate removes what [Dir.WriteUpdate] wrote for an update that was refused.
func (d Dir) RemoveUpdate(ctx context.Context, update string) error {
	return errors.Join(d.FS.RemoveAll(ctx, manifestIn(d.Staging(), update)), d.FS.RemoveAll(ctx, manifestIn(d.History(), update)))
}

// forHistory leaves out what is secret, and the content that the cache has too.
func forHistory(manifest *pb.Manifest) *pb.Manifest {
	kept := proto.CloneOf(manifest)
	kept.Key = nil
	kept.Secrets = nil
	for _, files := range kept.GetFiles() {
		for _, file := range files.GetFiles() {
			file.Content = nil
		}
	}
	return kept
}

// ReadManifest fails with [fs.ErrNotExist] once the application is over.
func (d Dir) ReadManifest(ctx context.Context) (*pb.Manifest, error) { return d.ReadUpdate(ctx, "") }

// ReadUpdate is [Dir.ReadManifest] for an update.
func (d Dir) ReadUpdate(ctx context.Context, update string) (*pb.Manifest, error) {
	return d.readManifest(ctx, manifestIn(d.Staging(), update))
}

// ReadKeptManifest reads the history's copy of an update's manifest, or for "" of the submitted one.
func (d Dir) ReadKeptManifest(ctx context.Context, update string) (*pb.Manifest, error) {
	return d.readManifest(ctx, manifestIn(d.History(), update))
}

func (d Dir) readManifest(ctx context.Context, name string) (*pb.Manifest, error) {
	manifest := &pb.Manifest{}
	if err := d.read(ctx, name, manifest); err != nil {
		return nil, err
	}
	return manifest, checkVersion(name, manifest.GetVersion(), manifestVersion)
}

// ManifestsIn reads all that are in [Dir.Staging] or in [Dir.History]. A folder that is gone has none.
func (d Dir) ManifestsIn(ctx context.Context, folder string) ([]*pb.Manifest, error) {
	names, err := vfs.Names(ctx, d.FS, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var manifests []*pb.Manifest
	for _, name := range names {
		if !strings.HasPrefix(name, manifestName) {
			continue
		}
		manifest, err := d.readManifest(ctx, path.Join(folder, name))
		if err == nil {
			manifests = append(manifests, manifest)
		} else if !errors.Is(err, fs.ErrNotExist) { // that of a refused update may just have been removed
			return nil, err
		}
	}
	return manifests, nil
}
