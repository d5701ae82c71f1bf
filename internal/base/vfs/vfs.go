// Package vfs is the one interface through which yarnctl uses a file system. It has three implementations: [Disk]
// here, VFS in package hdfs, and S3 in package store.
package vfs

import (
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
)

// FS is a file system or a bucket. Its errors match those of io/fs, and the files that it opens may stop working
// when their context ends.
type FS interface {
	Stat(ctx context.Context, name string) (Info, error)
	// List returns a folder's entries in the order of their names. On S3, a missing folder lists as empty.
	List(ctx context.Context, name string) ([]Info, error)

	// Open reads a file from an offset to its end.
	Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// OpenRandom opens a file for reads at any offset. On S3 that costs one request more than Open.
	OpenRandom(ctx context.Context, name string) (File, error)

	// Put creates or replaces a file, which readers see only once it is whole, and makes any missing folders.
	// Nothing that it makes ever has a mode beyond limit.
	Put(ctx context.Context, name string, content io.Reader, limit fs.FileMode) error
	// Create starts a private file that can be read while it grows. It fails with fs.ErrExist rather than overwrite.
	// S3 does not support it.
	Create(ctx context.Context, name string) (Writer, error)
	// Rename moves a file or a folder. It fails with fs.ErrExist rather than overwrite. S3 does not support it.
	Rename(ctx context.Context, from, to string) error

	// MkdirAll makes a folder and any missing parents, with the mode limit less the umask.
	MkdirAll(ctx context.Context, name string, limit fs.FileMode) error
	RemoveAll(ctx context.Context, name string) error
}

// Info describes a file or folder.
type Info struct {
	Name     string
	Size     int64
	Mode     fs.FileMode
	Modified time.Time
	// Owner is known only on HDFS.
	Owner string
	// Version differs whenever a remote file's content does.
	Version string

	Sharing Sharing
	// InPrivateFolder is set if a folder that the walk did not pass through keeps others from it, as when a link
	// leads into one.
	InPrivateFolder bool
}

// File is a file that is open for reads at any offset. It is not safe for concurrent use.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Writer is a new file. What has been synced survives the writer's death.
type Writer interface {
	io.WriteCloser
	Sync() error
}

// CleanupTimeout bounds the removal of what a failed write has left, which goes on after a cancellation.
const CleanupTimeout = 5 * time.Second

// DraftBeside returns a new name in a file's folder. It begins with a dot, so Hadoop's and Arrow's readers ignore it.
func DraftBeside(name string) string {
	return path.Join(path.Dir(name), ".yarnctl-"+rand.Text()+".tmp")
}

// IsDraft reports whether a file's name is one of [DraftBeside]'s.
func IsDraft(name string) bool {
	return strings.HasPrefix(name, ".yarnctl-") && strings.HasSuffix(name, ".tmp")
}

// Names returns the names in a folder, sorted.
func Names(ctx context.Context, fsys FS, folder string) ([]string, error) {
	entries, err := fsys.List(ctx, folder)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	return names, err
}
