package yarn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// A grant is only collected by a later heartbeat, so the pause is short after a change in what is asked or
	// granted. It grows as the wait does, up to usualPause.
	shortestPause = 20 * time.Millisecond
	usualPause    = time.Second
	pauseDivisor  = 40
	// calmPause is for an application that expects no news. Its agents tell of exits and of lost nodes first.
	calmPause = 6 * time.Second
	// allocateTimeout bounds one heartbeat, so that a hung ResourceManager is left for its standby.
	allocateTimeout = 30 * time.Second
	// nodesTimeout is short because the node list only improves placement.
	nodesTimeout = 2 * time.Second
	// releaseHeardTimeout is how long a release may take to reach its node. It allows for many node heartbeats.
	releaseHeardTimeout = time.Minute
	// preemptionNotice is the default time from YARN's warning to its kill. The warning does not say.
	preemptionNotice = 15 * time.Second
)

// heartbeat calls the scheduler until ctx ends. It retries through any outage: only YARN ends an attempt.
func (b *Backend) heartbeat(ctx context.Context) error {
	demand := newDemand(b.Spec, slices.Contains(b.Session.registration.GetSchedulerResourceTypes(), hadooppb.SchedulerResourceTypes_CPU))
	demand.setQueue(queueFacts{name: b.Session.registration.GetQueue()})
	b.repeatNotices(ctx, b.Session.registration.GetContainersFromPreviousAttempts())
	var recent recentReleases
	failing := false
	for {
		err := b.allocate(ctx, demand, &recent)
		if errors.Is(err, yarn.ErrNotRegistered) {
			b.Log.Info("the ResourceManager has restarted; registering again")
			err = b.Session.register(ctx)
			if err == nil {
				demand.forgetSent()
				b.requeue(recent.takeAll())
				continue
			}
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, yarn.ErrAttemptOver):
			return err
		case err != nil && !failing:
			b.Log.Warn("no answer from the ResourceManager; running instances carry on", "error", err)
		}
		pause := b.pause(demand)
		beatNow := b.beatNow
		failing = err != nil
		if failing {
			pause = usualPause
			beatNow = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-beatNow:
		case <-time.After(pause):
		}
	}
}

// pause is never long where YARN may preempt, since its warning gives only seconds.
func (b *Backend) pause(demand *demand) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bool(b.calm) && demand.queue.neverPreempted && len(demand.pending()) == 0 {
		return b.longestPause()
	}
	return demand.pause(time.Now())
}

func (b *Backend) longestPause() time.Duration { return min(max(b.Expiry/10, usualPause), calmPause) }

// IsHeard reports whether the last heartbeat that was due has been answered. YARN answers only the newest attempt.
func (b *Backend) IsHeard() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.answeredAt) < b.longestPause()+usualPause
}

// allocate is one heartbeat: it sends the new asks and releases, and turns the reply into events.
func (b *Backend) allocate(ctx context.Context, demand *demand, recent *recentReleases) error {
	b.mu.Lock()
	for _, ask := range b.asks {
		demand.want(ask, time.Now())
	}
	b.asks = nil
	releases := b.releases
	b.releases = nil
	b.mu.Unlock()

	if demand.needsNodes(time.Now()) {
		b.survey(ctx, demand)
	}
	request, sent := demand.request(time.Now())
	request.Release = releases
	request.Progress = new(b.Progress())
	bounded, cancel := context.WithTimeout(ctx, allocateTimeout)
	defer cancel()
	response, err := b.Session.scheduler.Allocate(bounded, request)
	if err != nil {
		b.requeue(releases)
		if !errors.Is(err, yarn.ErrBadAsk) || len(request.GetAsk()) == 0 {
			return err
		}
		b.Log.Debug("the scheduler refused a request", "error", err)
		if rejected := demand.refused(request.GetAsk(), err, time.Now()); rejected != nil {
			b.Emit(*rejected)
		}
		b.beatNow.Send() // for the rest of the request
		return nil
	}
	sent()
	recent.add(releases, time.Now())
	b.mu.Lock()
	b.answeredAt = time.Now()
	b.mu.Unlock()

	for _, container := range response.GetAllocatedContainers() {
		b.receive(demand, container)
	}
	b.reportUnhealthy(ctx, response)
	for _, status := range response.GetCompletedContainerStatuses() {
		b.Emit(completed(status))
	}
	b.inherit(response.GetContainersFromPreviousAttempts())
	b.repeatNotices(ctx, response.GetContainersFromPreviousAttempts())
	b.reportNotices(response.GetUpdatedNodes(), response.GetPreempt())
	demand.headroom = response.GetLimit()
	for _, shortage := range demand.shortages(time.Now()) {
		b.Emit(shortage)
	}
	return nil
}

// survey lists the nodes, and meanwhile looks the queue up if that is due.
func (b *Backend) survey(ctx context.Context, demand *demand) {
	var nodes []*hadooppb.NodeReport
	var listing sync.WaitGroup
	listing.Go(func() { nodes = b.nodes(ctx, hadooppb.NodeState_NS_RUNNING) })
	if demand.needsQueue(time.Now()) {
		demand.queueAt = time.Now()
		if queue, err := b.fetchQueue(ctx); err != nil {
			b.Log.Debug("cannot look up the queue", "error", err)
		} else {
			demand.setQueue(queue)
		}
	}
	listing.Wait()
	demand.setNodes(nodes, time.Now())
}

func (b *Backend) requeue(releases []*hadooppb.ContainerId) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.releases = append(b.releases, releases...)
}

// recentReleases holds the releases that the nodes may not have heard of yet, so that a ResourceManager that
// restarts can be told of them again.
type recentReleases struct {
	ids []*hadooppb.ContainerId
	at  []time.Time
}

func (r *recentReleases) add(ids []*hadooppb.ContainerId, now time.Time) {
	for len(r.at) > 0 && now.Sub(r.at[0]) > releaseHeardTimeout {
		r.ids = r.ids[1:]
		r.at = r.at[1:]
	}
	r.ids = append(r.ids, ids...)
	r.at = append(r.at, slices.Repeat([]time.Time{now}, len(ids))...)
}

func (r *recentReleases) takeAll() []*hadooppb.ContainerId {
	ids := r.ids
	*r = recentReleases{}
	return ids
}

// nodes returns nil only if the list cannot be had.
func (b *Backend) nodes(ctx context.Context, state hadooppb.NodeState) []*hadooppb.NodeReport {
	ctx, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	nodes, err := b.Cluster.ResourceManager().Nodes(ctx, state)
	if err != nil {
		b.Log.Debug("cannot list the nodes", "error", err)
		return nil
	}
	return append([]*hadooppb.NodeReport{}, nodes...)
}

// receive passes a grant on, or hands it back if it is of no use.
func (b *Backend) receive(demand *demand, container *hadooppb.Container) {
	id := yarn.FormatContainerID(container.GetId())
	shape, usable := demand.granted(container, time.Now())
	if !usable {
		b.Perform(supervisor.Release{Container: id})
		return
	}
	asked := shape.spec.Resources
	got := capacity.FromResource(container.GetResource())
	if got.GPUs < asked.GPUs || got.FPGAs < asked.FPGAs {
		b.Perform(supervisor.Release{Container: id})
		b.Emit(supervisor.Rejected{Service: shape.Service, Shape: shape.Shape, Reason: fmt.Sprintf(
			"it granted %d GPUs and %d FPGAs; its scheduler counts them only under the DominantResourceCalculator", got.GPUs, got.FPGAs)})
		return
	}
	b.mu.Lock()
	b.granted[id] = container
	b.mu.Unlock()
	b.Emit(supervisor.Granted{Service: shape.Service, Shape: shape.Shape, Container: &pb.Container{
		Id: id, Node: yarn.FormatNodeID(container.GetNodeId()), NodeHttpAddress: container.GetNodeHttpAddress(),
	}})
}

// inherit reports the containers that earlier attempts left running.
func (b *Backend) inherit(containers []*hadooppb.Container) {
	var ids []string
	for _, container := range containers {
		ids = append(ids, yarn.FormatContainerID(container.GetId()))
	}
	if len(ids) > 0 {
		b.Emit(supervisor.Inherited{Containers: ids})
	}
}

// repeatNotices is for inherited containers: YARN announces a decommissioning once, and may have told an earlier attempt.
func (b *Backend) repeatNotices(ctx context.Context, inherited []*hadooppb.Container) {
	if len(inherited) > 0 {
		b.reportNotices(b.nodes(ctx, hadooppb.NodeState_NS_DECOMMISSIONING), nil)
	}
}

// reportUnhealthy says why nodes have been taken out of service. That must come before the ends of their containers,
// which YARN words as it does for a node that has died.
func (b *Backend) reportUnhealthy(ctx context.Context, response *hadooppb.AllocateResponse) {
	nodes := response.GetUpdatedNodes()
	lostWithNode := func(status *hadooppb.ContainerStatus) bool { return verdict.WentWithNode(status.GetDiagnostics()) }
	if len(nodes) == 0 && slices.ContainsFunc(response.GetCompletedContainerStatuses(), lostWithNode) {
		// The node's update may be a heartbeat behind, or have gone to an earlier attempt.
		nodes = b.nodes(ctx, hadooppb.NodeState_NS_UNHEALTHY)
	}
	for _, node := range nodes {
		if node.GetNodeState() == hadooppb.NodeState_NS_UNHEALTHY {
			b.Emit(supervisor.Unhealthy{Node: yarn.FormatNodeID(node.GetNodeId()), Report: node.GetHealthReport()})
		}
	}
}

// reportNotices passes on YARN's warnings of decommissioning and preemption.
func (b *Backend) reportNotices(nodes []*hadooppb.NodeReport, preemption *hadooppb.PreemptionMessage) {
	for _, node := range nodes {
		if node.GetNodeState() == hadooppb.NodeState_NS_DECOMMISSIONING {
			// Signed, because "no limit" is -1 in a field declared unsigned.
			within := time.Duration(max(int32(node.GetDecommissioningTimeout()), 0)) * time.Second
			b.Emit(supervisor.Notice{Node: yarn.FormatNodeID(node.GetNodeId()), Within: within})
		}
	}
	for _, container := range slices.Concat(preemption.GetStrictContract().GetContainer(), preemption.GetContract().GetContainer()) {
		b.Emit(supervisor.Notice{Container: yarn.FormatContainerID(container.GetId()), Within: preemptionNotice})
	}
}

func completed(status *hadooppb.ContainerStatus) supervisor.Completed {
	return supervisor.Completed{
		Container: yarn.FormatContainerID(status.GetContainerId()), Diagnostics: status.GetDiagnostics(),
		Status: bootstrap.ScriptCode(status.GetExitStatus(), status.GetDiagnostics()),
	}
}
