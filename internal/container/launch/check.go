package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/files/cache"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

var errNoNameNode = errors.New("the NameNode does not answer")

// Inspect finds out whether the nodes can fetch a file: it is there, has its recorded time if it has one, and
// every block can be read. An error means that HDFS could not tell; see [Outage]. Of a file elsewhere it says nothing.
func Inspect(ctx context.Context, cluster *hadoop.Cluster, file *pb.File) (*hdfs.FileInfo, *pb.FileProblem, error) {
	if file.GetScheme() != "hdfs" {
		return nil, nil, nil
	}
	problem := func(what, hint string) *pb.FileProblem {
		name := Location(file).String()
		if IsUpload(file) {
			name = fmt.Sprintf("the uploaded copy of %s (%s)", file.GetSource(), name)
		}
		return &pb.FileProblem{Message: name + " " + what, Hint: hint}
	}
	fsys, err := cluster.FileSystem(file.GetAuthority())
	if err != nil {
		return nil, nil, err
	}
	info, err := fsys.Stat(ctx, file.GetPath())
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, nil, errkind.Mark(errNoNameNode, err) // later on, a large file could be the cause
	}
	if err == nil && file.GetModifiedAt() != 0 && info.ModTime().UnixMilli() != file.GetModifiedAt() {
		return nil, problem("has changed since submission", verdict.HintChangedFile), nil
	}
	if err == nil && !info.IsDir() {
		err = fsys.Verify(ctx, file.GetPath())
	}
	lost, isLost := errors.AsType[*hdfs.MissingBlockError](err)
	switch {
	case err == nil, errors.Is(err, errors.ErrUnsupported): // the nodes can read more than we can
		return info, nil, nil
	case isLost:
		return nil, problem("cannot be read: its block "+lost.Block+" is missing", verdict.HintMissingBlock), nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, problem("does not exist", verdict.HintMissingFile), nil
	case errors.Is(err, fs.ErrPermission):
		return nil, problem("may not be read by this user", verdict.HintUnreadable), nil
	}
	return nil, nil, err
}

// Outage says which part of HDFS is away, if that is what an error of [Inspect] means, and else returns "". Its words
// stay the same for as long as the outage does.
func Outage(file *pb.File, err error) string {
	unavailable, _ := errors.AsType[*hdfs.UnavailableError](err)
	_, unreachable := errors.AsType[*ipc.UnreachableError](err)
	switch {
	case unavailable != nil && IsUpload(file):
		return "the uploaded files cannot be read, because " + unavailable.Reason
	case unavailable != nil:
		return Location(file).String() + " cannot be read, because " + unavailable.Reason
	case unreachable, errors.Is(err, errNoNameNode):
		return "the NameNode of hdfs://" + file.GetAuthority() + " is down or not serving"
	}
	return ""
}

// IsUpload reports whether a file is in the cache, and so is named after its content.
func IsUpload(file *pb.File) bool { return strings.Contains(file.GetPath(), "/"+cache.Layout+"/") }
