package appdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func TestARecordInNamesCountsOnlyWhenWhole(t *testing.T) {
	ctx, dir := t.Context(), Dir{FS: Disk(), Root: t.TempDir(), ID: "app"}
	if err := dir.WriteManifest(ctx, &pb.Manifest{}, nil); err != nil {
		t.Fatal(err)
	}
	state := &pb.State{}
	for number := range 100 {
		state.Instances = append(state.Instances, &pb.Instance{Id: fmt.Sprint("w_", number), ExitMessage: rand.Text()})
	}
	withSamples := proto.CloneOf(state)
	for range 10_000 {
		withSamples.Usage = append(withSamples.Usage, &pb.Usage{Instance: rand.Text()})
	}
	if err := dir.CloseWithoutSpace(ctx, &pb.Record{State: withSamples}); err != nil {
		t.Fatal(err)
	}
	if record, err := dir.ReadRecord(ctx); err != nil || !proto.Equal(record.GetState(), state) {
		t.Errorf("read %d instances and %d samples: %v", len(record.GetState().GetInstances()), len(record.GetState().GetUsage()), err)
	}
	if closed, err := dir.Closed(ctx); !closed {
		t.Errorf("the staging directory is still there: %v", err)
	}

	pieces, _ := filepath.Glob(filepath.Join(dir.speltRecord(), "*"))
	if err := os.Remove(pieces[len(pieces)-1]); err != nil {
		t.Fatal(err)
	}
	if _, err := dir.ReadRecord(ctx); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without its last piece: %v", err)
	}
}

func FuzzUnspell(f *testing.F) {
	names, _ := spell(&pb.Record{Version: recordVersion})
	f.Add(strings.Join(names, "/"))
	f.Fuzz(func(t *testing.T, joined string) {
		var first, second pb.Record
		if unspell(strings.Split(joined, "/"), &first) != nil {
			return
		}
		names, err := spell(&first)
		if err := errors.Join(err, unspell(names, &second)); err != nil || !proto.Equal(&first, &second) {
			t.Errorf("%v came back as %v: %v", &first, &second, err)
		}
	})
}
