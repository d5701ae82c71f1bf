package hdfs

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// setVisibleLength sets the length of a block that is being written, which only its DataNodes know. It asks all at
// once, since the first may have died with the writer. The one that answers moves to the front.
func (f *FileSystem) setVisibleLength(ctx context.Context, block *hadooppb.LocatedBlock) error {
	asking, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	lengths := make([]uint64, len(block.GetLocs()))
	failures := make([]replicaFailure, len(block.GetLocs()))
	var calls sync.WaitGroup
	for n, node := range block.GetLocs() {
		calls.Go(func() {
			failures[n].address = f.address(node, node.GetId().GetIpcPort())
			lengths[n], failures[n].err = f.visibleLength(asking, node, block)
			if failures[n].err == nil {
				cancel()
			}
		})
	}
	calls.Wait()
	if n := slices.IndexFunc(failures, func(r replicaFailure) bool { return r.err == nil }); n >= 0 {
		block.B.NumBytes = &lengths[n]
		block.Locs[0], block.Locs[n] = block.Locs[n], block.Locs[0]
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := f.classifyUnread(ctx, block, unreadFrom(failures))
	if _, absent := errors.AsType[*MissingBlockError](err); absent && block.GetB().GetNumBytes() == 0 {
		return nil // the block was allotted, but nothing was ever synced to it
	}
	if slices.ContainsFunc(failures, func(r replicaFailure) bool { return errors.Is(r.err, errUnrecovered) }) {
		return errkind.Mark(errUnrecovered, err)
	}
	return err
}

func (f *FileSystem) visibleLength(ctx context.Context, node *hadooppb.DatanodeInfo, block *hadooppb.LocatedBlock) (uint64, error) {
	opts := f.opts.NameNode
	opts.Service, opts.Protocol = "DataNode", "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol"
	opts.Addresses = []string{f.address(node, node.GetId().GetIpcPort())}
	opts.Advice = ""
	opts.Patience = ipc.OneTry // there are other replicas
	opts.Login.Token = func(context.Context) *hadooppb.Token {
		if t := block.GetBlockToken(); len(t.GetIdentifier()) > 0 {
			return t
		}
		return nil
	}
	client := ipc.NewClient(opts)
	defer client.Close()
	var response hadooppb.GetReplicaVisibleLengthResponse
	if err := client.Call(ctx, "getReplicaVisibleLength", &hadooppb.GetReplicaVisibleLengthRequest{Block: block.GetB()}, &response); err != nil {
		return 0, err
	}
	if int64(response.GetLength()) < 0 {
		return 0, errUnrecovered
	}
	return response.GetLength(), nil
}
