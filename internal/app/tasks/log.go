// Package tasks holds what the master, the agents and clients share about tasks: the log of their tries, and the table of
// their parameters. Both are packed, so that a million tasks take some tens of MB.
package tasks

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Short names for the ends of a try.
const (
	Succeeded = pb.TryEnd_TRY_END_SUCCEEDED
	Retried   = pb.TryEnd_TRY_END_RETRIED
	Failed    = pb.TryEnd_TRY_END_FAILED
	Free      = pb.TryEnd_TRY_END_FREE
	Refunded  = pb.TryEnd_TRY_END_REFUNDED
)

var errDamaged = errors.New("the log of tries is damaged")

// Append adds an entry to a chunk of the log. No entry spans two chunks.
func Append(data []byte, entry *pb.TryEntry) []byte {
	data = protowire.AppendVarint(data, uint64(proto.Size(entry)))
	data, _ = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(data, entry) // its text has all been through protobuf or a verdict
	return data
}

// Reader follows a log of tries. The zero value is at its start.
type Reader struct {
	// Workers and Kinds are those read so far. Their numbers count from 1.
	Workers []*pb.Worker
	Kinds   []*pb.FailureKind
	// Offset is where the next entry begins.
	Offset int64
}

// Read passes each try that is new to visit.
func (r *Reader) Read(log []*pb.Chunk, visit func(*pb.Worker, *pb.Try)) error {
	for _, chunk := range log {
		if chunk.GetOffset() > r.Offset || chunk.GetOffset() < 0 {
			return errDamaged
		}
		data := chunk.GetData()
		data = data[min(r.Offset-chunk.GetOffset(), int64(len(data))):]
		for len(data) > 0 {
			encoded, size := protowire.ConsumeBytes(data)
			entry := &pb.TryEntry{}
			if size < 0 || proto.Unmarshal(encoded, entry) != nil || !r.take(entry, visit) {
				return errDamaged
			}
			data = data[size:]
			r.Offset += int64(size)
		}
	}
	return nil
}

// take reports whether the entry makes sense.
func (r *Reader) take(entry *pb.TryEntry, visit func(*pb.Worker, *pb.Try)) bool {
	isWorker := func(number int32) bool { return number >= 1 && int(number) <= len(r.Workers) }
	switch try := entry.GetTry(); {
	case entry.GetWorker() != nil:
		r.Workers = append(r.Workers, entry.GetWorker())
	case entry.GetKind() != nil && isWorker(entry.GetKind().GetWorker()):
		r.Kinds = append(r.Kinds, entry.GetKind())
	case isWorker(try.GetWorker()) && try.GetTask() >= 0 && try.GetKind() >= 0 && int(try.GetKind()) <= len(r.Kinds):
		visit(r.Workers[try.GetWorker()-1], try)
	default:
		return false
	}
	return true
}

// WorkerOf returns an instance as the log names it.
func WorkerOf(i *pb.Instance) *pb.Worker {
	return &pb.Worker{Service: i.GetService(), Instance: i.GetId(), Container: i.GetContainer(), Rank: i.GetRank()}
}

// Header is the line that comes before a task's output in its worker's log, if it has any.
func Header(task int32) string { return appstate.Note(fmt.Sprint("task ", task)) }

// IsSet reads one bit of [pb.Earlier]'s set of tasks.
func IsSet(bits []byte, task int) bool { return task/8 < len(bits) && bits[task/8]&(1<<(task%8)) != 0 }

// Set returns the set of tasks with one more in it.
func Set(bits []byte, task int) []byte {
	bits = append(bits, make([]byte, max(task/8+1-len(bits), 0))...)
	bits[task/8] |= 1 << (task % 8)
	return bits
}
