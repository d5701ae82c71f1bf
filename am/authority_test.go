package am

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/yarnctl/yarnctl/am/internal/agents"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/journal"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func TestAReplacedMasterNeitherWritesTheRecordNorRemovesTheStaging(t *testing.T) {
	ctx, dir := t.Context(), appdir.Dir{FS: appdir.Disk(), Root: t.TempDir(), ID: simulatedApp}
	stage(t, dir, "services: {worker: {script: work, resources: {memory: 1024, vcores: 1}}}", 0)
	attemptNumber := func(number int) *attempt {
		a, err := simulatedAttempt(ctx, dir, t.TempDir(), nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(a.log.close)
		a.number = number
		if _, err := a.load(ctx); err != nil {
			t.Fatal(err)
		}
		a.keeper = history.NewKeeper(dir, nil)
		a.loop = loop.New(dir, a.keeper, number, a.log.Logger)
		a.hub = agents.NewHub(agents.Orders{}, nil, nil)
		return a
	}
	first, second := attemptNumber(1), attemptNumber(2)
	outcome := &pb.Outcome{Status: pb.FinalStatus_FINAL_STATUS_SUCCEEDED}

	if err := first.conclude(ctx, outcome); !errors.Is(err, journal.ErrReplaced) {
		t.Errorf("the first master ended with %v", err)
	}
	_, noManifest := dir.ReadManifest(ctx)
	if _, noHistory := dir.ReadRecord(ctx); noManifest != nil || !errors.Is(noHistory, fs.ErrNotExist) {
		t.Errorf("the manifest: %v; the history: %v", noManifest, noHistory)
	}
	if second.replacedOnHDFS(ctx) {
		t.Error("the newest master takes itself for replaced")
	}
	if err := second.saveHistory(ctx, outcome); err != nil {
		t.Fatal(err)
	}
	if !first.replacedOnHDFS(ctx) {
		t.Error("the first master does not see that the second has come and gone")
	}
}
