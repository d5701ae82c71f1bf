package hdfs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// MissingBlockError means that a block is lost: the NameNode knows of no sound replica, or every holder answers
// without one.
type MissingBlockError struct {
	Block  string // its name in `hdfs fsck`
	Offset int64  // of its first byte in the file
	Reason string
}

func (e *MissingBlockError) Error() string {
	return fmt.Sprintf("block %s, at byte %d, is lost (%s); check the file with `hdfs fsck`, and write it again", e.Block, e.Offset, e.Reason)
}

// UnavailableError means that data cannot be read for now, and that nothing shows it to be lost.
type UnavailableError struct {
	// Reason stays the same for as long as the outage does.
	Reason string
}

func (e *UnavailableError) Error() string {
	return "it cannot be read for now, because " + e.Reason +
		"; check that the DataNodes of HDFS are running and that this machine can reach them, and try again"
}

const inSafeMode = "the NameNode is in safe mode, and has not heard where the data is"

var errSilent = errors.New("no answer")

// replicaFailure is why one DataNode did not serve a block.
type replicaFailure struct {
	address string
	err     error
}

// isLost reports whether the DataNode answered, and has no sound replica. The library gives nothing but words.
func (r replicaFailure) isLost() bool {
	text := r.err.Error()
	refused := strings.HasPrefix(text, "read failed: ERROR (") && !strings.Contains(text, "Too many open files")
	return refused || text == "invalid checksum" || ipc.IsException(r.err, "ReplicaNotFoundException")
}

// String leaves out local ports and times, which differ from one try to the next.
func (r replicaFailure) String() string {
	err := r.err
	if unreachable, ok := errors.AsType[*ipc.UnreachableError](err); ok {
		err = unreachable.Attempts[0].Err
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		err = errSilent
	} else if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	// A DataNode's words may hold a stack trace, or describe our token.
	words, _, _ := strings.Cut(ipc.NewRemoteError("", err.Error()).Message, "\n")
	if strings.Contains(words, "ERROR_ACCESS_TOKEN") {
		words = "it refuses the block's token; compare its clock with the NameNode's"
	}
	return r.address + ": " + words
}

// unreadError is one failed try at a block, with the places that were known for it.
type unreadError struct {
	failures []replicaFailure
	// lost is set if it could not be read even if every node that did not answer came back.
	lost bool
	// unlisted is set if the NameNode named no holder, for it or for a block of its group.
	unlisted bool
}

func unreadFrom(failures []replicaFailure) *unreadError {
	mayExist := slices.ContainsFunc(failures, func(r replicaFailure) bool { return !r.isLost() })
	return &unreadError{failures: failures, lost: !mayExist, unlisted: len(failures) == 0}
}

// Error lists the failures that decide whether it is lost.
func (e *unreadError) Error() string {
	var each []string
	for _, failure := range e.failures {
		if failure.isLost() == e.lost {
			each = append(each, failure.String())
		}
	}
	if len(each) == 0 {
		return "no DataNode has a sound replica"
	}
	slices.Sort(each)
	return strings.Join(each, "; ")
}

// classifyUnread turns the last failed try at a block into a *MissingBlockError or an *UnavailableError.
func (f *FileSystem) classifyUnread(ctx context.Context, block *hadooppb.LocatedBlock, unread *unreadError) error {
	if !unread.lost {
		return &UnavailableError{"DataNodes do not serve (" + unread.Error() + ")"}
	}
	if unread.unlisted {
		if err := f.checkKnowsReplicas(ctx); err != nil {
			return err
		}
	}
	return &MissingBlockError{Block: fmt.Sprint("blk_", int64(block.GetB().GetBlockId())), Offset: int64(block.GetOffset()), Reason: unread.Error()}
}

// checkKnowsReplicas fails if it proves nothing that the NameNode names no holder. It learns of replicas only from
// DataNodes, so it knows none just after its start, or once it has declared them all dead.
func (f *FileSystem) checkKnowsReplicas(ctx context.Context) error {
	var safe hadooppb.SetSafeModeResponse
	ask := &hadooppb.SetSafeModeRequest{Action: hadooppb.SafeModeAction_SAFEMODE_GET.Enum(), Checked: new(true)}
	err := f.namenode.Call(ctx, "setSafeMode", ask, &safe)
	if err == nil && safe.GetResult() {
		return &UnavailableError{inSafeMode}
	}
	var stats hadooppb.GetFsStatsResponse
	if err == nil {
		err = f.namenode.Call(ctx, "getFsStats", &hadooppb.GetFsStatusRequest{}, &stats)
	}
	if err == nil && stats.GetCapacity() == 0 {
		return &UnavailableError{"HDFS has no live DataNode"}
	}
	if ipc.IsException(err, "AccessControlException") {
		return nil // a site that keeps these from its users leaves only the NameNode's first word
	}
	return err
}
