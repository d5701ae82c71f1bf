package am

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/kv"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/app/journal"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// reloadFor outlasts the restart of a DataNode, and a NameNode's safe mode.
	reloadFor   = 90 * time.Second
	reloadEvery = time.Second
	// The store may fill the master's memory divided by storeShare. The rest covers the changes kept
	// for watchers, the copies in transit, and garbage.
	storeShare = 8
	// memoryOutsideHeap is what YARN counts and Go's memory limit does not: the binary's pages, and a burst's overshoot.
	memoryOutsideHeap = 48 << 20
	// minHeapLimit keeps the collector of a tiny master from running without pause.
	minHeapLimit = 64 << 20
)

// loadWithRetries retries load in any attempt but the first, since running containers are at stake. Whatever killed the
// last master may have killed a DataNode too, and YARN would use up the remaining attempts within seconds.
func (a *attempt) loadWithRetries(ctx context.Context) (*pb.Outcome, error) {
	start := time.Now()
	for warned := false; ; warned = true {
		earlierOutcome, err := a.load(ctx)
		final := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
		if err == nil || final || a.number == 1 || time.Since(start) > reloadFor {
			return earlierOutcome, err
		}
		if !warned {
			a.log.Warn("cannot read what the last master saved; still trying", "error", err)
		}
		if pause.Sleep(ctx, reloadEvery) != nil {
			return nil, err
		}
	}
}

// load reads the staging directory. If an earlier attempt got as far as removing it, load returns its outcome.
func (a *attempt) load(ctx context.Context) (*pb.Outcome, error) {
	var err error
	a.manifest, err = a.dir.ReadManifest(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		if record, err := a.dir.ReadRecord(ctx); err == nil {
			return record.GetState().GetApplication().GetOutcome(), nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the submitted application: %w", err)
	}
	if err := json.Unmarshal(a.manifest.GetSpecJson(), &a.spec); err != nil {
		return nil, fmt.Errorf("reading the submitted spec: %w", err)
	}
	memory := int64(a.spec.Master.Resources.Memory) << 20
	own := memory * 3 / 4
	instances := 0
	for _, service := range a.spec.Services {
		instances += *service.Instances
	}
	if a.spec.Master.Script != "" && instances <= capacity.MasterHolds(a.spec.Master.Resources.Memory/2) {
		own = memory / 2 // the rest is the script's
	}
	debug.SetMemoryLimit(max(own-memoryOutsideHeap, minHeapLimit))
	if len(a.manifest.GetTaskCounts()) > 0 {
		params, err := a.dir.ReadParams(ctx)
		if err != nil {
			return nil, fmt.Errorf("reading the parameters of the tasks: %w", err)
		}
		a.params = tasks.Tables(params)
	}
	storeJournal := journal.NewStore(a.dir, a.number)
	a.store = kv.New(storeJournal, int(memory/storeShare))
	if a.number == 1 {
		return nil, nil
	}
	// The store first, since loading it raises the fence: the last master acts on nothing that it saves after that.
	snapshot, changes, err := storeJournal.Load(ctx)
	if err != nil {
		return nil, err
	}
	a.saved, err = journal.Load(ctx, a.dir.FS, a.dir.Journal())
	if err != nil {
		return nil, err
	}
	if err := a.loadUpdates(ctx); err != nil {
		return nil, err
	}
	if a.saved.GetApplication().GetOutcome().GetRetry() {
		return nil, storeJournal.Discard(ctx)
	}
	a.store.Restore(snapshot, changes)
	return nil, nil
}

// loadUpdates reads the manifests that the saved state names.
func (a *attempt) loadUpdates(ctx context.Context) (err error) {
	ids := []string{a.saved.GetApplication().GetUpdate()}
	for _, template := range a.saved.GetTemplates() {
		ids = append(ids, template.GetUpdate())
	}
	if update := appstate.UpdateUnderWay(a.saved.GetApplication()); update != nil && !update.GetRestart() {
		ids = append(ids, update.GetId())
	}
	a.updates = map[string]*revision.Revision{}
	for _, id := range ids {
		if id != "" && a.updates[id] == nil && err == nil {
			a.updates[id], err = a.loadUpdate(ctx, id)
		}
	}
	return err
}

func (a *attempt) loadUpdate(ctx context.Context, id string) (*revision.Revision, error) {
	manifest, err := a.dir.ReadUpdate(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("reading an update: %w", err)
	}
	// Agents must be the same program as this master, whatever the client has become.
	manifest.Runtimes = a.manifest.GetRuntimes()
	manifest.LaunchEnv = a.manifest.GetLaunchEnv()
	return revision.Of(id, manifest)
}
