package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// entry is one member of an archive of any format.
type entry struct {
	name     string
	size     int64
	mode     fs.FileMode
	modified time.Time
	target   string // of a link
	hardLink bool
}

// sink takes the entries of an archive.
type sink interface {
	add(e entry, content io.Reader) error
	// content makes r stop with the context, and marks its errors as the archive's.
	content(r io.Reader) io.Reader
}

// extractor writes the entries of one archive under a root.
type extractor struct {
	root    *os.Root
	stopped func() error
	folders map[string]entry // their modes come last, since one may be read-only
	buffer  []byte
}

func newExtractor(ctx context.Context, root *os.Root) *extractor {
	return &extractor{root: root, stopped: ctx.Err, folders: map[string]entry{}, buffer: make([]byte, copyBufferSize)}
}

const copyBufferSize = 256 << 10

func (x *extractor) add(e entry, content io.Reader) error {
	if err := x.stopped(); err != nil {
		return err
	}
	name, err := localName(e.name)
	if err != nil {
		return err
	}
	if name == "." && e.mode.IsDir() {
		return nil // the root keeps the mode that the caller gave it
	}
	create := func() error {
		switch {
		case e.hardLink:
			return x.link(e.target, name)
		case e.mode.IsDir():
			return x.root.Mkdir(name, 0o700)
		case e.mode.Type() == fs.ModeSymlink:
			return x.root.Symlink(e.target, name)
		case e.mode.IsRegular():
			return x.writeFile(name, e, content)
		}
		return nil
	}
	switch err = create(); {
	case errors.Is(err, fs.ErrNotExist):
		if err = x.root.MkdirAll(filepath.Dir(name), 0o755); err == nil {
			err = create()
		}
	case errors.Is(err, fs.ErrExist) && x.isInPlace(name, e):
		err = nil
	case errors.Is(err, fs.ErrExist):
		// The later entry replaces the earlier, and is never written through it.
		if err = x.root.Remove(name); err == nil {
			err = create()
		}
	}
	if delete(x.folders, name); e.mode.IsDir() {
		x.folders[name] = e
	}
	return err
}

// isInPlace says whether what exists at name already is e: a folder, or another name of the link's target.
func (x *extractor) isInPlace(name string, e entry) bool {
	existing, err := x.root.Lstat(name)
	if err != nil {
		return false
	}
	if e.hardLink {
		target, err := x.root.Lstat(strings.TrimLeft(e.target, "/"))
		return err == nil && os.SameFile(existing, target)
	}
	return existing.IsDir() && e.mode.IsDir()
}

// localName drops a leading slash, as tar does, and refuses a name that climbs out.
func localName(name string) (string, error) {
	local := filepath.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(local) {
		return "", damaged(fmt.Errorf("the entry %q is outside the archive's folder", name))
	}
	return local, nil
}

func (x *extractor) link(target, name string) error {
	target, err := localName(target)
	if err != nil {
		return err
	}
	if _, err := x.root.Lstat(target); errors.Is(err, fs.ErrNotExist) {
		return damaged(fmt.Errorf("%q is a hard link to %q, which is missing", name, target))
	}
	return x.root.Link(target, name)
}

func (x *extractor) writeFile(name string, e entry, content io.Reader) error {
	f, err := x.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Hiding the file's ReadFrom saves a new buffer for every entry.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, x.content(content), x.buffer)
	if err := errors.Join(err, f.Chmod(e.mode.Perm()), f.Close()); err != nil {
		return err
	}
	return x.root.Chtimes(name, time.Time{}, e.modified) // Python checks its bytecode against this time
}

// finish gives the folders their modes and times, inner ones first.
func (x *extractor) finish() error {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(x.folders))) {
		e := x.folders[name]
		if err := errors.Join(x.root.Chtimes(name, time.Time{}, e.modified), x.root.Chmod(name, e.mode.Perm())); err != nil {
			return err
		}
	}
	return nil
}

func (x *extractor) content(r io.Reader) io.Reader { return guarded(r, x.stopped) }

func guarded(r io.Reader, stopped func() error) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := stopped(); err != nil {
			return 0, err
		}
		n, err := r.Read(p)
		if errors.Is(err, io.EOF) {
			return n, io.EOF
		}
		return n, damaged(err)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
