package vfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"
)

// Disk is this machine's file system.
type Disk struct {
	// ForceRemove lets RemoveAll empty folders that are read-only, by making them writable.
	ForceRemove bool
}

// DiskInfo converts what the operating system says of the file at a path.
func DiskInfo(name string, info fs.FileInfo) Info {
	described := Info{Name: info.Name(), Size: info.Size(), Mode: info.Mode(), Modified: info.ModTime(), Sharing: Sharing{ACL: hasACL(name)}}
	if system, ok := info.Sys().(*syscall.Stat_t); ok {
		described.Sharing.Group = strconv.FormatUint(uint64(system.Gid), 10)
	}
	return described
}

// Stat implements [FS]. It follows links.
func (Disk) Stat(_ context.Context, name string) (Info, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Info{}, err
	}
	described := DiskInfo(name, info)
	if _, err := os.Readlink(name); err == nil {
		described.InPrivateFolder = leadsIntoPrivate(name)
	}
	return described, nil
}

// List implements [FS]. It follows links. One that leads nowhere stays a link.
func (d Disk) List(ctx context.Context, name string) ([]Info, error) {
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		switch info, err := d.Stat(ctx, path.Join(name, entry.Name())); {
		case err == nil:
			infos = append(infos, info)
		case entry.Type() == fs.ModeSymlink:
			infos = append(infos, Info{Name: entry.Name(), Mode: fs.ModeSymlink})
		case !errors.Is(err, fs.ErrNotExist): // else it has been removed since
			return nil, err
		}
	}
	return infos, nil
}

// Open implements [FS].
func (Disk) Open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// OpenRandom implements [FS].
func (Disk) OpenRandom(_ context.Context, name string) (File, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return diskFile{file, info.Size()}, nil
}

type diskFile struct {
	*os.File
	size int64
}

func (f diskFile) Size() int64 { return f.size }

// Put implements [FS]. It does not use renameio, whose draft's name is the file's own and up to 20 bytes more, too
// long for the longest names, and which would wait for the disk after each file of a folder.
func (d Disk) Put(ctx context.Context, name string, content io.Reader, limit fs.FileMode) error {
	if err := d.MkdirAll(ctx, path.Dir(name), limit); err != nil {
		return err
	}
	old, err := d.Stat(ctx, name)
	replacing := err == nil
	mode := FileBits & limit
	if replacing {
		mode &= Private // whoever opened the draft before the Chmod could go on reading after it
	}
	file, err := os.OpenFile(DraftBeside(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if replacing {
		draft, _ := d.Stat(ctx, file.Name())                        // if this fails, the group counts as different
		_ = file.Chmod(limit & old.ReplacementLimit(draft.Sharing)) // not every disk has modes
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}

// Create implements [FS].
func (Disk) Create(_ context.Context, name string) (Writer, error) {
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, Private&FileBits)
}

// Rename implements [FS] with a hard link, since os.Rename overwrites a file.
func (Disk) Rename(_ context.Context, from, to string) error {
	if info, err := os.Lstat(from); err == nil && info.IsDir() {
		return os.Rename(from, to)
	}
	if err := os.Link(from, to); err != nil {
		return err
	}
	return os.Remove(from)
}

// MkdirAll implements [FS].
func (Disk) MkdirAll(_ context.Context, name string, limit fs.FileMode) error {
	return os.MkdirAll(name, limit)
}

// RemoveAll implements [FS].
func (d Disk) RemoveAll(_ context.Context, name string) error {
	if err := os.RemoveAll(name); err == nil || !d.ForceRemove {
		return err
	}
	_ = filepath.WalkDir(name, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, Private) // the second removal reports what this could not fix
		}
		return nil
	})
	return os.RemoveAll(name)
}
