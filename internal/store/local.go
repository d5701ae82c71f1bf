package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

// Local returns a place on this machine.
func Local(name string) Place {
	return Place{conf.Location{Scheme: "file", Path: path.Clean(name)}, disk{}}
}

type disk struct{}

func localInfo(info fs.FileInfo) Info {
	return Info{Name: info.Name(), Size: info.Size(), Mode: info.Mode(), Modified: info.ModTime()}
}

func (disk) stat(_ context.Context, name string) (Info, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Info{}, err
	}
	return localInfo(info), nil
}

// list follows links to files. One to a folder stays a link, since it may lead in a circle.
func (disk) list(_ context.Context, name string) ([]Info, error) {
	entries, err := os.ReadDir(name)
	if err != nil {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		info, err := os.Stat(path.Join(name, entry.Name()))
		if entry.Type() == fs.ModeSymlink && (err != nil || info.IsDir()) {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // it has been removed since
		} else if err != nil {
			return nil, err
		}
		infos = append(infos, localInfo(info))
	}
	return infos, nil
}

func (disk) open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (d disk) write(ctx context.Context, name string, content io.Reader) error {
	if err := d.mkdirAll(ctx, path.Dir(name)); err != nil {
		return err
	}
	file, err := os.OpenFile(draftOf(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if old, err := os.Stat(name); err == nil {
		_ = file.Chmod(old.Mode().Perm()) // a private file stays private, where the disk has modes at all
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}

func (disk) mkdirAll(_ context.Context, name string) error  { return os.MkdirAll(name, 0o777) }
func (disk) removeAll(_ context.Context, name string) error { return os.RemoveAll(name) }
