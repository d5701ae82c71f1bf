// Package cache stores local files on HDFS under the hash of their content, so that each is uploaded once.
//
//	cache/v1/HASH/NAME      an entry
//	cache/v1/HASH/r2-NAME   its replacement, if it was found damaged
//	cache/v1/HASH/@used     an empty file whose time is that of the last use
//	cache/v1/HASH/@RANDOM   an upload that is under way, or never finished
//
// The hash is BLAKE2b-256. On the many servers without SHA instructions, SHA-256 would take longer than the upload.
//
// An entry never changes, not even its timestamp: YARN refuses a file whose time differs from the one that an
// application was submitted with, and nodes key their own copies on it.
package cache

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/crypto/blake2b"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
)

// Layout is the cache's folder under a staging root. Another format would get another number.
const Layout = "cache/v1"

const (
	entryMode = 0o400
	// replicas is asked for even where the default is one, since every later run depends on the entry.
	replicas = 3
	// maxRepairs bounds the search for a sound copy.
	maxRepairs    = 20
	maxNameLength = 150
	// tries allows for the loss of every DataNode that has the current block, and for a limit on the number of blocks.
	tries = 3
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
	// crc shows whether what is uploaded is what was hashed, at a fraction of the hash's cost.
	crc uint32
}

// Entry is an item's sound copy on HDFS.
type Entry struct {
	Path string
	Info *hdfs.FileInfo
}

// Describe hashes a local file.
func Describe(ctx context.Context, localPath, name string) (Item, error) {
	hash, err := blake2b.New256(nil)
	if err != nil {
		return Item{}, err
	}
	crc, size, err := copyFile(ctx, hash, localPath, func(int64) {})
	return Item{Path: localPath, Name: safeName(name), Size: size, Sum: hex.EncodeToString(hash.Sum(nil)), crc: crc}, err
}

// safeName keeps to characters that HDFS allows and that YARN's shell commands leave alone.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r < 0x80 && (r == '.' || r == '-' || (r >= '0' && r <= '9') || (r|0x20 >= 'a' && r|0x20 <= 'z')) {
			return r
		}
		return '_'
	}, name)
	return name[max(len(name)-maxNameLength, 0):]
}

// Lookup returns the item's entry. If there is no sound one, its Info is nil and its Path is where to put one.
func (c Cache) Lookup(ctx context.Context, item Item) (Entry, error) {
	dir := path.Join(c.Root, Layout, item.Sum)
	var away error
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
		// A copy whose DataNodes are away is passed over too, since others may take a new one.
		if _, unavailable := errors.AsType[*hdfs.UnavailableError](err); unavailable {
			away = err
		} else if _, lost := errors.AsType[*hdfs.MissingBlockError](err); !lost {
			return Entry{Path: name, Info: info}, err
		}
	}
	if away != nil {
		return Entry{}, away
	}
	return Entry{}, fmt.Errorf("%s holds %d damaged copies of %s; check HDFS with hdfs fsck, and remove that folder", dir, maxRepairs, item.Name)
}

// Put uploads an item to the place that Lookup gave. Nothing shows there until all of it has arrived.
func (c Cache) Put(ctx context.Context, item Item, place string, progress func(done int64)) (Entry, error) {
	for try := 1; ; try++ {
		failure := c.publish(ctx, item, place, progress)
		if errors.Is(failure, hdfs.ErrNoDataNode) {
			return Entry{}, failure
		}
		// Another submission may have won the race, and then its timestamp is the one that counts.
		entry, err := c.Lookup(ctx, item)
		switch {
		case err == nil && entry.Info != nil:
			c.removeDrafts(ctx, path.Dir(place), item.Name)
			return entry, nil
		case overQuota(failure):
			return Entry{}, c.quotaError(failure)
		case failure == nil:
			return Entry{}, cmp.Or(err, fmt.Errorf("%s cannot be read back after its upload; check HDFS with hdfs fsck", place))
		case err != nil, try == tries, errors.Is(failure, errChanged), errors.Is(failure, fs.ErrPermission), errors.Is(failure, errors.ErrUnsupported):
			return Entry{}, failure
		}
		place = entry.Path
	}
}

// Rehearse begins an upload of some size as Put would, and takes it back. It fails if HDFS has no room or no DataNode
// for the first block.
func (c Cache) Rehearse(ctx context.Context, size int64) error {
	draft := path.Join(c.Root, Layout, "@"+rand.Text())
	if err := c.FS.MkdirAll(ctx, path.Dir(draft), 0o700); err != nil {
		return err
	}
	file, err := c.create(ctx, draft, size)
	if err == nil {
		defer c.discard(ctx, draft)
		_, err = file.Write([]byte{0})
	}
	if err == nil {
		err = file.Close()
	}
	if overQuota(err) {
		return c.quotaError(err)
	}
	return err
}

func overQuota(err error) bool {
	return ipc.IsException(err, "DSQuotaExceededException", "NSQuotaExceededException", "QuotaByStorageTypeExceededException")
}

func (c Cache) quotaError(err error) error {
	return fmt.Errorf("the HDFS quota on %s is used up; make room with yarnctl cache prune, or set staging_dir to another folder (%w)", c.Root, err)
}

var errChanged = errors.New("it changed while it was being uploaded; submit again once it is complete")

func (c Cache) publish(ctx context.Context, item Item, place string, progress func(int64)) error {
	if err := c.FS.MkdirAll(ctx, path.Dir(place), 0o700); err != nil {
		return err
	}
	draft := path.Join(path.Dir(place), "@"+rand.Text()+"@"+item.Name)
	err := c.upload(ctx, item, draft, progress)
	if err == nil {
		err = c.FS.Rename(ctx, draft, place)
	}
	if err != nil {
		c.discard(ctx, draft)
	}
	return err
}

func (c Cache) discard(ctx context.Context, draft string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), vfs.CleanupTimeout)
	defer cancel()
	_ = c.FS.RemoveAll(ctx, draft) // a draft is never used, so one left over only takes room
}

func (c Cache) create(ctx context.Context, name string, size int64) (*hdfs.Writer, error) {
	return c.FS.Create(ctx, name, hdfs.CreateOptions{Mode: entryMode, Replication: replicas, Size: size})
}

// removeDrafts removes what killed uploads of this name have left. An upload that is still under way then fails, and
// uses our entry. Drafts of the same content under another name stay, since our entry would not serve them.
func (c Cache) removeDrafts(ctx context.Context, dir, name string) {
	files, _ := c.FS.ReadDir(ctx, dir) // a prune will get them otherwise
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "@") && strings.HasSuffix(file.Name()[1:], "@"+name) {
			_ = c.FS.RemoveAll(ctx, path.Join(dir, file.Name()))
		}
	}
}

func (c Cache) upload(ctx context.Context, item Item, name string, progress func(int64)) error {
	file, err := c.create(ctx, name, item.Size)
	if err != nil {
		return err
	}
	defer file.Abort()
	crc, size, err := copyFile(ctx, file, item.Path, progress)
	if err != nil {
		return err
	}
	if crc != item.crc || size != item.Size {
		return errChanged
	}
	return file.Close()
}

func copyFile(ctx context.Context, to io.Writer, name string, progress func(int64)) (crc uint32, size int64, err error) {
	file, err := os.Open(name)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	table := crc32.MakeTable(crc32.Castagnoli)
	buffer := make([]byte, 256<<10)
	for ctx.Err() == nil {
		n, err := file.Read(buffer)
		if errors.Is(err, io.EOF) {
			return crc, size, nil
		} else if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return 0, 0, err
		}
		crc = crc32.Update(crc, table, buffer[:n])
		size += int64(n)
		progress(size)
	}
	return 0, 0, ctx.Err()
}
