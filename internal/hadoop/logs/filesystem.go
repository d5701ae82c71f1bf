package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// FileSystem holds aggregated logs. Its errors match fs.ErrNotExist and fs.ErrPermission.
type FileSystem interface {
	ReadDir(ctx context.Context, name string) ([]fs.FileInfo, error)
	Open(ctx context.Context, name string) (Blob, error)
}

// Blob is an open file of a FileSystem.
type Blob interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Adapt makes a FileSystem of one whose methods return concrete types, such as *hdfs.FileSystem.
func Adapt[I fs.FileInfo, B Blob](fsys concrete[I, B]) FileSystem { return adapter[I, B]{fsys} }

type concrete[I fs.FileInfo, B Blob] interface {
	ReadDir(ctx context.Context, name string) ([]I, error)
	Open(ctx context.Context, name string) (B, error)
}

type adapter[I fs.FileInfo, B Blob] struct{ fsys concrete[I, B] }

func (a adapter[I, B]) ReadDir(ctx context.Context, name string) ([]fs.FileInfo, error) {
	entries, err := a.fsys.ReadDir(ctx, name)
	infos := make([]fs.FileInfo, len(entries))
	for i, entry := range entries {
		infos[i] = entry
	}
	return infos, err
}

func (a adapter[I, B]) Open(ctx context.Context, name string) (Blob, error) {
	blob, err := a.fsys.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return blob, nil
}

// storageError is a failure of the file system, as opposed to a fault in what it returned.
type storageError struct{ error }

func (e storageError) Unwrap() error { return e.error }

// markedBlob marks its failures as storage errors, so that they can be told apart behind a parser.
type markedBlob struct{ Blob }

func (b markedBlob) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.Blob.ReadAt(p, offset)
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare value means the end
		err = storageError{err}
	}
	return n, err
}

func isStorageError(err error) bool {
	_, ok := errors.AsType[storageError](err)
	return ok
}

// explain classifies an error met while reading the file or folder at path.
func explain(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; only the application's owner and YARN's group may read them: %w", ErrRefused, err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: %w", ErrGone, err)
	case isStorageError(err):
		return err
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, ErrNotAggregated):
		return fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Errorf("%s is %w: %w", path, ErrDamaged, err)
}
