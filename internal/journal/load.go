package journal

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/appdir"
	"github.com/yarnctl/yarnctl/internal/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Load returns the last state that was saved, or nil if none ever was.
func Load(ctx context.Context, fsys appdir.FS, dir string) (*pb.State, error) {
	names, err := fsys.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	// An older segment is removed as soon as the next has its snapshot. So if one is still there, the newer
	// segment's writer died before that, and whatever it left may well be unreadable.
	var unreadable error
	for _, name := range slices.Backward(names) {
		name = path.Join(dir, name)
		data, err := readFile(ctx, fsys, name)
		if err != nil {
			unreadable = fmt.Errorf("reading the journal: %w", err)
			continue
		}
		state, err := replay(data)
		if err != nil {
			return nil, fmt.Errorf("the journal segment %s %w", name, err)
		}
		if state != nil {
			return state, nil
		}
	}
	return nil, unreadable
}

func readFile(ctx context.Context, fsys appdir.FS, name string) ([]byte, error) {
	file, err := fsys.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// replay sums a segment's records. One that is cut short was never acknowledged, and is the end.
func replay(data []byte) (*pb.State, error) {
	header, data, whole := bytes.Cut(data, []byte("\n"))
	if !whole {
		return nil, nil //nolint:nilnil // no snapshot is not an error
	}
	if found, ours := bytes.CutPrefix(header, []byte(magic)); !ours {
		return nil, fmt.Errorf("is damaged: it does not begin with %q", magic)
	} else if string(found) != version {
		return nil, fmt.Errorf("has format %.10q, and this yarnctl reads %s: upgrade yarnctl", found, version)
	}
	ledger := appstate.NewLedger(0)
	for len(data) >= 8 {
		length, sum := binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])
		if data = data[8:]; uint64(length) > uint64(len(data)) {
			break
		}
		entry := &pb.JournalEntry{}
		if checksum(data[:length]) != sum || proto.Unmarshal(data[:length], entry) != nil {
			return nil, fmt.Errorf("is damaged at record %d", ledger.Revision()+1)
		}
		ledger.Apply(entry.GetState())
		data = data[length:]
	}
	if ledger.Revision() == 0 {
		return nil, nil //nolint:nilnil // no snapshot is not an error
	}
	return ledger.Snapshot(), nil
}
