package submit

import (
	"context"
	"os"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/container/launch"
	"github.com/yarnctl/yarnctl/internal/files/store"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const sendFresh = "send the project as it is now, as with rerun --fresh"

// checkReused refuses each file of an earlier submission that the nodes could not fetch now. It returns a copy in which
// uploads have their present times, since one that was pruned may have been uploaded again.
func checkReused(ctx context.Context, cluster *hadoop.Cluster, given map[string]*pb.Files) (map[string]*pb.Files, findings.List, error) {
	reused := map[string]*pb.Files{}
	uses := map[conf.Location][]*pb.File{}
	for service, files := range given {
		reused[service] = proto.CloneOf(files)
		for _, file := range reused[service].GetFiles() {
			uses[launch.Location(file)] = append(uses[launch.Location(file)], file)
		}
	}
	var found findings.List
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(staging.ParallelReads)
	for _, same := range uses {
		group.Go(func() error {
			modifiedAt, problem, err := inspectReused(ctx, cluster, same[0])
			mu.Lock()
			defer mu.Unlock()
			for _, file := range same {
				file.ModifiedAt = modifiedAt
			}
			if problem != "" {
				found.Refuse("", problem, sendFresh)
			}
			return err
		})
	}
	err := group.Wait()
	return reused, found, err
}

func inspectReused(ctx context.Context, cluster *hadoop.Cluster, file *pb.File) (modifiedAt int64, problem string, err error) {
	if file.GetScheme() != "hdfs" {
		place, err := store.New(cluster).Find(ctx, launch.Location(file).String())
		var info vfs.Info
		if err == nil {
			info, err = place.Stat(ctx)
		}
		if err != nil || info.Modified.UnixMilli() != file.GetModifiedAt() {
			problem = file.GetSource() + " has changed, or cannot be read"
		}
		return file.GetModifiedAt(), problem, ctx.Err()
	}
	asked := proto.CloneOf(file)
	if launch.IsUpload(file) {
		asked.ModifiedAt = 0
	}
	info, found, err := launch.Inspect(ctx, cluster, asked)
	if info != nil {
		modifiedAt = info.ModTime().UnixMilli()
	}
	return modifiedAt, found.GetMessage(), err
}

// urisOf lists the files outside the cache, for which the nodes need tokens.
func urisOf(reused map[string]*pb.Files) (uris []string) {
	for _, files := range reused {
		for _, file := range files.GetFiles() {
			if !launch.IsUpload(file) {
				uris = append(uris, launch.Location(file).String())
			}
		}
	}
	return uris
}

// checkReusedOnDisk is checkReused for a local run, which keeps no copy of anything past its end.
func checkReusedOnDisk(reused map[string]*pb.Files) (found findings.List) {
	refused := map[string]bool{}
	for _, files := range reused {
		for _, file := range files.GetFiles() {
			info, err := os.Stat(file.GetPath())
			inPlace := file.GetRole() == pb.FileRole_FILE_ROLE_PYTHON_IN_PLACE
			if !refused[file.GetSource()] && (err != nil || (!inPlace && file.GetDigest() == "" && info.ModTime().UnixMilli() != file.GetModifiedAt())) {
				refused[file.GetSource()] = true
				found.Refuse("", "a local run keeps no copy of "+strings.TrimPrefix(file.GetSource(), "file://")+" as it was", sendFresh)
			}
		}
	}
	return found
}
