package supervisor

import (
	"cmp"
	"math"
	"time"
)

// never is the deadline of something that is not waited for.
const never = math.MaxInt64

func (s *Supervisor) due(at int64) bool { return at <= s.now }

func (s *Supervisor) after(d time.Duration) int64 { return s.now + d.Milliseconds() }

// nextWake returns the first time at which a step could decide otherwise than now. Every deadline that a step
// compares with the time must be listed here.
func (s *Supervisor) nextWake() time.Time {
	if len(s.strays) > 0 {
		return time.UnixMilli(s.straysHeardAt())
	}
	if s.finished {
		return time.Time{}
	}
	next := int64(never)
	consider := func(deadlines ...int64) {
		for _, at := range deadlines {
			if !s.due(at) {
				next = min(next, at)
			}
		}
	}
	consider(cmp.Or(s.tries.dueAt, never))
	if s.pendingFailure() != nil {
		consider(s.verdictAt())
	} else if !s.isEnding() {
		consider(s.timeoutAt(), s.startTimeoutAt(), s.gang.lateAt(), s.gang.resolveAt())
		consider(s.rolloutDeadlines()...)
	}
	for _, svc := range s.services {
		consider(svc.files.nextAt())
		if !s.isEnding() {
			consider(s.stageTimeoutAt(svc))
		}
		if s.runsTasks(svc) {
			consider(svc.tasks.nextRetryAt(s.now), svc.tasks.holdEndsAt())
		}
		for _, failures := range svc.GetHostFailures() {
			consider(forgivenAt(failures))
		}
	}
	s.eachUnsteady(func(i *instance) {
		if i.phase() == starting {
			consider(i.askAt(), i.GetNotBefore(), i.avoidUntil())
		}
		if c := i.held; c != nil && i.phase() != deferred {
			consider(c.probeAt(), c.reasonOverdueAt(), i.stopOverdueAt(), i.leaveAt(), i.reattachOverdueAt())
		}
	})
	if next == never {
		return time.Time{}
	}
	return time.UnixMilli(next)
}
