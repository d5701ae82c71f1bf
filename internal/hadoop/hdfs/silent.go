package hdfs

import (
	"sync"
	"time"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// silentFor is how long a DataNode that kept a read waiting is asked last.
const silentFor = 5 * time.Minute

// silentNodes remembers the DataNodes that kept a read waiting, so that a frozen one holds up one block and not each.
type silentNodes struct {
	since sync.Map // a time.Time, by the node's UUID
}

func (s *silentNodes) add(node *hadooppb.DatanodeInfo) {
	s.since.Store(node.GetId().GetDatanodeUuid(), time.Now())
}

func (s *silentNodes) remove(node *hadooppb.DatanodeInfo) {
	s.since.Delete(node.GetId().GetDatanodeUuid())
}

func (s *silentNodes) has(node *hadooppb.DatanodeInfo) bool {
	value, _ := s.since.Load(node.GetId().GetDatanodeUuid())
	since, found := value.(time.Time)
	return found && time.Since(since) < silentFor
}
