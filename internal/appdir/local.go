package appdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Local is this machine's file system, for local runs.
type Local struct{}

// Stat implements [FS]. It names no owner.
func (Local) Stat(_ context.Context, name string) (Info, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Info{}, err
	}
	return Info{Size: info.Size()}, nil
}

// List implements [FS].
func (Local) List(_ context.Context, name string) ([]string, error) {
	entries, err := os.ReadDir(name)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// MkdirAll implements [FS].
func (Local) MkdirAll(_ context.Context, name string) error { return os.MkdirAll(name, 0o700) }

// RemoveAll implements [FS], even where a script or an archive left folders read-only.
func (Local) RemoveAll(_ context.Context, name string) error {
	if os.RemoveAll(name) == nil {
		return nil
	}
	_ = filepath.WalkDir(name, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the second removal reports what this could not mend
		}
		return nil
	})
	return os.RemoveAll(name)
}

// Rename implements [FS] for files.
func (Local) Rename(_ context.Context, from, to string) error {
	if err := os.Link(from, to); err != nil {
		return err
	}
	return os.Remove(from)
}

// Open implements [FS].
func (Local) Open(_ context.Context, name string) (io.ReadCloser, error) { return os.Open(name) }

// Create implements [FS].
func (Local) Create(_ context.Context, name string) (Writer, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// A local run has no ResourceManager to say whether its master lives and where it listens. Its lease does:
// a file that the client locks and hands to the master, which writes its address into it. The kernel frees
// the lock when the master ends, however it ends.

// LeaseDescriptor is the file descriptor under which a local master inherits its lease.
const LeaseDescriptor = 3

func (d Dir) lease() string { return filepath.Join(d.History(), "lease") }

// LocalLogs is the log folder of a container in a local run.
func (d Dir) LocalLogs(container string) string { return filepath.Join(d.History(), "logs", container) }

// TakeLease creates and locks the lease of a local run.
func (d Dir) TakeLease() (*os.File, error) {
	if err := os.MkdirAll(d.History(), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(d.lease(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", d.lease(), err), file.Close())
	}
	return file, nil
}

// ReadLease returns what a local master has written into its lease, and whether it still holds it.
func (d Dir) ReadLease() (content string, held bool, err error) {
	file, err := os.Open(d.lease())
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	held = errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	data, err := io.ReadAll(file)
	return string(data), held, err
}
