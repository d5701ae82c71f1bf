package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
)

const (
	// tries allows for a DataNode that dies in the middle of a file, which always fails the write.
	tries      = 3
	retryAfter = 500 * time.Millisecond
)

// CopyOptions adjusts [Copy].
type CopyOptions struct {
	// Parallel is how many files move at once; at least one does.
	Parallel int
	// Progress is told how far each file has come. It may be nil, and may be called concurrently.
	Progress func(from Place, done, total int64)
	// Skipped is told of each entry in a folder that is neither a file nor a folder, or is a link that leads in a
	// circle. It may be nil.
	Skipped func(Place)
	// Done is told how each file's copy ended. It may be nil, and may be called concurrently.
	Done func(from Place, err error)
	// Have reports whether a file has been copied already. It may be nil.
	Have func(from Place) bool
}

// Copy copies a file, or a folder with all that is in it, and replaces files of the same names. One file that
// fails does not hold up the others; the first failure is returned.
//
// It follows links. Names in a folder are escaped where the target needs it, and unescaped where the source did.
// The copy of what not everyone may read is private, with all below it and the folders that are made for it.
func Copy(ctx context.Context, from, to Place, options CopyOptions) error {
	info, err := from.Stat(ctx)
	if err != nil {
		return err
	}
	if !info.Mode.IsDir() && !info.Mode.IsRegular() {
		return invalid("%s is neither a file nor a folder", from)
	}
	return copyTree(ctx, item{from: from, to: to, info: info, limit: info.CopyLimit()}, options)
}

// CopyPaths is like [Copy] of a folder that holds only the given paths. The folder's own mode does not count: its
// copy is private if all in it is.
func CopyPaths(ctx context.Context, from Place, paths []string, to Place, options CopyOptions) error {
	root := item{from: from, to: to, info: vfs.Info{Mode: fs.ModeDir}, limit: vfs.Public, only: selection{}}
	for _, name := range paths {
		root.only.add(name)
	}
	limit := vfs.Private
	for name := range root.only {
		info, err := from.Join(name).Stat(ctx)
		if err != nil {
			return err
		}
		limit |= info.CopyLimit()
	}
	// The folders above may be shared with other copies.
	if err := to.FS.MkdirAll(ctx, path.Dir(to.Path), vfs.Public); err != nil {
		return err
	}
	if err := to.FS.MkdirAll(ctx, to.Path, limit); err != nil {
		return err
	}
	return copyTree(ctx, root, options)
}

// selection is a tree of the paths to copy: it maps names in a folder to what is wanted below each. Nil is everything.
type selection map[string]selection

func (s selection) add(name string) {
	first, rest, deeper := strings.Cut(name, "/")
	if !deeper {
		s[first] = nil
		return
	}
	if _, known := s[first]; !known {
		s[first] = selection{}
	}
	if s[first] != nil {
		s[first].add(rest)
	}
}

// item is a file or folder to copy.
type item struct {
	from, to Place
	info     vfs.Info
	// limit is the widest mode for its copy.
	limit fs.FileMode
	only  selection
	// trail holds the local folders above it, and above its copy.
	trail vfs.Trail
}

func copyTree(ctx context.Context, root item, options CopyOptions) error {
	c := &copier{CopyOptions: options}
	c.files.SetLimit(max(options.Parallel, 1))
	c.add(ctx, root)
	_ = c.files.Wait() // the copies return no errors; they record them
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.failure()
}

type copier struct {
	CopyOptions
	files errgroup.Group

	mu    sync.Mutex
	first error
}

// recordFailure keeps the first failure.
func (c *copier) recordFailure(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.first = cmp.Or(c.first, err)
}

func (c *copier) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first
}

func (c *copier) add(ctx context.Context, it item) {
	switch {
	case it.info.Mode.IsDir():
		c.recordFailure(c.addFolder(ctx, it))
	case c.Have == nil || !c.Have(it.from):
		c.files.Go(func() error {
			err := c.copyWithRetries(ctx, it)
			c.recordFailure(err)
			if c.Done != nil {
				c.Done(it.from, err)
			}
			return nil
		})
	}
}

func (c *copier) addFolder(ctx context.Context, folder item) error {
	trail := folder.trail
	ok := true
	if folder.from.Scheme == "file" {
		trail, ok = trail.Enter(folder.from.Path)
	}
	if !ok && folder.only == nil { // a selection is finite, so it may follow a circular link
		c.skip(folder.from)
		return nil
	}
	entries, err := folder.from.listLongNames(ctx)
	if err != nil {
		return err
	}
	if err := folder.to.FS.MkdirAll(ctx, folder.to.Path, folder.limit); err != nil {
		return err
	}
	if folder.to.Scheme == "file" {
		trail = trail.With(folder.to.Path) // or a link to the copy would have it grow for ever
	}
	for _, entry := range entries {
		only, selected := folder.only[entry.Name]
		switch {
		case ctx.Err() != nil:
			return nil
		case folder.only != nil && !selected:
		case folder.from.canJoin(entry.Name) && (entry.Mode.IsDir() || entry.Mode.IsRegular()):
			from := folder.from.Join(entry.Name)
			c.add(ctx, item{from: from, to: folder.to.JoinNameOf(from), info: entry, limit: folder.limit & entry.CopyLimit(), only: only, trail: trail})
		default:
			skipped := folder.from
			skipped.Path += "/" + entry.Name
			c.skip(skipped)
		}
	}
	return nil
}

func (c *copier) skip(p Place) {
	if c.Skipped != nil {
		c.Skipped(p)
	}
}

// copyWithRetries retries only while no other file has failed, so that a dead store is not waited for file by file.
func (c *copier) copyWithRetries(ctx context.Context, it item) error {
	var err error // the last try's, which tells more than a cancellation does
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		err = c.copyFile(ctx, it)
		final := errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) || errors.Is(err, errors.ErrUnsupported)
		if final || c.failure() != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryAfter)), backoff.WithMaxTries(tries),
		backoff.WithMaxElapsedTime(0)) // no limit: one try of a huge file may take hours
	return err
}

func (c *copier) copyFile(ctx context.Context, it item) error {
	from := it.from
	to := it.to
	size := it.info.Size
	report := func(done int64) {
		if c.Progress != nil {
			c.Progress(from, done, size)
		}
	}
	report(0)
	file, err := from.Open(ctx)
	if err != nil {
		return fmt.Errorf("reading %s: %w", from, err)
	}
	defer file.Close()
	local, isLocal := file.(*os.File)
	if !isLocal {
		return to.FS.Put(ctx, to.Path, Counting(file, report), it.limit)
	}
	// It may have been replaced since it was listed, as a checkpoint is.
	info, err := local.Stat()
	if err != nil {
		return err
	}
	size = info.Size()
	// S3 can read a section again for a retry, so it need not spool it to the disk.
	section := io.NewSectionReader(countedFile{local, report}, 0, size)
	return to.FS.Put(ctx, to.Path, section, it.limit&vfs.DiskInfo(from.Path, info).CopyLimit())
}

// countedFile reports where each read ends.
type countedFile struct {
	file   io.ReaderAt
	report func(done int64)
}

func (c countedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.file.ReadAt(p, offset)
	c.report(offset + int64(n))
	return n, err
}

// Counting returns a reader that reports, after each read, how much has come through it.
func Counting(r io.Reader, report func(done int64)) io.Reader { return &counter{r: r, report: report} }

type counter struct {
	r      io.Reader
	report func(int64)
	done   int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.done += int64(n)
	c.report(c.done)
	return n, err
}
