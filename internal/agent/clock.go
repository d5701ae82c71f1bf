package agent

import (
	"sync/atomic"
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// masterClock tells the master's time, so that lines from different nodes can be put in order.
type masterClock struct {
	// ahead is how many microseconds the master's clock is ahead of this node's.
	ahead atomic.Int64
}

func (c *masterClock) now() time.Time {
	return time.Now().Add(time.Duration(c.ahead.Load()) * time.Microsecond)
}

// adjust takes a reading that the master made between two of ours. The estimate moves only as far as it must to
// agree, so a slow exchange does no harm, and clocks that are right are left alone.
func (c *masterClock) adjust(askedAt, reading, answeredAt int64) {
	c.ahead.Store(min(max(c.ahead.Load(), reading-answeredAt), reading-askedAt))
}

func (c *masterClock) question(host string) *pb.ClockQuestion {
	return &pb.ClockQuestion{AskedAt: time.Now().UnixMicro(), Host: host, MasterAhead: c.ahead.Load()}
}
