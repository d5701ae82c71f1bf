package hdfs

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// avoidFor is about how long a NameNode takes to declare a DataNode dead.
const avoidFor = 10 * time.Minute

// avoidedNode is a DataNode that gets no new block while there are others.
type avoidedNode struct {
	node  *hadooppb.DatanodeInfo
	until time.Time
	// away is set if it did not run, so a probe can tell when it is back. One with a bad disk answers probes all along.
	away bool
}

func (f *FileSystem) avoid(nodes []*hadooppb.DatanodeInfo, away bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range nodes {
		f.avoided[node.GetId().GetDatanodeUuid()] = avoidedNode{node, time.Now().Add(avoidFor), away}
	}
}

func (f *FileSystem) stopAvoiding(nodes []*hadooppb.DatanodeInfo) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, node := range nodes {
		delete(f.avoided, node.GetId().GetDatanodeUuid())
	}
}

func (f *FileSystem) avoidedNodes() []*hadooppb.DatanodeInfo {
	f.mu.Lock()
	defer f.mu.Unlock()
	var nodes []*hadooppb.DatanodeInfo
	for id, avoided := range f.avoided {
		if time.Now().After(avoided.until) {
			delete(f.avoided, id)
			continue
		}
		nodes = append(nodes, avoided.node)
	}
	return nodes
}

// anyHasReturned reports whether one of the DataNodes, which were avoided, now runs and need be avoided no longer.
func (f *FileSystem) anyHasReturned(ctx context.Context, nodes []*hadooppb.DatanodeInfo) bool {
	f.mu.Lock()
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(node *hadooppb.DatanodeInfo) bool {
		avoided, found := f.avoided[node.GetId().GetDatanodeUuid()]
		return found && !avoided.away && time.Now().Before(avoided.until)
	})
	f.mu.Unlock()
	silent, _ := f.probe(ctx, nodes, shortProbe)
	if ctx.Err() != nil {
		return false
	}
	back := slices.DeleteFunc(nodes, func(node *hadooppb.DatanodeInfo) bool { return slices.Contains(silent, node) })
	f.stopAvoiding(back)
	return len(back) > 0
}

// probe returns the DataNodes that do not show in time that they run, and what became of the first. If ctx ends, it
// returns none.
func (f *FileSystem) probe(ctx context.Context, nodes []*hadooppb.DatanodeInfo, timeout time.Duration) (silent []*hadooppb.DatanodeInfo, cause error) {
	probing, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	failures := make([]error, len(nodes))
	var wg sync.WaitGroup
	for i, node := range nodes {
		wg.Go(func() { failures[i] = f.probeOne(probing, f.transferAddress(node)) })
	}
	wg.Wait()
	for i, err := range failures {
		if err != nil && ctx.Err() == nil {
			silent = append(silent, nodes[i])
		}
	}
	return silent, cmp.Or(failures...)
}

// probeOne connects and at once says that nothing will come. The kernel accepts connections for a frozen DataNode too, but
// only one that runs hangs up.
func (f *FileSystem) probeOne(ctx context.Context, address string) error {
	conn, err := f.dialDataNode(ctx, address)
	if err == nil {
		defer conn.Close()
		_ = conn.(*dataConn).closeWrite() // fails only if the read will
		_, _ = io.Copy(io.Discard, conn)
	}
	if ctx.Err() != nil {
		return errSilent
	}
	return err
}
