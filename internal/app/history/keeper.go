package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// pointBudget is the most points that all listed instances keep together, though each may always keep minPoints.
	pointBudget = 1 << 16
	minPoints   = 8
	// maxOverdue bounds the forgotten instances that are held while the files cannot be written.
	maxOverdue = 10_000
	// saveTimeout is short, and retryAfter long, because the master's next actions wait for a save.
	saveTimeout = 5 * time.Second
	retryAfter  = time.Minute
)

// Keeper is the master's side of the history. An instance is listed while it is in the supervisor's state, which
// forgets old ended ones. The Keeper holds the samples of the listed instances, and saves each instance to the files
// before it is forgotten, so its memory does not grow with time. It is safe for concurrent use, but Observe, Archive
// and the methods that feed the journal must be called from one goroutine.
type Keeper struct {
	dir     appdir.Dir
	retryAt time.Time

	mu       sync.Mutex
	services map[string]*pb.Service
	listed   map[string]*tracked
	overdue  []*tracked // forgotten, but not in the files
	lost     int        // forgotten instances that were dropped, because overdue was full
	limit    int        // the most points in each series
}

type tracked struct {
	instance *pb.Instance
	series   Series
	// journaled is the time of the newest point that the journal has.
	journaled int64
	archived  bool
}

// NewKeeper returns a keeper that carries on from the state that an earlier attempt saved, which may be nil.
func NewKeeper(dir appdir.Dir, saved *pb.State) *Keeper {
	k := &Keeper{dir: dir, services: map[string]*pb.Service{}, listed: map[string]*tracked{}, limit: MaxPoints}
	k.Observe(saved)
	for _, usage := range saved.GetUsage() {
		k.Add(usage)
	}
	return k
}

// Add takes an agent's samples.
func (k *Keeper) Add(usage *pb.Usage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if i := k.listed[usage.GetInstance()]; i != nil {
		i.series.merge(usage, k.limit)
	}
}

// Observe follows a change. It returns the last samples of the instances that ended in it, for the journal.
func (k *Keeper) Observe(change *pb.State) (final []*pb.Usage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, service := range change.GetServices() {
		k.services[service.GetName()] = service
	}
	for _, instance := range change.GetInstances() {
		i := k.listed[instance.GetId()]
		if i == nil {
			i = &tracked{}
			k.listed[instance.GetId()] = i
		}
		i.instance = instance
		if appstate.Ended(instance) {
			final = i.appendUnjournaled(final)
		}
	}
	for _, id := range change.GetForgotten() {
		if i := k.listed[id]; i != nil && !i.archived && len(k.overdue) < maxOverdue {
			k.overdue = append(k.overdue, i)
			if !k.retryAt.IsZero() {
				i.series.thin(minPoints)
			}
		} else if i != nil && !i.archived {
			k.lost++
		}
		delete(k.listed, id)
	}
	k.shareBudget()
	return final
}

func (k *Keeper) shareBudget() {
	limit := MaxPoints
	for limit > minPoints && limit*len(k.listed) > pointBudget {
		limit /= 2
	}
	if limit < k.limit {
		for _, i := range k.listed {
			i.series.thin(limit)
		}
	}
	k.limit = limit
}

func (i *tracked) appendUnjournaled(to []*pb.Usage) []*pb.Usage {
	if last := i.series.Last().Elapsed; last > i.journaled {
		to = append(to, i.series.After(i.journaled, i.instance.GetId()))
		i.journaled = last
	}
	return to
}

func (i *tracked) appendAll(to []*pb.Usage) []*pb.Usage {
	if usage := i.series.After(0, i.instance.GetId()); usage != nil {
		return append(to, usage)
	}
	return to
}

// Unjournaled returns the samples that the journal lacks: those that neither it nor Observe has returned before.
func (k *Keeper) Unjournaled() (usage []*pb.Usage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, i := range k.listed {
		usage = i.appendUnjournaled(usage)
	}
	return usage
}

// Usage returns the samples of every listed instance.
func (k *Keeper) Usage() (usage []*pb.Usage) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, i := range k.listed {
		usage = i.appendAll(usage)
	}
	return usage
}

// Archive saves instances to the files, but only once Observe has seen one forgotten that is not there yet. It then
// saves every ended instance, so that the next thousand can be forgotten without a write. Call it before the change is
// journaled, so that no instance is lost if the master dies in between.
func (k *Keeper) Archive(ctx context.Context) error {
	k.mu.Lock()
	if len(k.overdue) == 0 || time.Now().Before(k.retryAt) {
		k.mu.Unlock()
		return nil
	}
	due := slices.Clone(k.overdue)
	for _, i := range k.listed {
		if appstate.Ended(i.instance) && !i.archived {
			due = append(due, i)
		}
	}
	state := &pb.State{Services: slices.Collect(maps.Values(k.services))}
	for _, i := range due {
		state.Instances = append(state.Instances, i.instance)
		state.Usage = i.appendAll(state.Usage)
	}
	k.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := Save(ctx, k.dir, state)

	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil {
		k.retryAt = time.Now().Add(retryAfter)
		return fmt.Errorf("%d old instances are waiting to be saved, and %d have been dropped: %w", len(k.overdue), k.lost, err)
	}
	for _, i := range due {
		i.archived = true
	}
	k.overdue = nil
	k.retryAt = time.Time{}
	return nil
}

// Overdue reports whether instances have been forgotten that are not in the files.
func (k *Keeper) Overdue() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.overdue) > 0
}

// Complete adds to a state what only the keeper has: the samples, and the forgotten instances that are not in the
// files.
func (k *Keeper) Complete(listed *pb.State) *pb.State {
	state := &pb.State{
		Application: listed.GetApplication(), Services: listed.GetServices(), Slots: listed.GetSlots(), Templates: listed.GetTemplates(),
		Instances: slices.Clone(listed.GetInstances()), Tries: listed.GetTries(),
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, i := range k.listed {
		state.Usage = i.appendAll(state.Usage)
	}
	for _, i := range k.overdue {
		state.Instances = append(state.Instances, i.instance)
		state.Usage = i.appendAll(state.Usage)
	}
	return state
}

// Finish saves the final state, with all that the keeper still holds.
func (k *Keeper) Finish(ctx context.Context, final *pb.State) error {
	return Save(ctx, k.dir, k.Complete(final))
}
