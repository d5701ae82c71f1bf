package hdfs

import (
	"context"
	"io/fs"
	"sync"
	"time"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// Writer writes a new file. It may stay open and idle for as long as needed, and is safe for concurrent use.
//
// It goes on for as long as one DataNode of the current block does. After any error it is dead: what was synced stays
// readable, and the rest must go to another file.
type Writer struct {
	fs   *FileSystem
	file newFile
	ctx  context.Context
	end  context.CancelCauseFunc

	mu       sync.Mutex
	offset   int64
	previous *hadooppb.ExtendedBlock // the last block that is finished
	block    *blockWriter            // the last block, until it is finished or abandoned
	released bool                    // the NameNode has been told all that it will be
	capacity uint64                  // of HDFS, when the block was last found short of replicas
	err      error
}

// WriteFile creates a file with the given content.
func (f *FileSystem) WriteFile(ctx context.Context, name string, data []byte, opts CreateOptions) error {
	opts.Size = int64(len(data))
	w, err := f.Create(ctx, name, opts)
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

// Write sends p on its way. Only Sync and Close make sure that it has arrived.
func (w *Writer) Write(p []byte) (int, error) {
	var written int
	err := w.do("write", func() error {
		for written < len(p) {
			if w.block == nil || w.block.room() == 0 {
				if err := w.nextBlock(); err != nil {
					return err
				}
			}
			part := p[written:][:min(int64(len(p)-written), w.block.room(), packetSize)]
			if err := w.block.write(w.ctx, w.encrypted(part)); err != nil {
				return err
			}
			w.offset += int64(len(part))
			written += len(part)
		}
		return nil
	})
	return written, err
}

func (w *Writer) encrypted(p []byte) []byte {
	if w.file.cipher == nil {
		return p
	}
	sealed := make([]byte, len(p))
	w.file.cipher.apply(sealed, p, w.offset)
	return sealed
}

// Sync returns once every replica of the current block has all that was written on its disk. For earlier blocks that
// takes CreateOptions.Growing. If ctx ends first, the Writer is aborted.
func (w *Writer) Sync(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { w.end(context.Cause(ctx)) })()
	return w.do("sync", func() error {
		if w.block == nil || w.block.length() == 0 {
			return nil
		}
		if err := w.block.sync(w.ctx); err != nil || w.block.synced {
			return err
		}
		// Once for each block the NameNode is told too, so that a reader can tell a lost block from an empty one.
		request := &hadooppb.FsyncRequest{Src: &w.file.name, Client: &w.file.holder, FileId: &w.file.id, LastBlockLength: new(w.block.length())}
		err := w.fs.namenode.Call(w.ctx, "fsync", request, &hadooppb.FsyncResponse{})
		w.block.synced = err == nil
		return err
	})
}

// Close finishes the file, and waits until the NameNode has confirmed its last block.
func (w *Writer) Close() error {
	return w.do("close", func() error {
		if err := w.endBlock(false); err != nil {
			return err
		}
		if err := pollUntil(w.ctx, func() (bool, error) { return w.complete(w.ctx) }); err != nil {
			return err
		}
		w.released = true
		w.end(fs.ErrClosed)
		return nil
	})
}

// Abort gives the file up without removing it, and interrupts calls in progress. What was not synced may be dropped.
// After Close it does nothing, so it can be deferred.
func (w *Writer) Abort() {
	w.end(fs.ErrClosed)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release()
}

// do runs work unless the Writer is dead, and kills the Writer if it fails.
func (w *Writer) do(op string, work func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	}
	err := context.Cause(w.ctx)
	if err == nil {
		err = work()
	}
	if err != nil {
		w.end(err)
		w.err = pathError(op, w.file.name, context.Cause(w.ctx))
		w.release()
	}
	return w.err
}

func (w *Writer) complete(ctx context.Context) (bool, error) {
	var response hadooppb.CompleteResponse
	request := &hadooppb.CompleteRequest{Src: &w.file.name, ClientName: &w.file.holder, FileId: &w.file.id, Last: w.previous}
	err := w.fs.namenode.Call(ctx, "complete", request, &response)
	return response.GetResult(), err
}

// releaseTimeout is short because the caller is waiting to hear of a failure, which may be the NameNode's.
const releaseTimeout = time.Second

// release leaves no more of a dead Writer than it must. An open block counts against the space of its DataNodes, even
// after its file is removed, so it is abandoned and the file is closed. Only a block with synced bytes stays open.
func (w *Writer) release() {
	if w.released {
		return
	}
	w.released = true
	ctx, cancel := context.WithTimeout(w.fs.ctx, releaseTimeout)
	defer cancel()
	if w.block != nil {
		w.block.disconnect()
		if w.block.synced || w.abandon(ctx) != nil {
			return
		}
	}
	_, _ = w.complete(ctx) // failing that, HDFS closes it when the lease runs out
}
