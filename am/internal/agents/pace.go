package agents

import (
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// Each agent has a heartbeat every shortestHeartbeat, unless the master would then get more than one in heartbeatGap.
	shortestHeartbeat = 5 * time.Second
	heartbeatGap      = 6 * time.Millisecond
	// Heartbeats are due together at each heartbeatTick, since waking the master costs more than answering one.
	heartbeatTick = 250 * time.Millisecond
	// leastFailureTail holds a traceback.
	leastFailureTail = 4 << 10
)

// paceFor shares the master among its agents, so that its load does not grow with their number.
func paceFor(agents int, now time.Time) *pb.Pace {
	due := now.Add(max(time.Duration(agents)*heartbeatGap, shortestHeartbeat)).Truncate(heartbeatTick)
	tail := min(tailBudget/max(agents, 1), appstate.TailSize)
	return &pb.Pace{
		HeartbeatMs: due.Sub(now).Round(time.Millisecond).Milliseconds(),
		TailBytes:   int32(tail), FailureTailBytes: int32(max(tail, leastFailureTail)),
	}
}
