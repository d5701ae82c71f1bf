package supervisor

import (
	"fmt"
	"slices"
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Broken code fails every task in the same way, and should not take thousands of tries to show it. So the first tasks, by
// index, are on trial until any task succeeds. It is not the first to fail, since bad rows fail sooner than good ones end.
const (
	trialTasks = 10
	// Other tasks are held back once holdAfter tries have all failed alike. The hold ends when holdAtLeast, or three times
	// the longest of those tries, has passed since the last, because a first task that still runs then is not like them.
	holdAfter   = 2 * trialTasks
	holdAtLeast = 5 * time.Second
)

type trial struct {
	first []int32
	// kind is how every try has failed, unless they differ.
	kind     string
	differ   bool
	failures int
	longest  int64
	lastAt   int64
}

func (t *trial) noteFailure(kind string, try *pb.Try, now int64) {
	t.differ = t.differ || (t.failures > 0 && kind != t.kind)
	t.kind = kind
	t.failures++
	t.longest = max(t.longest, try.GetDurationMs())
	if t.failures <= holdAfter || slices.Contains(t.first, try.GetTask()) {
		t.lastAt = now
	}
}

func (q *taskQueue) isOnTrial() bool {
	return q.policy.MaxFailed == nil && q.inState[taskSucceeded] == q.doneEarlier && len(q.tasks)-q.doneEarlier > trialTasks
}

// holdEndsAt is until when only the first tasks may start. It is 0 if there is no hold.
func (q *taskQueue) holdEndsAt() int64 {
	t := &q.trial
	if !q.isOnTrial() || t.differ || t.failures < holdAfter || len(q.hosts.suspects) > 0 {
		return 0
	}
	if slices.ContainsFunc(t.first, func(n int32) bool { return q.tasks[n].state <= taskQueued }) {
		return never
	}
	return t.lastAt + max(holdAtLeast.Milliseconds(), 3*t.longest)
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
		return q.tasks[n].state == taskFailed && q.tasks[n].kind == q.tasks[q.trial.first[0]].kind
	}
	if q.isOnTrial() && all(q.trial.first, failedAlike) {
		return fmt.Sprintf("The first %d failed in the same way and none has succeeded, so the rest were not run. To try them all, set tasks.max_failed to -1.", trialTasks)
	}
	return ""
}

func (q *taskQueue) hasTooManyFailed() bool {
	most := q.policy.MaxFailed
	return most != nil && *most >= 0 && q.inState[taskFailed] > *most
}
