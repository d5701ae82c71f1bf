package appdir

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// A master that can write no file can write neither the journal nor the record, and how its instances ended would be
// lost. It then spells the record out in the names of empty folders, which need no DataNode and no space quota.
// Each name is NUMBER-COUNT.PIECE. The pieces are the record, deflated and in base64. It counts once all are there.

const (
	// pieceLength keeps a name within the 255 bytes that HDFS and local disks allow.
	pieceLength = 240
	// maxPieces bounds the load on the NameNode. It is room for some thousands of instances.
	maxPieces = 500
)

func (d Dir) speltRecord() string { return d.record() + ".names" }

// CloseWithoutSpace is [Dir.Close] for when no file can be written. The record loses the ends of the logs, and its
// samples and tries too if there is no room for them.
func (d Dir) CloseWithoutSpace(ctx context.Context, record *pb.Record) error {
	short := &pb.Record{Version: recordVersion, State: proto.CloneOf(record.GetState())}
	names, err := spell(short)
	if len(names) > maxPieces {
		short.State.Usage = nil
		short.State.Tries = nil
		names, err = spell(short)
	}
	if err != nil {
		return fmt.Errorf("encoding %s: %w", d.speltRecord(), err)
	}
	if len(names) > maxPieces {
		return errors.New("the record is too large to be kept without a file")
	}
	if err := d.FS.RemoveAll(ctx, d.speltRecord()); err != nil { // an earlier master may have died at this
		return err
	}
	for _, name := range names {
		if err := d.FS.MkdirAll(ctx, path.Join(d.speltRecord(), name), vfs.Private); err != nil {
			return err
		}
	}
	return d.FS.RemoveAll(ctx, d.Staging())
}

func (d Dir) readSpeltRecord(ctx context.Context, record *pb.Record) error {
	if err := d.checkOwner(ctx, d.speltRecord()); err != nil {
		return err
	}
	names, err := vfs.Names(ctx, d.FS, d.speltRecord())
	if err != nil {
		return err
	}
	if len(names) == 0 || !strings.HasPrefix(names[0], piecePrefix(0, len(names))) {
		return fmt.Errorf("%s is not whole: %w", d.speltRecord(), fs.ErrNotExist)
	}
	if err := unspell(names, record); err != nil {
		return fmt.Errorf("%s is damaged: %w", d.speltRecord(), err)
	}
	return nil
}

func piecePrefix(number, count int) string { return fmt.Sprintf("%04d-%04d.", number, count) }

func spell(record *pb.Record) (names []string, err error) {
	data, err := proto.Marshal(record)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	// None of these can fail, with a valid level and a buffer.
	packer, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = packer.Write(data)
	_ = packer.Close()
	pieces := slices.Collect(slices.Chunk(base64.RawURLEncoding.AppendEncode(nil, packed.Bytes()), pieceLength))
	for number, piece := range pieces {
		names = append(names, piecePrefix(number, len(pieces))+string(piece))
	}
	return names, nil
}

func unspell(names []string, record *pb.Record) error {
	var text strings.Builder
	for number, name := range names {
		piece, found := strings.CutPrefix(name, piecePrefix(number, len(names)))
		if !found {
			return fmt.Errorf("its part %d is missing", number)
		}
		text.WriteString(piece)
	}
	packed := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(text.String()))
	data, err := io.ReadAll(io.LimitReader(flate.NewReader(packed), maxFileSize))
	if err != nil {
		return err
	}
	return proto.Unmarshal(data, record)
}
