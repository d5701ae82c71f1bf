package tasks

import (
	"slices"
	"testing"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func twoTries() (first, second []byte) {
	first = Append(nil, &pb.TryEntry{Worker: &pb.Worker{Service: "fit"}})
	first = Append(first, &pb.TryEntry{Try: &pb.Try{Worker: 1, Task: 4}})
	return first, Append(nil, &pb.TryEntry{Try: &pb.Try{Worker: 1, Task: 2}})
}

func TestAReaderSeesEachTryOnceAndNoticesAGap(t *testing.T) {
	first, second := twoTries()
	log := []*pb.Chunk{{Data: first}, {Offset: int64(len(first)), Data: second}}
	var reader Reader
	var seen []int32
	visit := func(_ *pb.Worker, try *pb.Try) { seen = append(seen, try.GetTask()) }
	for _, known := range [][]*pb.Chunk{log[:1], log, log} {
		if err := reader.Read(known, visit); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(seen, []int32{4, 2}) {
		t.Errorf("saw %v", seen)
	}
	if new(Reader).Read(log[1:], visit) == nil {
		t.Error("a log without its start was read")
	}
}

func FuzzList(f *testing.F) {
	first, second := twoTries()
	f.Add(append(first, second...))
	f.Fuzz(func(t *testing.T, data []byte) {
		state := &pb.State{Services: []*pb.Service{{Name: "fit", Tasks: &pb.TaskCounts{Total: 5}}}, Tries: []*pb.Chunk{{Data: data}}}
		if listed, err := List(state, nil); err == nil && len(listed) != 5 {
			t.Errorf("%d tasks", len(listed))
		}
	})
}
