package supervisor

import (
	"fmt"
	"slices"
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Broken code fails every task in the same way, and should not take thousands of tries to show it. So the first tasks, by
// index, are canaries until any task succeeds. Going by the first to fail would mislead: bad rows fail sooner than good ones end.
const (
	canaryTasks = 10
	// Other tasks are held back once holdAfter tries have all failed alike. The hold ends when holdAtLeast, or three times
	// the longest of those tries, has passed since the last, because a canary that still runs then is not like them.
	holdAfter   = 2 * canaryTasks
	holdAtLeast = 5 * time.Second
)

type canaries struct {
	tasks []int32
	// kind is how every try has failed, unless they differ.
	kind     string
	differ   bool
	failures int
	longest  int64
	lastAt   int64
}

func (c *canaries) noteFailure(kind string, try *pb.Try, now int64) {
	c.differ = c.differ || (c.failures > 0 && kind != c.kind)
	c.kind = kind
	c.failures++
	c.longest = max(c.longest, try.GetDurationMs())
	if c.failures <= holdAfter || slices.Contains(c.tasks, try.GetTask()) {
		c.lastAt = now
	}
}

func (q *taskQueue) heedsCanaries() bool {
	return q.policy.MaxFailed == nil && q.inState[taskSucceeded] == q.doneEarlier && len(q.tasks)-q.doneEarlier > canaryTasks
}

// holdEndsAt is until when only the canaries may start. It is 0 if there is no hold.
func (q *taskQueue) holdEndsAt() int64 {
	c := &q.canaries
	if !q.heedsCanaries() || c.differ || c.failures < holdAfter || len(q.hosts.suspects) > 0 {
		return 0
	}
	if slices.ContainsFunc(c.tasks, func(n int32) bool { return q.tasks[n].state <= taskQueued }) {
		return never
	}
	return c.lastAt + max(holdAtLeast.Milliseconds(), 3*c.longest)
}

// whyStop says why no more tasks should be tried, if none should.
func (q *taskQueue) whyStop() string {
	if len(q.hosts.suspects) > 0 || q.isFinished() {
		return ""
	}
	if q.hasTooManyFailed() {
		return fmt.Sprintf("That is more than its max_failed of %d, so the rest were not run.", *q.policy.MaxFailed)
	}
	failedAlike := func(n int32) bool {
		return q.tasks[n].state == taskFailed && q.tasks[n].kind == q.tasks[q.canaries.tasks[0]].kind
	}
	if q.heedsCanaries() && all(q.canaries.tasks, failedAlike) {
		return fmt.Sprintf("The first %d failed in the same way and none has succeeded, so the rest were not run. To try them all, set tasks.max_failed to -1.", canaryTasks)
	}
	return ""
}

func (q *taskQueue) hasTooManyFailed() bool {
	most := q.policy.MaxFailed
	return most != nil && *most >= 0 && q.inState[taskFailed] > *most
}
