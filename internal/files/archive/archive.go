// Package archive packs a folder for shipping, repacks the archives that YARN mishandles, and reads and unpacks archives.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

const copyBufferSize = 256 << 10

// DamagedError reports an archive that is cut short, corrupt, not what its name says, or has entries outside itself.
type DamagedError struct {
	Path string
	Err  error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%s is damaged or is not the kind of archive that its name says (%v); pack it again", e.Path, e.Err)
}

func (e *DamagedError) Unwrap() error { return e.Err }

// damaged marks a read error as a fault of the archive, unless it came from the disk.
func damaged(err error) error {
	if _, fromDisk := errors.AsType[*fs.PathError](err); fromDisk || err == nil {
		return err
	}
	return &DamagedError{Err: err}
}

// cancellable makes r stop with the context.
func cancellable(ctx context.Context, r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return r.Read(p)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
