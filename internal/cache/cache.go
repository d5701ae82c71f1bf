// Package cache stores local files on HDFS under the hash of their content, so that each is uploaded once.
//
//	cache/v1/SHA256/NAME      an entry
//	cache/v1/SHA256/r2-NAME   its replacement, if it was found damaged
//
// An entry never changes, not even its timestamp: YARN refuses a file whose time differs from the one that an
// application was submitted with, and nodes key their own copies on it.
package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/yarnctl/yarnctl/internal/appdir"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
)

const (
	layout    = "cache/v1"
	entryMode = 0o400
	// replicas is asked for even where the default is one, since every later run depends on the entry.
	replicas = 3
	// maxRepairs bounds the search for a sound copy.
	maxRepairs = 20
	maxName    = 150
)

// Cache is one user's cache under a staging root.
type Cache struct {
	FS    *hdfs.FileSystem
	Root  string
	Owner string
}

// Item is a local file with the hash of its content.
type Item struct {
	Path string
	// Name is what to call it on HDFS. YARN unpacks an archive by the ending.
	Name string
	Size int64
	Sum  string
}

// Entry is an item's sound copy on HDFS.
type Entry struct {
	Path string
	Info *hdfs.FileInfo
}

// Describe hashes a local file.
func Describe(ctx context.Context, localPath, name string) (Item, error) {
	item := Item{Path: localPath, Name: safeName(name)}
	var err error
	item.Sum, item.Size, err = copyFile(ctx, io.Discard, localPath)
	return item, err
}

// safeName keeps to characters that HDFS allows and that YARN's shell commands leave alone.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r < 0x80 && (r == '.' || r == '-' || (r >= '0' && r <= '9') || (r|0x20 >= 'a' && r|0x20 <= 'z')) {
			return r
		}
		return '_'
	}, name)
	return name[max(len(name)-maxName, 0):]
}

// Lookup returns the item's entry. If there is no sound one, its Info is nil and its Path is where to put one.
func (c Cache) Lookup(ctx context.Context, item Item) (Entry, error) {
	dir := path.Join(c.Root, layout, item.Sum)
	for n := 1; n <= maxRepairs; n++ {
		name := path.Join(dir, item.Name)
		if n > 1 {
			name = path.Join(dir, fmt.Sprintf("r%d-%s", n, item.Name))
		}
		info, err := c.FS.Stat(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return Entry{Path: name}, nil
		} else if err != nil {
			return Entry{}, err
		}
		if info.Owner() != c.Owner || info.Mode() != entryMode || info.Size() != item.Size {
			continue
		}
		err = c.FS.Verify(ctx, name)
		if _, lost := errors.AsType[*hdfs.MissingBlockError](err); !lost {
			return Entry{Path: name, Info: info}, err
		}
	}
	return Entry{}, fmt.Errorf("%s holds %d damaged copies of %s; check HDFS with hdfs fsck, and remove that folder", dir, maxRepairs, item.Path)
}

// Put uploads an item to the place that Lookup gave. Nothing shows there until all of it has arrived.
func (c Cache) Put(ctx context.Context, item Item, place string) (Entry, error) {
	if err := c.FS.MkdirAll(ctx, path.Dir(place), 0o700); err != nil {
		return Entry{}, err
	}
	draft := appdir.Draft(place)
	err := c.upload(ctx, item, draft)
	if err == nil {
		err = c.FS.Rename(ctx, draft, place)
	}
	if err != nil {
		_ = c.FS.RemoveAll(context.WithoutCancel(ctx), draft) // a draft is never used, so one left over only takes room
		if !errors.Is(err, fs.ErrExist) {
			return Entry{}, err
		}
	}
	// Another submission may have won the race, and then its timestamp is the one that counts.
	entry, err := c.Lookup(ctx, item)
	if err == nil && entry.Info == nil {
		err = fmt.Errorf("%s cannot be read back after its upload; check HDFS with hdfs fsck", place)
	}
	return entry, err
}

func (c Cache) upload(ctx context.Context, item Item, name string) error {
	file, err := c.FS.Create(ctx, name, hdfs.CreateOptions{Mode: entryMode, Replication: replicas})
	if err != nil {
		return err
	}
	defer file.Abort()
	sum, _, err := copyFile(ctx, file, item.Path)
	if err != nil {
		return err
	}
	if sum != item.Sum {
		return fmt.Errorf("%s changed while it was being uploaded; submit again once it is complete", item.Path)
	}
	return file.Close()
}

func copyFile(ctx context.Context, to io.Writer, name string) (sum string, size int64, err error) {
	file, err := os.Open(name)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	hash := sha256.New()
	size, err = io.CopyBuffer(io.MultiWriter(hash, to), struct{ io.Reader }{file}, make([]byte, 256<<10))
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return hex.EncodeToString(hash.Sum(nil)), size, err
}
