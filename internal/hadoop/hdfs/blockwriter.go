package hdfs

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// window is how many packets may await their acknowledgement: 2 MiB, which fills a fast link with a long delay.
const window = 32

// replica is one of the places to which a block is being written.
type replica struct {
	node      *hadooppb.DatanodeInfo
	storage   hadooppb.StorageType
	storageID string
}

// blockWriter writes one block. It keeps each packet until all replicas have it, so when a DataNode fails it can go on
// with the others.
type blockWriter struct {
	fs       *FileSystem
	file     *newFile
	located  *hadooppb.LocatedBlock   // as allotted, but with the latest generation stamp
	excluded []*hadooppb.DatanodeInfo // what the NameNode was asked not to choose
	replicas []replica
	pipe     *pipeline

	buffer      []byte // not yet sent, after any part of a chunk that has been
	start       int64  // the offset of buffer
	sent, acked int64
	unacked     []packet
	packets     int64
	closing     bool // the packet that ends the block has been sent
	synced      bool // it holds bytes that Sync has vouched for
}

func newBlockWriter(f *FileSystem, file *newFile, located *hadooppb.LocatedBlock, excluded []*hadooppb.DatanodeInfo) *blockWriter {
	b := &blockWriter{fs: f, file: file, located: located, excluded: excluded}
	for i, node := range located.GetLocs() {
		r := replica{node: node, storage: hadooppb.StorageType_DISK}
		if i < len(located.GetStorageTypes()) && i < len(located.GetStorageIDs()) {
			r.storage, r.storageID = located.GetStorageTypes()[i], located.GetStorageIDs()[i]
		}
		b.replicas = append(b.replicas, r)
	}
	return b
}

func (b *blockWriter) length() int64 { return b.start + int64(len(b.buffer)) }
func (b *blockWriter) room() int64   { return b.file.blockSize - b.length() }
func (b *blockWriter) shrunk() bool  { return len(b.replicas) < len(b.located.GetLocs()) }

// identity names the block to the NameNode, with the length that all replicas have.
func (b *blockWriter) identity() *hadooppb.ExtendedBlock {
	block := proto.CloneOf(b.located.GetB())
	block.NumBytes = new(uint64(b.acked))
	return block
}

// open sets up the first pipeline. Only on the last try does it wait out a pause of its DataNodes.
func (b *blockWriter) open(ctx context.Context, lastTry bool) error {
	request := b.request(hadooppb.OpWriteBlock_PIPELINE_SETUP_CREATE, b.located.GetBlockToken(), 0)
	if lastTry {
		return b.connect(ctx, request, patience{probe: longProbe})
	}
	return b.connect(ctx, request, patience{probe: shortProbe})
}

func (b *blockWriter) connect(ctx context.Context, request *hadooppb.OpWriteBlock, p patience) error {
	login, err := b.fs.transferLogin(ctx, b.replicas[0].node, request.GetHeader().GetBaseHeader().GetToken())
	if err != nil {
		return err
	}
	nodes := make([]*hadooppb.DatanodeInfo, len(b.replicas))
	for i, r := range b.replicas {
		nodes[i] = r.node
	}
	b.pipe = b.fs.newPipeline(ctx, nodes)
	if err := b.pipe.open(login, request, p); err != nil {
		return b.pipe.explain(ctx, true)
	}
	b.fs.stopAvoiding(nodes)
	return nil
}

func (b *blockWriter) request(stage hadooppb.OpWriteBlock_BlockConstructionStage, token *hadooppb.Token, newStamp uint64) *hadooppb.OpWriteBlock {
	block := b.identity()
	block.NumBytes = new(uint64(b.file.blockSize)) // the room for a DataNode to reserve
	request := &hadooppb.OpWriteBlock{
		Header: &hadooppb.ClientOperationHeader{BaseHeader: &hadooppb.BaseHeader{Block: block, Token: token}, ClientName: &b.file.holder},
		Stage:  &stage, PipelineSize: new(uint32(len(b.replicas))), LatestGenerationStamp: &newStamp,
		MinBytesRcvd: new(uint64(b.acked)), MaxBytesRcvd: new(uint64(b.sent)),
		RequestedChecksum: &hadooppb.Checksum{Type: hadooppb.ChecksumType_CHECKSUM_CRC32C.Enum(), BytesPerChecksum: new(uint32(chunkSize))},
		StorageType:       new(b.replicas[0].storage), StorageId: new(b.replicas[0].storageID),
	}
	for _, r := range b.replicas[1:] {
		request.Targets = append(request.Targets, r.node)
		request.TargetStorageTypes = append(request.TargetStorageTypes, r.storage)
		request.TargetStorageIds = append(request.TargetStorageIds, r.storageID)
	}
	return request
}

// patience is longer for a file that nobody waits on, since giving up on a DataNode that only pauses costs a replica.
func (b *blockWriter) patience() patience {
	if b.file.growing {
		return patience{probe: shortProbe, whenAllSilent: true}
	}
	return patience{probe: longProbe, whenAllSilent: true}
}

// write takes no more than there is room for.
func (b *blockWriter) write(ctx context.Context, p []byte) error {
	for len(p) > 0 {
		n := min(len(p), packetSize-len(b.buffer))
		b.buffer = append(b.buffer, p[:n]...)
		p = p[n:]
		if len(b.buffer) < packetSize {
			break
		}
		if err := b.send(ctx, b.cut(packetKind{}), window-1); err != nil {
			return err
		}
	}
	return nil
}

func (b *blockWriter) sync(ctx context.Context) error {
	return b.send(ctx, b.cut(packetKind{sync: true}), 0)
}

func (b *blockWriter) heartbeat(ctx context.Context) error {
	return b.send(ctx, b.empty(packetKind{}), 0)
}

// finish ends the block. All data must be acknowledged first, because a replica takes none once it is final.
func (b *blockWriter) finish(ctx context.Context, sync bool) error {
	defer b.disconnect()
	if err := b.send(ctx, b.cut(packetKind{}), 0); err != nil {
		return err
	}
	b.closing = true
	return b.send(ctx, b.empty(packetKind{last: true, sync: sync}), 0)
}

// cut makes a packet of the buffer. A last chunk that is not whole stays there, to be sent again with a new checksum.
func (b *blockWriter) cut(kind packetKind) packet {
	if b.length() == b.sent {
		return b.empty(kind)
	}
	b.packets++
	p := newPacket(b.packets, b.start, b.buffer, kind)
	b.sent = p.end
	whole := len(b.buffer) / chunkSize * chunkSize
	b.start += int64(whole)
	b.buffer = append(b.buffer[:0], b.buffer[whole:]...)
	return p
}

func (b *blockWriter) empty(kind packetKind) packet {
	b.packets++
	return newPacket(b.packets, b.sent, nil, kind)
}

// send sends a packet, and waits until no more than a number of packets lack their acknowledgement.
func (b *blockWriter) send(ctx context.Context, p packet, outstanding int) error {
	b.unacked = append(b.unacked, p)
	err := b.transmit([]packet{p}, outstanding)
	for try := 1; err != nil; try++ {
		// A connection may break with nobody at fault, as when this process was suspended. Twice is no accident.
		if err := b.recover(ctx, b.pipe.explain(ctx, try > 1)); err != nil {
			return err
		}
		err = b.transmit(b.unacked, outstanding)
	}
	return nil
}

func (b *blockWriter) transmit(packets []packet, outstanding int) error {
	for _, p := range packets {
		if err := b.pipe.send(p, b.patience()); err != nil {
			return err
		}
	}
	for len(b.unacked) > outstanding {
		if err := b.pipe.awaitAck(b.unacked[0], b.patience()); err != nil {
			return err
		}
		b.acked = b.unacked[0].end
		b.unacked = slices.Delete(b.unacked, 0, 1)
	}
	return nil
}

// recover sets up a pipeline without the DataNodes at fault, for as long as any is left.
func (b *blockWriter) recover(ctx context.Context, err error) error {
	for err != nil {
		failure, ok := errors.AsType[*pipelineError](err)
		if !ok {
			return err
		}
		b.replicas = slices.DeleteFunc(b.replicas, func(r replica) bool { return slices.Contains(failure.nodes, r.node) })
		if len(b.replicas) == 0 {
			return err
		}
		err = b.reconnect(ctx)
	}
	return nil
}

// reconnect gives the block a new generation stamp, by which HDFS knows the replicas that were left behind as stale.
func (b *blockWriter) reconnect(ctx context.Context) error {
	var renewed hadooppb.UpdateBlockForPipelineResponse
	old := b.identity()
	if err := b.fs.namenode.Call(ctx, "updateBlockForPipeline", &hadooppb.UpdateBlockForPipelineRequest{Block: old, ClientName: &b.file.holder}, &renewed); err != nil {
		return err
	}
	stamp := renewed.GetBlock().GetB().GetGenerationStamp()
	stage := hadooppb.OpWriteBlock_PIPELINE_SETUP_STREAMING_RECOVERY
	if b.closing {
		stage = hadooppb.OpWriteBlock_PIPELINE_CLOSE_RECOVERY
	}
	if err := b.connect(ctx, b.request(stage, renewed.GetBlock().GetBlockToken(), stamp), b.patience()); err != nil {
		return err
	}
	if b.closing {
		b.unacked = nil // that stage has made the replicas final
	}
	b.located.B.GenerationStamp = &stamp
	update := &hadooppb.UpdatePipelineRequest{ClientName: &b.file.holder, OldBlock: old, NewBlock: b.identity()}
	for _, r := range b.replicas {
		update.NewNodes = append(update.NewNodes, r.node.GetId())
		update.StorageIDs = append(update.StorageIDs, r.storageID)
	}
	return b.fs.namenode.Call(ctx, "updatePipeline", update, &hadooppb.UpdatePipelineResponse{})
}

func (b *blockWriter) disconnect() {
	if b.pipe != nil {
		b.pipe.close()
	}
}
