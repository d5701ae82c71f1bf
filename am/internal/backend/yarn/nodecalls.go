package yarn

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

const (
	// launchTimeout lets a NodeManager that is restarting come back.
	launchTimeout = 15 * time.Second
	probeTimeout  = 2 * time.Second
	// launchBatch bounds one call, each entry of which repeats the launch context.
	launchBatch = 50
	// Once the ResourceManager too has been silent for isolatedAfter, the master itself is probably cut off, so a
	// node's silence proves nothing.
	isolatedAfter = 2500 * time.Millisecond
)

// callNodes makes the calls to nodes and HDFS, all in parallel. What is due on one node shares a call.
func (b *Backend) callNodes(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.nodeCalls.Ready():
		}
		launches := map[string][]yarn.Launch{}
		probes := map[string][]string{}
		b.mu.Lock()
		for _, action := range b.nodeCalls.Take() {
			switch a := action.(type) {
			case supervisor.Launch:
				if granted := b.granted[a.Container.GetId()]; granted != nil {
					delete(b.granted, a.Container.GetId())
					node := a.Container.GetNode()
					launches[node] = append(launches[node], yarn.Launch{Container: granted, Context: b.contextFor(a)})
				}
			case supervisor.Probe:
				probes[a.Container.GetNode()] = append(probes[a.Container.GetNode()], a.Container.GetId())
			case supervisor.CheckFiles:
				calls.Go(func() { b.checkFiles(ctx, a.Manifest, a.Service) })
			}
		}
		b.mu.Unlock()
		for _, all := range launches {
			for batch := range slices.Chunk(all, launchBatch) {
				calls.Go(func() { b.launch(ctx, batch) })
			}
		}
		for node, containers := range probes {
			calls.Go(func() { b.probe(ctx, node, containers) })
		}
	}
}

func (b *Backend) launch(ctx context.Context, batch []yarn.Launch) {
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	for n, err := range b.Cluster.NodeManagers().StartContainers(ctx, batch[0].Container.GetNodeId(), batch) {
		if err == nil {
			continue
		}
		id := yarn.FormatContainerID(batch[n].Container.GetId())
		b.Log.Warn("cannot start a container", "container", id, "error", err)
		_, refused := errors.AsType[*ipc.RemoteError](err)
		_, denied := errors.AsType[*ipc.LoginError](err)
		blameless := errors.Is(err, yarn.ErrStaleContainer) || isUnreachable(err) || (!refused && !denied)
		b.Emit(supervisor.LaunchFailed{Container: id, Reason: err.Error(), Blameless: blameless})
	}
}

func isUnreachable(err error) bool {
	_, unreachable := errors.AsType[*ipc.UnreachableError](err)
	return unreachable || errors.Is(err, context.DeadlineExceeded)
}

func (b *Backend) probe(ctx context.Context, node string, containers []string) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// These names were all made by the formatting functions, so they parse.
	nodeID, _ := yarn.ParseNodeID(node)
	ids := make([]*hadooppb.ContainerId, len(containers))
	for n, container := range containers {
		ids[n], _ = yarn.ParseContainerID(container)
	}
	for n, result := range b.Cluster.NodeManagers().GetContainerStatuses(ctx, nodeID, ids) {
		if result.Err == nil && result.Status.GetState() == hadooppb.ContainerState_C_COMPLETE {
			b.Emit(completed(result.Status))
		} else {
			b.Emit(supervisor.Probed{Container: containers[n], Finding: b.finding(result.Err)})
		}
	}
}

func (b *Backend) finding(err error) supervisor.Finding {
	b.mu.Lock()
	isolated := time.Since(b.answeredAt) > isolatedAfter
	b.mu.Unlock()
	switch {
	case err == nil:
		return supervisor.Alive
	case errors.Is(err, yarn.ErrUnknownContainer):
		return supervisor.Unknown
	case isolated:
		return supervisor.Isolated
	case errors.Is(err, yarn.ErrNoNodeToken):
		// A new attempt gets a token for each node where YARN knows of a container of ours.
		return supervisor.Unknown
	case ipc.IsException(err, "InvalidToken"):
		return supervisor.Refused
	case isUnreachable(err):
		return supervisor.Unreachable
	}
	return supervisor.Alive // it answered, if only to refuse
}
