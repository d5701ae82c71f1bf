package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// tries covers a DataNode that dies in the middle of a file, which no write survives.
	tries      = 3
	retryAfter = 500 * time.Millisecond
)

// CopyOptions adjusts [Copy].
type CopyOptions struct {
	// Parallel is how many files move at once; at least one does.
	Parallel int
	// Progress is told how far each file has come. It may be nil, and may be called concurrently.
	Progress func(from Place, done, total int64)
	// Skipped is told of each entry in a folder that is neither a file nor a folder. It may be nil.
	Skipped func(Place)
}

// Copy copies a file, or a folder with all that is in it, and replaces files of the same names. One file that
// fails does not hold up the others; the first failure is returned.
func Copy(ctx context.Context, from, to Place, options CopyOptions) error {
	info, err := from.Stat(ctx)
	if err != nil {
		return err
	}
	if !info.Mode.IsDir() && !info.Mode.IsRegular() {
		return invalid("%s is neither a file nor a folder", from)
	}
	c := &copier{CopyOptions: options}
	c.files.SetLimit(max(options.Parallel, 1))
	c.add(ctx, from, to, info)
	_ = c.files.Wait() // failures are noted instead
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

// note keeps the first failure.
func (c *copier) note(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.first = cmp.Or(c.first, err)
}

func (c *copier) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first
}

func (c *copier) add(ctx context.Context, from, to Place, info Info) {
	if !info.Mode.IsDir() {
		c.files.Go(func() error {
			c.note(c.persist(ctx, from, to, info.Size))
			return nil
		})
		return
	}
	entries, err := from.List(ctx)
	if err == nil {
		err = to.volume.mkdirAll(ctx, to.Path)
	}
	if err != nil {
		c.note(err)
		return
	}
	for _, entry := range entries {
		// A key on S3 may be anything, such as a/../../b.
		stray := entry.Name == "" || entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/")
		switch {
		case ctx.Err() != nil:
			return
		case !stray && (entry.Mode.IsDir() || entry.Mode.IsRegular()):
			c.add(ctx, from.Join(entry.Name), to.Join(entry.Name), entry)
		case c.Skipped != nil:
			skipped := from
			skipped.Path += "/" + entry.Name
			c.Skipped(skipped)
		}
	}
}

// persist tries a file again only while no other has failed, so that a dead store is not waited for once a file.
func (c *copier) persist(ctx context.Context, from, to Place, size int64) error {
	for try := 1; ; try++ {
		err := c.copyFile(ctx, from, to, size)
		final := errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) || errors.Is(err, errors.ErrUnsupported)
		if err == nil || final || try == tries || c.failure() != nil {
			return err
		}
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return err
		}
	}
}

func (c *copier) copyFile(ctx context.Context, from, to Place, size int64) error {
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
		return to.Write(ctx, Counting(file, report))
	}
	// It may have been replaced since it was listed, as a checkpoint is.
	info, err := local.Stat()
	if err != nil {
		return err
	}
	size = info.Size()
	// A section can be read again, which spares S3 a copy on the disk.
	return to.Write(ctx, io.NewSectionReader(readerAtFunc(func(p []byte, offset int64) (int, error) {
		n, err := local.ReadAt(p, offset)
		report(offset + int64(n))
		return n, err
	}), 0, size))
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
