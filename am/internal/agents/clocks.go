package agents

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// largeOffset is the difference between clocks that earns a warning. A node with working NTP is never that far off.
const largeOffset = 2 * time.Second

// clocks remembers the agents whose nodes' clocks are far from the master's.
type clocks struct {
	mu     sync.Mutex
	skewed map[*session]*pb.ClockQuestion
}

// note takes the offset that an agent has measured so far.
func (c *clocks) note(s *session, question *pb.ClockQuestion) {
	c.forget(s)
	if masterAhead(question).Abs() >= largeOffset {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.skewed == nil {
			c.skewed = map[*session]*pb.ClockQuestion{}
		}
		c.skewed[s] = question
	}
}

func masterAhead(question *pb.ClockQuestion) time.Duration {
	return time.Duration(question.GetMasterAhead()) * time.Microsecond
}

func (c *clocks) forget(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.skewed, s)
}

// warnings names only the node that is furthest off. If the master's own clock is wrong, all would be listed.
func (c *clocks) warnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.skewed) == 0 {
		return nil
	}
	offsets := map[string]time.Duration{}
	for _, question := range c.skewed {
		if offset := masterAhead(question); offset.Abs() > offsets[question.GetHost()].Abs() {
			offsets[question.GetHost()] = offset
		}
	}
	var worst string
	for _, host := range slices.Sorted(maps.Keys(offsets)) {
		if offsets[host].Abs() > offsets[worst].Abs() {
			worst = host
		}
	}
	direction, others := "behind", ""
	if offsets[worst] < 0 {
		direction = "ahead of"
	}
	if len(offsets) > 1 {
		others = fmt.Sprintf(" (the worst of %d nodes)", len(offsets))
	}
	return []string{fmt.Sprintf("the clock of %s is %s %s the master's%s; yarnctl logs corrects for that, "+
		"but the times that scripts print are off, so have the nodes' NTP checked", worst, words.Span(offsets[worst].Abs()), direction, others)}
}
