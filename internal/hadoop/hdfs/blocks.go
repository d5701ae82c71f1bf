package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// How long a silent DataNode is waited for.
const (
	// firstPatience is short, because a stream is then opened again, and a block's places are asked for again.
	firstPatience = 3 * time.Second
	// readPatience is for the last try. It outlasts a long pause for garbage collection.
	readPatience = 27 * time.Second
	// verifyPatience is shorter, since those who verify ask again or have another way.
	verifyPatience = 7 * time.Second
)

var errReplaced = errkind.Errorf(fs.ErrNotExist, "it was replaced while it was being read; try again")

// blockReader reads one block, or one striped group, and keeps its connections from one read to the next. It is not
// safe for concurrent use. If the DataNodes do not serve, its error is an *unreadError.
type blockReader interface {
	// readAt reads at least one byte, at an offset in the block. p must not reach past the block's end.
	readAt(ctx context.Context, places *hadooppb.LocatedBlock, p []byte, offset int64, patience time.Duration) (int, error)
	// verify finds out whether the block can be read, from its first byte.
	verify(ctx context.Context, places *hadooppb.LocatedBlock, patience time.Duration) error
	close()
}

// fileBlock is a block of a file, or a striped group of blocks.
type fileBlock struct {
	fs         *FileSystem
	name       string  // of the file
	coding     *coding // nil if it is replicated
	start, end int64   // in the file
	places     atomic.Pointer[hadooppb.LocatedBlock]
}

// locate returns the blocks of a file that hold data, each with its true length, and how the file is encrypted.
func (f *FileSystem) locate(ctx context.Context, name string) ([]*fileBlock, *hadooppb.FileEncryptionInfo, error) {
	file, err := f.askPlaces(ctx, name, 0, math.MaxInt64)
	if err != nil {
		return nil, nil, err
	}
	var striped *coding
	if policy := file.GetEcPolicy(); policy != nil {
		c, err := codingOf(policy)
		if err != nil {
			return nil, nil, err
		}
		striped = &c
	}
	if last := file.GetLastBlock(); last != nil && !file.GetIsLastBlockComplete() {
		file.Blocks = slices.DeleteFunc(file.Blocks, func(b *hadooppb.LocatedBlock) bool { return b.GetOffset() >= last.GetOffset() })
		if striped == nil { // a striped writer cannot sync, so none of its open group is promised
			if err := f.setVisibleLength(ctx, last); err != nil {
				return nil, nil, err
			}
			file.Blocks = append(file.Blocks, last)
		}
	}
	var blocks []*fileBlock
	for _, places := range file.GetBlocks() {
		if start, size := int64(places.GetOffset()), int64(places.GetB().GetNumBytes()); size > 0 {
			block := &fileBlock{fs: f, name: name, coding: striped, start: start, end: start + size}
			block.places.Store(places)
			blocks = append(blocks, block)
		}
	}
	return blocks, file.GetFileEncryptionInfo(), nil
}

func (f *FileSystem) askPlaces(ctx context.Context, name string, offset, length int64) (*hadooppb.LocatedBlocks, error) {
	var response hadooppb.GetBlockLocationsResponse
	request := &hadooppb.GetBlockLocationsRequest{Src: clean(name), Offset: new(uint64(offset)), Length: new(uint64(length))}
	err := f.call(ctx, "locate", name, "getBlockLocations", request, &response)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err // the caller knows the operation
	}
	remote, _ := errors.AsType[*ipc.RemoteError](err)
	switch {
	case remote != nil && strings.HasPrefix(remote.Message, "Path is not a file"):
		return nil, syscall.EISDIR
	case ipc.IsException(err, "SafeModeException"):
		return nil, &UnavailableError{inSafeMode}
	case err == nil && response.GetLocations() == nil:
		return nil, fs.ErrNotExist
	}
	return response.GetLocations(), err
}

// newReader returns a reader whose connections end with life.
func (b *fileBlock) newReader(life context.Context) blockReader {
	if b.coding != nil {
		return newStripedReader(life, b.fs, *b.coding)
	}
	return &replicatedReader{fs: b.fs, life: life}
}

// try calls use with the block's places. If they do not serve, it calls it once more with fresh ones and the full
// patience, since the block may have moved or its token ended.
func (b *fileBlock) try(ctx context.Context, patience time.Duration, use func(*hadooppb.LocatedBlock, time.Duration) error) error {
	err := use(b.places.Load(), firstPatience)
	if _, unread := errors.AsType[*unreadError](err); unread && ctx.Err() == nil {
		if err := b.refresh(ctx); err != nil {
			return err
		}
		err = use(b.places.Load(), patience)
	}
	unread, ok := errors.AsType[*unreadError](err)
	switch {
	case !ok:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return b.fs.classifyUnread(ctx, b.places.Load(), unread)
}

func (b *fileBlock) refresh(ctx context.Context) error {
	file, err := b.fs.askPlaces(ctx, b.name, b.start, 1)
	if err != nil {
		return err
	}
	for _, places := range append(file.GetBlocks(), file.GetLastBlock()) {
		if places.GetB().GetBlockId() == b.places.Load().GetB().GetBlockId() {
			b.places.Store(cutTo(places, b.end-b.start))
			return nil
		}
	}
	return errReplaced
}

// cutTo returns a copy of a block that has the given length.
func cutTo(block *hadooppb.LocatedBlock, size int64) *hadooppb.LocatedBlock {
	block = proto.CloneOf(block)
	block.B.NumBytes = new(uint64(size))
	return block
}
