package agents

import (
	"testing"
	"time"
)

func TestHeartbeatsAreDueTogetherAndNeverLater(t *testing.T) {
	for agents, longest := range map[int]time.Duration{1: 5 * time.Second, 800: 5 * time.Second, 10_000: time.Minute} {
		due := map[int64]bool{}
		for ms := range int64(1000) {
			wait := paceFor(agents, time.UnixMilli(ms)).GetHeartbeatMs()
			if wait > longest.Milliseconds() || wait <= (longest-heartbeatTick).Milliseconds() {
				t.Fatalf("%d agents, at %d ms: the next heartbeat is in %d ms", agents, ms, wait)
			}
			due[ms+wait] = true
		}
		if len(due) != 4 {
			t.Errorf("%d agents: the heartbeats of one second are followed up at %d moments, want 4", agents, len(due))
		}
	}
}
