// Package yarn is the back end that gets containers from YARN: it heartbeats to the scheduler, and starts
// and probes containers on the NodeManagers.
package yarn

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/launch"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Config is what the back end needs to run an application's containers.
type Config struct {
	Cluster  *hadoop.Cluster
	Session  *Session
	AppID    *hadooppb.ApplicationId
	Spec     *spec.Spec
	Emit     func(supervisor.Event)
	Progress func() float32
	Log      *slog.Logger
	// Expiry is how long YARN waits for a silent master.
	Expiry time.Duration
}

// Backend carries out the supervisor's actions on YARN.
type Backend struct {
	Config
	// beatNow wakes the heartbeat.
	beatNow wake.Signal
	// nodeCalls queues the actions that take a call to a node or to HDFS.
	nodeCalls *wake.Queue[supervisor.Action]

	mu          sync.Mutex
	credentials *token.Credentials
	contexts    map[contextKey]*hadooppb.ContainerLaunchContext
	asks        []supervisor.Ask // those that the heartbeat has yet to see
	releases    []*hadooppb.ContainerId
	granted     map[string]*hadooppb.Container // until launched or released
	// answeredAt is when the ResourceManager last answered a heartbeat.
	answeredAt time.Time
	calm       supervisor.Calm
}

type contextKey struct {
	manifest *pb.Manifest
	service  string
}

// New returns a back end for a registered session. It emits what was inherited at once, so that the supervisor knows
// of that before its first round.
func New(config Config, credentials *token.Credentials) *Backend {
	b := &Backend{
		Config:  config,
		beatNow: wake.New(), nodeCalls: wake.NewQueue[supervisor.Action](),
		granted: map[string]*hadooppb.Container{},
	}
	b.SetCredentials(credentials)
	b.inherit(b.Session.registration.GetContainersFromPreviousAttempts())
	return b
}

// SetCredentials sets what containers are given from now on.
func (b *Backend) SetCredentials(credentials *token.Credentials) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.credentials = credentials.Clone() // the caller goes on changing its own
	b.contexts = map[contextKey]*hadooppb.ContainerLaunchContext{}
}

// contextFor needs b.mu.
func (b *Backend) contextFor(a supervisor.Launch) *hadooppb.ContainerLaunchContext {
	key := contextKey{a.Manifest, a.Service}
	if b.contexts[key] == nil {
		b.contexts[key] = launch.Context(a.Manifest, b.Spec.ACLs, a.Service, b.credentials)
	}
	return b.contexts[key]
}

// Perform queues an action.
func (b *Backend) Perform(action supervisor.Action) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch a := action.(type) {
	case supervisor.Ask:
		b.asks = slices.DeleteFunc(b.asks, func(old supervisor.Ask) bool { return old.Service == a.Service && old.Shape == a.Shape })
		b.asks = append(b.asks, a)
		b.beatNow.Send()
	case supervisor.Release:
		delete(b.granted, a.Container)
		if id, err := yarn.ParseContainerID(a.Container); err == nil {
			b.releases = append(b.releases, id)
			b.beatNow.Send()
		}
	case supervisor.Calm:
		b.calm = a
		if !a {
			b.beatNow.Send()
		}
	case supervisor.Launch, supervisor.Probe, supervisor.CheckFiles:
		b.nodeCalls.Add(action)
	}
}

// Run works until ctx ends, or fails when YARN has ended this attempt.
func (b *Backend) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tasks.Go(func() { b.callNodes(ctx) })
	return b.heartbeat(ctx)
}
