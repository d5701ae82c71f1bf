package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// recordedReport makes the report of an ended application from its history.
func recordedReport(app *pb.Application) *report {
	outcome := app.GetOutcome()
	r := &report{logsSettled: true, Report: Report{
		ID: app.GetId(), Name: app.GetName(), Type: applicationType, User: app.GetUser(), Queue: app.GetQueue(),
		Tags: append([]string{}, app.GetTags()...), Attempt: int(app.GetAttempt()),
		State: StateFinished, FinalStatus: FinalStatus(appstate.StatusName(outcome.GetStatus())), Progress: 1,
		Diagnostics: outcome.GetDiagnostics(), StartedAt: toTime(app.GetSubmittedAt()), EndedAt: toTime(outcome.GetAt()),
	}}
	if r.FinalStatus == Killed {
		r.State = StateKilled
	}
	return r
}

// historyRoot returns the staging root in which to look for what the ResourceManager has forgotten.
func (y *onYARN) historyRoot(ctx context.Context) (root staging.Root, usable bool, err error) {
	user, err := y.user(ctx)
	if err != nil {
		return root, false, err
	}
	root, openErr := staging.Open(y.cluster, y.stagingDir, user)
	return root, openErr == nil, nil
}

// reportFromHistory looks in the user's history for an application that the ResourceManager has forgotten.
func (y *onYARN) reportFromHistory(ctx context.Context, id string) (*report, error) {
	root, usable, err := y.historyRoot(ctx)
	if err != nil {
		return nil, err
	}
	if usable {
		app, err := readRecordOrOutputs(ctx, root.Dir(id))
		if err == nil {
			r := recordedReport(app)
			r.root = y.stagingDir
			return r, nil
		} else if hdfs.IsOutage(err) {
			return nil, fmt.Errorf("the ResourceManager does not know %s, and the history on HDFS cannot be searched: %w", id, err)
		}
	}
	return nil, errkind.Errorf(ErrNotFound, "the ResourceManager does not know %s, and it is not in the history of %s; yarnctl ls lists applications", id, root.Owner)
}

// readRecordOrOutputs lets an application be found by its outputs once its history has been pruned.
func readRecordOrOutputs(ctx context.Context, dir appdir.Dir) (*pb.Application, error) {
	record, err := dir.ReadRecord(ctx)
	if !errors.Is(err, fs.ErrNotExist) {
		return record.GetState().GetApplication(), err
	}
	if _, historyErr := dir.FS.Stat(ctx, dir.History()); historyErr == nil {
		return nil, err // it is being submitted, or has not been closed
	}
	outputs, err := dir.FS.Stat(ctx, dir.Outputs())
	at := outputs.Modified.UnixMilli()
	return &pb.Application{Id: dir.ID, User: dir.Owner, SubmittedAt: at, Outcome: &pb.Outcome{At: at, Diagnostics: "Only its outputs are left."}}, err
}

// listForgotten reads the index, and adds to it each history that it lacks. If HDFS fails it warns, and finds none.
func (y *onYARN) listForgotten(ctx context.Context, options ListOptions, known []*report) ([]*report, error) {
	root, usable, err := y.historyRoot(ctx)
	if err != nil || !usable || (options.User != "" && options.User != root.Owner) {
		return nil, err
	}
	histories, indexed, err := listHistories(ctx, root)
	if err != nil {
		if ctx.Err() == nil {
			y.client.notify("warning: this is only what YARN remembers, since the history cannot be read: %v", err)
		}
		return nil, ctx.Err()
	}
	listed := map[string]bool{}
	for _, r := range known {
		listed[r.ID] = true
	}
	found := make([]*pb.Application, len(histories))
	var reading errgroup.Group
	reading.SetLimit(staging.ParallelReads)
	for n, history := range histories {
		switch dir := root.Dir(history.Name()); {
		case listed[dir.ID], history.ModTime().Before(options.Since.Add(-clockSlack)):
		case indexed[dir.ID] != nil:
			found[n] = indexed[dir.ID]
		default:
			reading.Go(func() error {
				if record, err := dir.ReadRecord(ctx); err == nil { // else it has not ended
					found[n] = record.GetState().GetApplication()
					dir.AddToIndex(ctx, found[n])
				}
				return nil
			})
		}
	}
	_ = reading.Wait() // none fails
	return convert(slices.DeleteFunc(found, func(app *pb.Application) bool { return app == nil }), func(app *pb.Application) *report {
		r := recordedReport(app)
		r.User = root.Owner
		r.root = y.stagingDir
		return r
	}), ctx.Err()
}

const (
	// clockSlack allows for a NameNode whose clock is behind the master's.
	clockSlack = time.Hour
	// historyTimeout keeps a listing, which YARN has answered, from waiting long for HDFS.
	historyTimeout = 10 * time.Second
)

func listHistories(ctx context.Context, root staging.Root) (histories []*hdfs.FileInfo, indexed map[string]*pb.Application, err error) {
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	var entries []*hdfs.FileInfo
	var listing sync.WaitGroup
	listing.Go(func() { entries, _ = root.FS.ReadDir(ctx, appdir.Index(root.Location.Path)) }) // without it, the records are read
	histories, err = applicationFolders(ctx, root, appdir.Histories(root.Location.Path))
	listing.Wait()
	indexed = map[string]*pb.Application{}
	for _, entry := range entries {
		if app := appdir.ParseIndexEntry(entry.Name()); app != nil && entry.Owner() == root.Owner {
			indexed[app.GetId()] = app
		}
	}
	return histories, indexed, err
}
