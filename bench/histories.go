package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/testing/testcluster"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	historyCount = 5000
	historyRoot  = "/tmp/histories"
)

func (b *bench) historyMeasure() measure {
	filled := kept(func(ctx context.Context, _ tool) (struct{}, error) { return struct{}{}, b.writeHistories(ctx) })
	return measure{name: "`ls --since 1d` of 5,000 runs that YARN has forgotten", unit: "s", tools: []tool{b.yarnctl}, run: func(ctx context.Context, t tool) (float64, error) {
		if _, err := filled(ctx, t); err != nil {
			return 0, err
		}
		return timed(func() error {
			out, err := b.run(ctx, b.yarnctl.binary, "ls", "--since", "1d", "--staging-dir", historyRoot)
			if listed := strings.Count(out, " nightly "); err == nil && listed != historyCount {
				return fmt.Errorf("%d are listed", listed)
			}
			return err
		})
	}}
}

// writeHistories closes each as a master would.
func (b *bench) writeHistories(ctx context.Context) error {
	cluster, err := b.openCluster(hadoop.Options{})
	if err != nil {
		return err
	}
	defer cluster.Close()
	fsys, err := cluster.FileSystem("")
	if err != nil {
		return err
	}
	var writers errgroup.Group
	writers.SetLimit(16)
	for n := range historyCount {
		dir := appdir.Dir{FS: appdir.HDFS(fsys), Root: historyRoot, ID: fmt.Sprintf("application_1_%04d", n+1), Owner: testcluster.User}
		now := time.Now().UnixMilli()
		app := &pb.Application{
			Id: dir.ID, Name: "nightly", User: dir.Owner, Queue: "default", SubmittedAt: now,
			Outcome: &pb.Outcome{Status: pb.FinalStatus_FINAL_STATUS_SUCCEEDED, At: now},
		}
		writers.Go(func() error { return dir.Close(ctx, &pb.Record{State: &pb.State{Application: app}}) })
	}
	return writers.Wait()
}
