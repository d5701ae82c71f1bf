package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/client/internal/ship"
	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/files/store"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

// FS reads and writes files on HDFS and S3. Inside a container it uses the application's tokens.
//
// A path is a URI (hdfs://, viewfs://, s3://, s3a:// or file://), an absolute path on the cluster's default file
// system, or a path from the user's home there. It is literal: no character is a wildcard. Errors match those
// of io/fs as well as this package's.
type FS struct {
	client *Client
}

// FS returns the user's files.
func (c *Client) FS() FS { return FS{c} }

// FileInfo describes a file or folder.
type FileInfo struct {
	// Path is its URI.
	Path string `json:"path"`
	Name string `json:"name"`
	Dir  bool   `json:"dir"`
	Size int64  `json:"size"`
	// Modified is zero for a folder on S3.
	Modified time.Time `json:"modified,omitzero"`
	// Owner and Permissions, in octal, are known for HDFS alone.
	Owner       string `json:"owner,omitzero"`
	Permissions string `json:"permissions,omitzero"`
}

// WriteOptions adjusts the methods of [FS] that write.
type WriteOptions struct {
	// Overwrite replaces a file that exists, and merges a folder into one that exists.
	Overwrite bool
}

// fileError gives the errors of files their kinds.
func fileError(err error) error {
	switch {
	case errors.Is(err, ErrUnreachable):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return errkind.Mark(ErrNotFound, err)
	case errors.Is(err, fs.ErrPermission):
		return errkind.Mark(ErrDenied, err)
	case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrInvalid), errors.Is(err, syscall.EISDIR), errors.Is(err, syscall.ENOTDIR):
		return errkind.Mark(ErrInvalid, err)
	}
	return kinds.Classify(err)
}

func (f FS) find(ctx context.Context, name string) (store.Place, error) {
	if name == "" {
		return store.Place{}, errkind.Errorf(fs.ErrInvalid, "the path is empty")
	}
	needsCluster := !store.IsS3(name) && !strings.HasPrefix(name, "file://")
	if local := f.client.options.Local || (f.client.inside != nil && f.client.inside.GetLocal()); local {
		if needsCluster {
			return store.Place{}, errkind.Errorf(fs.ErrInvalid, "a local run has no HDFS, so it cannot reach %s; use file:// or s3://", name)
		}
		return store.New(nil).Find(ctx, name)
	}
	var cluster *hadoop.Cluster
	y, err := f.client.yarn()
	// S3 needs no site's files. If there are any, though, they may say how to encrypt.
	_, noSite := errors.AsType[*conf.NotFoundError](err)
	if err == nil {
		cluster = y.cluster
	} else if needsCluster || (store.IsS3(name) && !noSite) {
		return store.Place{}, err
	}
	if staging.IsRelative(name) {
		user, err := y.user(ctx)
		if err != nil {
			return store.Place{}, err
		}
		name = staging.InHome(y.cluster.Config(), user, name)
	}
	return store.New(cluster).Find(ctx, name)
}

func (f FS) stat(ctx context.Context, name string) (store.Place, vfs.Info, error) {
	place, err := f.find(ctx, name)
	if err != nil {
		return place, vfs.Info{}, err
	}
	info, err := place.Stat(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		err = errkind.Errorf(fs.ErrNotExist, "%s does not exist", place)
	}
	return place, info, err
}

func toFileInfo(place store.Place, info vfs.Info) FileInfo {
	described := FileInfo{Path: place.Location.String(), Name: info.Name, Dir: info.Mode.IsDir(), Size: info.Size, Modified: info.Modified}
	if info.Owner != "" {
		described.Owner = info.Owner
		described.Permissions = fmt.Sprintf("%03o", uint32(info.Mode.Perm()))
	}
	return described
}

// List returns the entries of a folder in the order of their names, or a file itself.
func (f FS) List(ctx context.Context, name string) ([]FileInfo, error) {
	place, info, err := f.stat(ctx, name)
	if err != nil {
		return nil, fileError(err)
	}
	if !info.Mode.IsDir() {
		return []FileInfo{toFileInfo(place, info)}, nil
	}
	entries, err := place.List(ctx)
	if err != nil {
		return nil, fileError(err)
	}
	infos := make([]FileInfo, len(entries))
	for i, entry := range entries {
		infos[i] = toFileInfo(place.Join(entry.Name), entry)
	}
	return infos, nil
}

// Open reads a file until ctx ends.
func (f FS) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	place, info, err := f.stat(ctx, name)
	if err == nil && info.Mode.IsDir() {
		err = errkind.Errorf(fs.ErrInvalid, "%s is a folder", place)
	}
	if err != nil {
		return nil, fileError(err)
	}
	file, err := place.Open(ctx)
	if err != nil {
		return nil, fileError(err)
	}
	return openFile{file}, nil
}

// openFile gives the errors of reads their kinds. HDFS is first asked for data then.
type openFile struct{ io.ReadCloser }

func (f openFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	return n, fileError(err)
}

// Write saves content as a file, and makes the folders above it. The file shows only once it is whole.
func (f FS) Write(ctx context.Context, name string, content io.Reader, options WriteOptions) error {
	place, err := f.find(ctx, name)
	if err == nil {
		err = options.check(ctx, place, false)
	}
	if err == nil {
		err = place.Write(ctx, content)
	}
	return fileError(err)
}

func (o WriteOptions) check(ctx context.Context, to store.Place, folder bool) error {
	switch info, err := to.Stat(ctx); {
	case errors.Is(err, fs.ErrNotExist), o.Overwrite && errors.Is(err, fs.ErrPermission): // S3 may allow writing alone
		return nil
	case err != nil:
		return err
	case info.Mode.IsDir() != folder:
		return errkind.Errorf(fs.ErrInvalid, "%s exists, and a file and a folder cannot replace each other", to)
	case !info.Mode.IsDir() && !info.Mode.IsRegular():
		return errkind.Errorf(fs.ErrInvalid, "%s is not a plain file, and will not be replaced", to)
	case !o.Overwrite:
		return errkind.Errorf(fs.ErrExist, "%s exists already; --force replaces it", to)
	}
	return nil
}

// Get copies a file or folder to this machine, and returns its path there. As with cp, it goes inside a target
// that is a folder or ends in a slash. Each file shows only once it is whole.
func (f FS) Get(ctx context.Context, name, local string, options WriteOptions) (string, error) {
	from, info, err := f.stat(ctx, name)
	if err != nil {
		return "", fileError(err)
	}
	to, err := f.copy(ctx, from, info, store.Local(local), strings.HasSuffix(local, "/"), options)
	return to.Path, fileError(err)
}

// Put is the reverse of [FS.Get], and returns the copy's URI.
func (f FS) Put(ctx context.Context, local, name string, options WriteOptions) (string, error) {
	local, err := filepath.Abs(local)
	if err != nil {
		return "", err
	}
	from, info, err := f.stat(ctx, "file://"+local)
	if err != nil {
		return "", fileError(err)
	}
	to, err := f.find(ctx, name)
	if err == nil {
		to, err = f.copy(ctx, from, info, to, strings.HasSuffix(name, "/"), options)
	}
	return to.Location.String(), fileError(err)
}

func (f FS) copy(ctx context.Context, from store.Place, info vfs.Info, to store.Place, inside bool, options WriteOptions) (store.Place, error) {
	if there, err := to.Stat(ctx); inside || (err == nil && there.Mode.IsDir()) {
		to = to.JoinNameOf(from)
	}
	if target, err := filepath.Abs(to.Path); err == nil && from.Scheme == "file" && to.Scheme == "file" && paths.IsWithin(target, from.Path) {
		return to, errkind.Errorf(fs.ErrInvalid, "%s cannot be copied into itself", from)
	}
	if err := options.check(ctx, to, info.Mode.IsDir()); err != nil {
		return to, err
	}
	return to, store.Copy(ctx, from, to, store.CopyOptions{
		Parallel: ship.ParallelFiles, Progress: f.client.reporter().CopyProgress,
		Skipped: func(p store.Place) { f.client.notify("left out %s, which is not a plain file or folder", p) },
	})
}
