// Package journal keeps an application's state where the next master, or a client, can read it.
//
// A journal is a folder of segments named ATTEMPT-NUMBER. A segment is a line with the format's version,
// then records: a snapshot, and the changes since. A record is a 4-byte length, a CRC-32C of the payload,
// and the payload, a JournalEntry. Only the newest segment with a whole snapshot counts, so a replaced
// master that is still writing can do no harm.
package journal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/appdir"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	magic   = "yarnctl journal "
	version = "1"
	// minGrowth is how far a segment grows before it is worth a new snapshot, however small that is.
	minGrowth = 4 << 20
	// writeWithin bounds each write, since the master's next actions wait for it.
	writeWithin = 5 * time.Second
)

// Writer appends to a journal. It is not safe for concurrent use.
type Writer struct {
	fs      appdir.FS
	dir     string
	attempt int
	number  int

	file            appdir.Writer // nil when the next write must be a Roll
	abort           context.CancelFunc
	snapshot, grown int
}

// NewWriter returns an attempt's writer. Its first write must be a Roll.
func NewWriter(fsys appdir.FS, dir string, attempt int) *Writer {
	return &Writer{fs: fsys, dir: dir, attempt: attempt}
}

// ShouldRoll reports whether there is no usable segment, or the changes in it outweigh its snapshot.
func (w *Writer) ShouldRoll() bool { return w.file == nil || w.grown > max(w.snapshot, minGrowth) }

// Append saves changes with one flush. After an error only Roll can go on.
func (w *Writer) Append(changes ...*pb.State) error {
	if w.file == nil {
		return errors.New("the journal has no open segment")
	}
	data, err := encode(nil, changes)
	if err != nil {
		return err
	}
	w.grown += len(data)
	return w.flush(data)
}

// Roll starts a segment with a snapshot, and removes the older ones. The segment stays open until ctx ends.
func (w *Writer) Roll(ctx context.Context, snapshot *pb.State) error {
	w.Close()
	data, err := encode([]byte(magic+version+"\n"), []*pb.State{snapshot})
	if err != nil {
		return err
	}
	w.number++
	name := fmt.Sprintf("%06d-%012d", w.attempt, w.number)
	segmentCtx, abort := context.WithCancel(ctx)
	timer := time.AfterFunc(writeWithin, abort)
	file, err := w.fs.Create(segmentCtx, path.Join(w.dir, name))
	if timer.Stop(); err != nil {
		abort()
		return fmt.Errorf("starting a segment of the journal: %w", err)
	}
	w.file, w.abort, w.snapshot, w.grown = file, abort, len(data), 0
	if err := w.flush(data); err != nil {
		return err
	}
	w.removeBefore(ctx, name)
	return nil
}

// removeBefore tidies up as far as it can; what is left goes with the next roll.
func (w *Writer) removeBefore(ctx context.Context, current string) {
	if w.attempt == 1 && w.number == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeWithin)
	defer cancel()
	names, _ := w.fs.List(ctx, w.dir)
	for _, name := range names {
		if name < current {
			_ = w.fs.RemoveAll(ctx, path.Join(w.dir, name))
		}
	}
}

func (w *Writer) flush(data []byte) error {
	timer := time.AfterFunc(writeWithin, w.abort)
	defer timer.Stop()
	_, err := w.file.Write(data)
	if err == nil {
		err = w.file.Sync()
	}
	if err != nil {
		w.abort()
		w.Close()
		return fmt.Errorf("writing the journal: %w", err)
	}
	return nil
}

// Close lets go of the open segment. Everything in it has been synced, so a failure here loses nothing.
func (w *Writer) Close() {
	if w.file != nil {
		timer := time.AfterFunc(writeWithin, w.abort)
		_ = w.file.Close()
		timer.Stop()
		w.abort()
		w.file = nil
	}
}

func encode(data []byte, states []*pb.State) ([]byte, error) {
	for _, state := range states {
		payload, err := proto.Marshal(&pb.JournalEntry{State: state})
		if err != nil {
			return nil, fmt.Errorf("encoding a journal record: %w", err)
		}
		data = binary.BigEndian.AppendUint32(data, uint32(len(payload)))
		data = binary.BigEndian.AppendUint32(data, checksum(payload))
		data = append(data, payload...)
	}
	return data, nil
}

func checksum(payload []byte) uint32 {
	return crc32.Checksum(payload, crc32.MakeTable(crc32.Castagnoli))
}
