package hdfs

import (
	"bufio"
	"context"
	"io"
	"io/fs"
	"time"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// replicaStream reads forward through one DataNode's replica of a block.
type replicaStream struct {
	fs      *FileSystem
	node    *hadooppb.DatanodeInfo
	session *session
	r       *bufio.Reader
	offset  int64 // in the block
}

// openReplica reads a block through the library, by presenting it as a whole, finished file on one node. That way the
// library never calls a DataNode's RPC port, where it lacks SASL protection, and never seeks across blocks, which it
// gets wrong. The stream lives as long as ctx, and connects when it is first waited for.
func (f *FileSystem) openReplica(ctx context.Context, block *hadooppb.LocatedBlock, node *hadooppb.DatanodeInfo, offset int64) (*replicaStream, error) {
	size := new(block.GetB().GetNumBytes())
	only := &hadooppb.LocatedBlock{
		B: block.GetB(), BlockToken: block.GetBlockToken(), Locs: []*hadooppb.DatanodeInfo{node}, Offset: new(uint64(0)), Corrupt: new(false),
	}
	s, err := f.newSession(ctx, func(ctx context.Context, method string, request []byte) (proto.Message, error) {
		switch method {
		case "getFileInfo":
			return &hadooppb.GetFileInfoResponse{Fs: &hadooppb.HdfsFileStatus{
				FileType: hadooppb.HdfsFileStatus_IS_FILE.Enum(), Length: size, Path: []byte{}, Permission: permission(0),
				Owner: new(""), Group: new(""), ModificationTime: new(uint64(0)), AccessTime: new(uint64(0)),
			}}, nil
		case "getBlockLocations":
			return &hadooppb.GetBlockLocationsResponse{Locations: &hadooppb.LocatedBlocks{
				FileLength: size, Blocks: []*hadooppb.LocatedBlock{only}, UnderConstruction: new(false), IsLastBlockComplete: new(true),
			}}, nil
		}
		return f.forward(ctx, method, request)
	})
	if err != nil {
		return nil, err
	}
	file, err := s.Open("/block")
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil {
		s.end(err)
		return nil, err
	}
	return &replicaStream{f, node, s, bufio.NewReaderSize(file, packetSize), offset}, nil
}

// await waits until the stream has bytes to give. After a failure it is of no more use.
func (s *replicaStream) await(ctx context.Context, patience time.Duration) error {
	if s.r.Buffered() > 0 {
		return nil
	}
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.session.end(context.Cause(ctx)) })()
	_, err := s.r.Peek(1)
	// Of a packet that was cut short, the library hands over the start unchecked.
	if cause := s.session.interrupted(); cause != nil {
		err = cause
	} else if readErr := s.session.readErr.Load(); readErr != nil && err == nil {
		err = *readErr
	}
	if err != nil && time.Since(began) > hedgeAfter/2 {
		s.fs.silent.add(s.node)
	}
	return err
}

// readAt reads at an offset that is not before the stream's own.
func (s *replicaStream) readAt(ctx context.Context, p []byte, offset int64) (int, error) {
	for {
		if err := s.await(ctx, firstPatience); err != nil {
			return 0, err
		}
		if s.offset == offset {
			n, err := s.r.Read(p)
			s.offset += int64(n)
			return n, err
		}
		skipped, _ := s.r.Discard(int(min(offset-s.offset, int64(s.r.Buffered())))) // what is buffered cannot fail
		s.offset += int64(skipped)
	}
}

func (s *replicaStream) close() { s.session.end(fs.ErrClosed) }
